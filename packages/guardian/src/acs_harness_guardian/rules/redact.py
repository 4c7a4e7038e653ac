"""`redact` replaces what a pattern or a detector finds in the step's text."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import re2
from yaml import MappingNode, Node

from acs_harness.protocol import methods, stream_filter
from acs_harness.protocol.modifications import DEFAULT_REPLACEMENT
from acs_harness.text.detectors import BUILT_IN
from acs_harness.text.matchers import Matcher
from acs_harness.text.patterns import options, pattern_matcher
from acs_harness.text.spans import resolve
from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.kinds import read_kinds, read_pattern
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.syntax import values
from acs_harness_guardian.syntax.document import Mistake
from acs_harness_guardian.syntax.values import Fields, Reader
from acs_harness_guardian.text.redaction import is_stuck, rewrite
from acs_harness_guardian.text.search import is_outside


@dataclass(frozen=True, slots=True)
class Redact:
    # The rule's own RE2 pattern over UTF-8 bytes, if it has one, and what replaces its matches.
    pattern: Any
    replacement: str
    # That pattern and the rule's detectors.
    matchers: tuple[Matcher, ...] = ()

    def searches(self) -> list[stream_filter.Search] | None:
        """What a harness needs to do the same to a stream. None if that takes an outside detector."""
        return None if any(map(is_outside, self.matchers)) else list(map(_search, self.matchers))


def _search(matcher: Matcher) -> stream_filter.Search:
    search = stream_filter.Search(kind=matcher.kind, replacement=matcher.replacement)
    if matcher.kind not in BUILT_IN:
        search["pattern"] = matcher.candidates[0].pattern
    return search


class _Redact(Action[Redact]):
    key = "redact"
    hooks = methods.TEXT_HOOKS + methods.MODEL_HOOKS
    needs_text = True
    stops_answers = True

    def read(self, node: Node, reading: Reading) -> Redact:
        if isinstance(node, MappingNode):
            readers: dict[str, Reader] = {
                "pattern": partial(read_pattern, reading),
                "detect": partial(read_kinds, reading),
                "with": values.any_text,
            }
            fields = Fields(node, "`redact`", readers, reading.mistakes)
            if fields.lacks("pattern", "detect"):
                fix = "Add an RE2 pattern in single quotes, or `detect: [email]`."
                raise Mistake("`redact` has no `pattern` and no `detect`.", fix)
            given = fields.values
        else:
            given = {"pattern": read_pattern(reading, node, self.key)}
        replacement = given.get("with", DEFAULT_REPLACEMENT)
        matchers = [
            matcher._replace(replacement=given.get("with", matcher.replacement))
            for matcher in given.get("detect", ())
        ]
        if "pattern" not in given:
            return Redact(None, replacement, tuple(matchers))
        own = pattern_matcher(given["pattern"], replacement=replacement)
        return Redact(re2.compile(given["pattern"].encode(), options()), replacement, (*matchers, own))

    def matchers(self, setting: Redact) -> tuple[Matcher, ...]:
        return setting.matchers

    def apply(self, holding: Settings[Redact], step: Step, ruling: Ruling) -> None:
        for watch in (False, True):
            if rules := [(rule, setting) for rule, setting in holding if rule.watch is watch]:
                _redact(rules, step, ruling, watch=watch)


REDACT = _Redact()


def _redact(holding: Settings[Redact], step: Step, ruling: Ruling, *, watch: bool) -> None:
    """Every matcher is tried on the original text, so the order of the rules does not matter."""
    stuck: set[Matcher] = set()
    matched: set[Matcher] = set()
    changed = False
    for passage, spans in step.search().matches(each for _, setting in holding for each in setting.matchers):
        for span in spans:
            (stuck if is_stuck(passage, span) else matched).add(span.matcher)
        redactions = rewrite(passage, resolve(spans))
        changed = changed or bool(redactions)
        if not watch:
            ruling.redacted[passage.path], ruling.redactions[passage.path] = spans, redactions
    for rule, setting in holding:
        if not stuck.isdisjoint(setting.matchers):
            reason = f"Rule `{rule.id}` matches a key in a tool's arguments, which cannot be redacted."
            ruling.add(rule, "deny", reason, notify=False)
        elif changed and not matched.isdisjoint(setting.matchers):
            ruling.add(rule, "modify", f"Rule `{rule.id}` redacts text.")
