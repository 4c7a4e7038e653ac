"""CEL conditions: the variables they may read, compiling them, and evaluating them safely."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from acs_harness.protocol import methods
from acs_harness_guardian.conditions import guards
from acs_harness_guardian.syntax.document import Mistake, suggest

MAX_EXPRESSION_CHARS = 20_000

_STRING, _INT = cel.Type.STRING, cel.Type.INT
_STRINGS = cel.Type.List(_STRING)
_OBJECT = cel.Type.Map(_STRING, cel.Type.DYN)
_EVERYWHERE = methods.HOOK_SETS["all"]
_TOOL_HOOKS = (methods.TOOL_CALL_REQUEST, methods.TOOL_CALL_RESULT)
_RESULT = (methods.MODEL_CALL_RESULT,)

# Each variable's type, and the hooks that have it.
VARIABLES: dict[str, tuple[Any, tuple[str, ...]]] = {
    "agent": (_STRING, _EVERYWHERE),
    "tenant": (_STRING, _EVERYWHERE),
    "user.id": (_STRING, _EVERYWHERE),
    "user.roles": (_STRINGS, _EVERYWHERE),
    "context": (_OBJECT, _EVERYWHERE),
    "session.tools": (_STRINGS, _EVERYWHERE),
    "operation": (_STRING, methods.MODEL_HOOKS),
    "purpose": (_STRING, methods.MODEL_HOOKS),
    "model.name": (_STRING, methods.MODEL_HOOKS),
    "model.provider": (_STRING, methods.MODEL_HOOKS),
    "server.address": (_STRING, methods.MODEL_HOOKS),
    "server.port": (_INT, methods.MODEL_HOOKS),
    "estimated_input_tokens": (_INT, methods.MODEL_HOOKS),
    "tool_text_in_instructions": (_STRINGS, methods.MODEL_HOOKS),
    "usage.input_tokens": (_INT, _RESULT),
    "usage.output_tokens": (_INT, _RESULT),
    "answer.model": (_STRING, _RESULT),
    "answer.other_model": (cel.Type.BOOL, _RESULT),
    "tool.name": (_STRING, _TOOL_HOOKS),
    "tool.args": (_OBJECT, _TOOL_HOOKS),
    "text": (_STRING, methods.TEXT_HOOKS + methods.MODEL_HOOKS),
}
_SESSION_AND_CALLER = frozenset({"tenant", "user.id", "user.roles", "context", "session.tools"})
# These can hold a prompt or a secret, so they are never kept.
_CONTENT = frozenset({"text", "tool.args", "context"})
_KEPT_OUTCOMES, _LONGEST_KEPT_VALUES = 256, 512
_FUNCTIONS = ("size", "has", "contains", "startsWith", "endsWith", "matches", "exists", "all", "lowerAscii")

_MATCHES_CALL = re.compile(rf"{guards.NOT_CODE}|\.matches\(\s*({guards.LITERAL})\s*\)", re.DOTALL)
_COMPILER_ERROR = re.compile(r"ERROR: <input>:-?\d+:-?\d+: (.*)")
_UNDECLARED = re.compile(r"undeclared reference to '([^']*)'")


class ConditionFailed(Exception):
    """The message never quotes traffic."""


class Condition:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_EXPRESSION_CHARS:
            raise Mistake(f"`when` is over {MAX_EXPRESSION_CHARS:,} characters.", "Split the rule.")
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
        self.reads_session_or_caller = not _SESSION_AND_CALLER.isdisjoint(self.reads)
        self._outcomes: dict[str, bool] | None = {} if _CONTENT.isdisjoint(self.reads) else None

    def holds(self, value_of: Callable[[str], Any]) -> bool:
        """Most steps bring the same model, purpose or roles as the last, so the outcome is kept."""
        data = {name: value_of(name) for name in self.reads}
        if self._outcomes is None or len(key := repr(data)) > _LONGEST_KEPT_VALUES:
            return self._evaluate(data)
        if (outcome := self._outcomes.get(key)) is None:
            if len(self._outcomes) >= _KEPT_OUTCOMES:
                self._outcomes.clear()
            outcome = self._outcomes[key] = self._evaluate(data)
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
        variables={name: kind for name, (kind, _) in VARIABLES.items()},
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
