"""CEL conditions: compiling them, and evaluating them safely, also when only some variables are known."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Collection
from functools import cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from acs_harness.text.readings import fold
from acs_harness_guardian.conditions import guards
from acs_harness_guardian.conditions.detected import literals_in_detected
from acs_harness_guardian.conditions.variables import CONTENT, SESSION_AND_CALLER, TEXT, VARIABLES
from acs_harness_guardian.syntax.document import Mistake, suggest

MAX_EXPRESSION_CHARS = 20_000

_KEPT_OUTCOMES, _LONGEST_KEPT_VALUES = 256, 512
_FUNCTIONS = ("size", "has", "contains", "startsWith", "endsWith", "matches", "exists", "all", "lowerAscii")

_MATCHES_CALL = re.compile(rf"{guards.NOT_CODE}|\.matches\(\s*({guards.LITERAL})\s*\)", re.DOTALL)
_COMPILER_ERROR = re.compile(r"ERROR: <input>:-?\d+:-?\d+: (.*)")
_UNDECLARED = re.compile(r"undeclared reference to '([^']*)'")


class ConditionFailed(Exception):
    """The message never quotes traffic."""


class NotGiven(ConditionFailed):
    """A variable that the harness or a record leaves out. It fails only a condition that depends on it."""


class Condition:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_EXPRESSION_CHARS:
            raise Mistake(f"`when` is over {MAX_EXPRESSION_CHARS:,} characters.", "Split the rule.")
        self.source = source
        self._program = _compile(source)
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise Mistake(
                f"`when` gives {self._program.return_type().name().lower()}, not true or false.",
                'Compare the value with something, as in user.id != "".',
            )
        _check_patterns(source)
        if (guarded := guards.guarded(source)) != source:
            self._program = _compile(guarded)
        self.reads = _variables_in(self._program)
        # The kinds that it asks `detected` for by name, and whether it may ask for any other.
        literals, self.reads_all_kinds = (
            literals_in_detected(source) if "detected" in self.reads else ([], False)
        )
        self.kinds = [str(_compile(literal).eval().value()) for literal in literals]
        self.reads_session_or_caller = not SESSION_AND_CALLER.isdisjoint(self.reads)
        self._reads_text_and_more = len(self.reads) > 1 and not TEXT.isdisjoint(self.reads)
        self._outcomes: dict[str, bool | None] = {}

    def holds(self, value_of: Callable[[str], Any]) -> bool:
        """Raises `ConditionFailed`, unless the outcome is the same whatever a `NotGiven` variable holds."""
        if self._reads_text_and_more and (outcome := self.outcome(value_of, unknown=TEXT)) is not None:
            return outcome
        return self._holds_as_given(value_of) or self._holds_folded(value_of)

    def _holds_folded(self, value_of: Callable[[str], Any]) -> bool:
        try:
            text = value_of("text") if "text" in self.reads else ""
        except NotGiven:
            return False
        folded = fold(text)
        return folded != text and self._holds_as_given(
            lambda name: folded if name == "text" else value_of(name)
        )

    def _holds_as_given(self, value_of: Callable[[str], Any]) -> bool:
        data, missing = self._gather(value_of, ())
        can_do_without = all(isinstance(failure, NotGiven) for failure in missing)
        if can_do_without and (outcome := self._outcome_of(data)) is not None:
            return outcome
        if missing:
            raise missing.pop(0)
        return self._evaluate(data)

    def outcome(self, value_of: Callable[[str], Any], unknown: Collection[str]) -> bool | None:
        """True or False if that is the outcome whatever the unknown variables hold, and otherwise None.

        CEL takes a variable that it is not given as an error, which `false &&` and `true ||` absorb.
        """
        return self._outcome_of(self._gather(value_of, unknown)[0])

    def _gather(
        self, value_of: Callable[[str], Any], unknown: Collection[str]
    ) -> tuple[dict[str, Any], list[ConditionFailed]]:
        """The values, and why any are missing."""
        data, missing = {}, []
        for name in self.reads:
            if name not in unknown:
                try:
                    data[name] = value_of(name)
                except ConditionFailed as failure:
                    missing.append(failure.with_traceback(None))
        return data, missing

    def _outcome_of(self, data: dict[str, Any]) -> bool | None:
        """Most steps bring the same model, purpose or roles as the last, so the outcome is kept."""
        key = repr(data) if CONTENT.isdisjoint(data) else ""
        outcome = self._outcomes.get(key, ...)
        if outcome is ...:
            try:
                outcome = self._evaluate(data)
            except ConditionFailed:
                outcome = None
            if 0 < len(key) <= _LONGEST_KEPT_VALUES:
                if len(self._outcomes) >= _KEPT_OUTCOMES:
                    self._outcomes.clear()
                self._outcomes[key] = outcome
        return outcome

    def _evaluate(self, data: dict[str, Any]) -> bool:
        try:
            outcome = self._program.eval(data=data)
            value = outcome.value()
        except RuntimeError:
            raise ConditionFailed("it met a value or a list that is too large to evaluate") from None
        if type(value) is bool:
            return value
        # CEL returns an error as a value, and its text can quote the step.
        if outcome.type() != cel.Type.ERROR:
            raise ConditionFailed("it gave neither true nor false")
        if "Key not found" in value:
            raise ConditionFailed("it reads a key that is missing; test for the key with has()")
        raise ConditionFailed("a value has another type than it expects, is out of range or divides by 0")


def for_cel(value: Any) -> Any:
    """A copy that CEL reads in full. It would cut a string at a NUL, and compare NaN as false."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")
    if isinstance(value, dict):
        return {for_cel(key): for_cel(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [for_cel(item) for item in value]
    # As text, NaN makes a comparison with a number fail.
    return "nan" if isinstance(value, float) and math.isnan(value) else value


@cache
def _environment() -> Any:
    return cel.NewEnv(
        variables={name: variable.type for name, variable in VARIABLES.items()},
        extensions=[ext_strings.ExtStrings(), guards.extension()],
    )


def _compile(source: str) -> Any:
    try:
        return _environment().compile(source)
    except RuntimeError as error:
        messages = _COMPILER_ERROR.findall(str(error)) or [str(error).splitlines()[0]]
    if unknown := list(dict.fromkeys(_UNDECLARED.findall("\n".join(messages)))):
        raise Mistake(
            f"`when` uses {', '.join(f'`{name}`' for name in unknown)}, which no hook has.",
            " ".join(dict.fromkeys(_fix_for_name(name) for name in unknown)),
        )
    if "no matching overload" in messages[0]:
        raise Mistake(f"`when` mixes types: {messages[0]}.", "Give both sides the same type.")
    if stray := re.search(r"[^\x00-\x7f]", re.sub(guards.NOT_CODE, "", source, flags=re.DOTALL)):
        raise Mistake(
            f"`when` has {unicodedata.name(stray[0], 'a character')} (U+{ord(stray[0]):04X}) outside quotes.",
            "Use plain spaces, and put text in straight quotes.",
        )
    raise Mistake(
        f"`when` is not valid CEL: {messages[0]}.",
        "CEL writes ==, &&, || and !, and puts text in straight quotes.",
    )


def _fix_for_name(name: str) -> str:
    members = [variable for variable in VARIABLES if variable.startswith(f"{name}.")]
    if members:
        return f"Use {' or '.join(members)}."
    return suggest(name, [*VARIABLES, *_FUNCTIONS, "true", "false"], "If it is text, put it in quotes.")


def _check_patterns(source: str) -> None:
    """CEL would find a bad pattern only when a step reaches it."""
    for literal in filter(None, _MATCHES_CALL.findall(source)):
        outcome = _compile(f'"".matches({literal})').eval().value()
        if type(outcome) is not bool:
            raise Mistake(
                f"`when` has a bad pattern: {outcome.partition(': ')[2]}.",
                "Use RE2 syntax, which has no look-around and no back-references.",
            )


def _variables_in(program: Any) -> tuple[str, ...]:
    """The library shows its syntax tree only as protobuf, where an identifier is field 1 of field 4."""
    tree = program.serialize()
    return tuple(
        name for name in VARIABLES if bytes([0x22, len(name) + 2, 0x0A, len(name)]) + name.encode() in tree
    )
