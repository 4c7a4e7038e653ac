"""Reads what a policy looks for in text: patterns, its own `detectors`, and the kinds that rules name."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from yaml import Node

from acs_harness.text.detectors import BUILT_IN, replacement_for
from acs_harness.text.matchers import Matcher
from acs_harness.text.patterns import BadPattern, pattern_matcher
from acs_harness_guardian.rules.action import Reading
from acs_harness_guardian.syntax import document, values
from acs_harness_guardian.syntax.document import Mistake, suggest
from acs_harness_guardian.syntax.listing import names
from acs_harness_guardian.syntax.values import Fields, Reader
from acs_harness_guardian.text.doubts import Doubt, doubts_about
from acs_harness_guardian.text.outside import Service

_LONGEST_TIMEOUT = 60
_DURATION = re.compile(r"([0-9]{1,6}(?:\.[0-9]{0,6})?|\.[0-9]{1,6}) ?(ms|s)?")


def read_pattern(reading: Reading, node: Node, name: str) -> str:
    source = values.any_text(node, name)
    if getattr(node, "style", None) in ("|", ">"):
        # The line end that closes a YAML block would have to be in the text as well.
        source = source.rstrip("\n")
    if not source:
        raise Mistake(f"`{name}` is empty.", "Give it an RE2 pattern.")
    if "\b" in source:
        raise Mistake("In double quotes, YAML reads \\b as a backspace.", "Put the pattern in single quotes.")
    try:
        pattern_matcher(source)
    except BadPattern as error:
        fix = "Use RE2 syntax, which has no look-around and no back-references."
        raise Mistake(f"The pattern is not valid: {error}.", fix) from None
    report_doubts(reading, node, doubts_about(source))
    if source in reading.kinds:
        what = f"This pattern matches only the word `{source}`."
        reading.warnings.add(node, Mistake(what, f"For the detector, write {{detect: [{source}]}}."))
    return source


def report_doubts(reading: Reading, node: Node, doubts: Iterable[Doubt]) -> None:
    for doubt in doubts:
        (reading.doubts if doubt.is_sure else reading.warnings).add(node, Mistake(doubt.problem, doubt.fix))


def read_kinds(reading: Reading, node: Node, name: str) -> tuple[Matcher, ...]:
    return matchers_of(reading, some_names(node, name))


def matchers_of(reading: Reading, kinds: Iterable[str]) -> tuple[Matcher, ...]:
    kinds = dict.fromkeys(kinds)
    for kind in kinds:
        if kind not in reading.kinds:
            otherwise = f"Use one of {', '.join(reading.kinds)}, or add it under `detectors`."
            raise Mistake(f"There is no detector `{kind}`.", suggest(kind, reading.kinds, otherwise))
    return tuple(reading.kinds[kind] for kind in kinds)


def some_names(node: Node, name: str) -> tuple[str, ...]:
    if listed := names(node, name):
        return tuple(listed)
    raise Mistake(f"`{name}` is an empty list.", "Name something, or leave the key out.")


def read_detectors(reading: Reading, node: Node, name: str) -> dict[str, Service]:
    """Adds each kind to `reading`, and returns the services of those that are outside."""
    services = {}
    entries = {} if values.is_null(node) else document.members(node, f"`{name}`", reading.mistakes)
    for kind, (key, entry) in entries.items():
        with reading.mistakes.at(key):
            if kind in BUILT_IN:
                raise Mistake(f"The detector `{kind}` is built in.", "Give yours another name.")
            fields = _detector(reading, kind, entry)
            if "pattern" in fields:
                reading.kinds[kind] = pattern_matcher(fields["pattern"], kind, replacement_for(kind))
            elif "url" in fields:
                services[kind] = Service(**fields)
    # A kind with a mistake is known all the same, so that the rules that name it add no second one.
    for kind in entries:
        reading.kinds.setdefault(kind, Matcher(kind, replacement=replacement_for(kind)))
    return services


def _detector(reading: Reading, kind: str, node: Node) -> dict[str, Any]:
    readers: dict[str, Reader] = {
        "pattern": partial(read_pattern, reading),
        "url": _url,
        "entities": some_names,
        "score": lambda node, name: float(values.amount(node, name, most=1)),
        "language": values.text,
        "timeout": _seconds,
        "token_env": _variable,
    }
    fields = Fields(node, f"The detector `{kind}`", readers, reading.mistakes)
    if fields.lacks("pattern", "url"):
        raise Mistake(f"The detector `{kind}` has nothing to find with.", "Add a `pattern` or a `url`.")
    if "pattern" in fields.nodes and (others := [key for key in fields.nodes if key != "pattern"]):
        raise Mistake(f"The detector `{kind}` has `{others[0]}` beside `pattern`.", "Remove one of them.")
    return fields.values


def _url(node: Node, name: str) -> str:
    """No mistake quotes the URL, which may hold a password."""
    url = values.text(node, name)
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not re.fullmatch("[!-~]+", url):
        raise Mistake(f"`{name}` is not an HTTP URL in ASCII.", "Write it as http://127.0.0.1:5002/analyze.")
    if "@" in parts.netloc:
        raise Mistake(f"`{name}` holds a user or a password.", "Name a bearer token with `token_env`.")
    return url


def _seconds(node: Node, name: str) -> float:
    written = _DURATION.fullmatch(values.text(node, name))
    seconds = float(written[1]) / (1000 if written[2] == "ms" else 1) if written else 0
    if not 0 < seconds <= _LONGEST_TIMEOUT:
        raise Mistake(
            f"`{name}` must be over 0 and at most {_LONGEST_TIMEOUT} seconds.", "Write 2s or 500ms."
        )
    return seconds


def _variable(node: Node, name: str) -> str:
    variable = values.text(node, name)
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", variable):
        raise Mistake(f"`{name}` must be the name of a variable.", "Write it as DETECTOR_TOKEN, with no $.")
    return variable
