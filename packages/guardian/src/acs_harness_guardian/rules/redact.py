"""`redact` replaces what a pattern matches in the step's text."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import re2
from yaml import MappingNode, Node

from acs_harness.protocol import methods
from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.syntax import values
from acs_harness_guardian.syntax.document import Mistake
from acs_harness_guardian.syntax.values import Fields
from acs_harness_guardian.text.redaction import Redactor


@dataclass(frozen=True, slots=True)
class Redact:
    # An RE2 pattern over UTF-8 bytes.
    pattern: Any
    replacement: str


class _Redact(Action[Redact]):
    key = "redact"
    hooks = methods.TEXT_HOOKS + methods.MODEL_HOOKS
    needs_text = True
    stops_answers = True

    def read(self, node: Node, reading: Reading) -> Redact:
        settings = {"with": "[REDACTED]"}
        if isinstance(node, MappingNode):
            fields = Fields(
                node, "`redact`", {"pattern": _pattern, "with": values.any_text}, reading.mistakes
            )
            if fields.lacks("pattern"):
                raise Mistake("`redact` has no `pattern`.", "Add an RE2 pattern in single quotes.")
            settings |= fields.values
            return Redact(settings.get("pattern"), settings["with"])
        return Redact(_pattern(node, self.key), settings["with"])

    def apply(self, holding: Settings[Redact], step: Step, ruling: Ruling) -> None:
        for watch in (False, True):
            rules = [rule for rule, _ in holding if rule.watch is watch]
            if not rules:
                continue
            redactor = Redactor(rules, step.passages())
            if not watch:
                ruling.redactions = redactor.redactions
            for rule in rules:
                if rule.id in redactor.stuck:
                    reason = (
                        f"Rule `{rule.id}` matches a key in a tool's arguments, which cannot be redacted."
                    )
                    ruling.add(rule, "deny", reason, notify=False)
                elif rule.id in redactor.matched and redactor.redactions:
                    ruling.add(rule, "modify", f"Rule `{rule.id}` redacts text.")


REDACT = _Redact()


def _pattern(node: Node, name: str) -> object:
    source = values.any_text(node, name)
    if getattr(node, "style", None) in ("|", ">"):
        # The line end that closes a YAML block would have to be in the text as well.
        source = source.rstrip("\n")
    if not source:
        raise Mistake(f"`{name}` is empty.", "Give it an RE2 pattern.")
    if "\b" in source:
        raise Mistake("In double quotes, YAML reads \\b as a backspace.", "Put the pattern in single quotes.")
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        return re2.compile(source.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        fix = "Use RE2 syntax, which has no look-around and no back-references."
        raise Mistake(f"The pattern is not valid: {reason}.", fix) from None
