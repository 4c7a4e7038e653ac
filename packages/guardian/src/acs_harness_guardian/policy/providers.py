"""The names of providers that a policy's conditions mention."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from acs_harness.calls.providers import PROVIDER_NAMES
from acs_harness_guardian.conditions.guards import LITERAL
from acs_harness_guardian.rules.reroute import REROUTE
from acs_harness_guardian.rules.rule import Rule

_PROVIDER = r"\b(?:model|asked)\.provider\b"
_COMPARISON = re.compile(
    rf"{_PROVIDER}\s*(?:[=!]=\s*({LITERAL})|in\s*\[([^]]*)\])|({LITERAL})\s*[=!]=\s*{_PROVIDER}"
)


def named_providers(rule: Rule) -> list[str]:
    """Those that its condition compares a call's provider with."""
    compared = _COMPARISON.findall(rule.when.source) if rule.when else []
    return [name.strip("'\"") for groups in compared for name in re.findall(LITERAL, "".join(groups))]


def known_providers(rules: Iterable[Rule]) -> set[str]:
    """The well-known providers, and the routes that these rules send calls to."""
    return {*PROVIDER_NAMES, "unknown", "gateway", *(move.route for _, move in REROUTE.among(rules))}


def near_misses(rules: Iterable[Rule], routes: Iterable[str]) -> Iterator[tuple[Rule, str, str]]:
    """Each unknown name that is one letter, or only its case, from a known one. Any other may be a route."""
    known = known_providers(rules := list(rules)) | set(routes)
    for rule in rules:
        for name in named_providers(rule):
            if name not in known:
                meant = (other for other in sorted(known) if _is_near(name.lower(), other.lower()))
                if other := next(meant, None):
                    yield rule, name, other


def _is_near(one: str, other: str) -> bool:
    """One letter is added, dropped, changed or swapped with its neighbour. Short names are all alike."""
    if min(len(one), len(other)) < 4:
        return one == other
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    swapped = one[:2] == other[1::-1] and one[2:] == other[2:]
    return one[1:] in (other, other[1:]) or one == other[1:] or swapped
