"""The variables that a condition may read."""

from __future__ import annotations

from typing import Any, NamedTuple

from cel_expr_python import cel

from acs_harness.protocol import methods


class Variable(NamedTuple):
    type: Any
    # What it holds when the step does not say.
    empty: Any
    hooks: tuple[str, ...]


_STRING = cel.Type.STRING, ""
_INT = cel.Type.INT, 0
_BOOL = cel.Type.BOOL, False
_STRINGS: tuple[Any, Any] = cel.Type.List(cel.Type.STRING), []
_OBJECT: tuple[Any, Any] = cel.Type.Map(cel.Type.STRING, cel.Type.DYN), {}

_EVERYWHERE = methods.HOOK_SETS["all"]
_RESULT = (methods.MODEL_CALL_RESULT,)

VARIABLES = {
    "agent": Variable(*_STRING, _EVERYWHERE),
    "key": Variable(*_STRING, _EVERYWHERE),
    "tenant": Variable(*_STRING, _EVERYWHERE),
    "user.id": Variable(*_STRING, _EVERYWHERE),
    "user.roles": Variable(*_STRINGS, _EVERYWHERE),
    "context": Variable(*_OBJECT, _EVERYWHERE),
    "session.tools": Variable(*_STRINGS, _EVERYWHERE),
    "session.labels": Variable(*_STRINGS, _EVERYWHERE),
    "operation": Variable(*_STRING, methods.MODEL_HOOKS),
    "purpose": Variable(*_STRING, methods.MODEL_HOOKS),
    "model.name": Variable(*_STRING, methods.MODEL_HOOKS),
    "model.provider": Variable(*_STRING, methods.MODEL_HOOKS),
    "server.address": Variable(*_STRING, methods.MODEL_HOOKS),
    "server.port": Variable(*_INT, methods.MODEL_HOOKS),
    "asked.model": Variable(*_STRING, methods.MODEL_HOOKS),
    "asked.provider": Variable(*_STRING, methods.MODEL_HOOKS),
    "asked.address": Variable(*_STRING, methods.MODEL_HOOKS),
    "estimated_input_tokens": Variable(*_INT, methods.MODEL_HOOKS),
    "tool_text_in_instructions": Variable(*_STRINGS, methods.MODEL_HOOKS),
    "usage.input_tokens": Variable(*_INT, _RESULT),
    "usage.output_tokens": Variable(*_INT, _RESULT),
    "answer.model": Variable(*_STRING, _RESULT),
    "answer.other_model": Variable(*_BOOL, _RESULT),
    "tool.name": Variable(*_STRING, methods.TOOL_HOOKS),
    "tool.args": Variable(*_OBJECT, methods.TOOL_HOOKS),
    "source.name": Variable(*_STRING, (methods.KNOWLEDGE_RETRIEVAL,)),
    "text": Variable(*_STRING, methods.TEXT_HOOKS + methods.MODEL_HOOKS),
    "detected": Variable(*_STRINGS, methods.TEXT_HOOKS + methods.MODEL_HOOKS),
}

# These are the same at every step of a turn.
CALLER = frozenset({"agent", "key", "tenant", "user.id", "user.roles", "context"})
# A call that is detached from its run has none of these.
SESSION_AND_CALLER = (CALLER - {"agent", "key"}) | {"session.tools", "session.labels"}
DESTINATION = frozenset({"model.name", "model.provider", "server.address", "server.port"})
# These come from the step's text, so a harness may not have sent them, and they are slow to work out.
TEXT = frozenset({"text", "detected"})
# These can hold a prompt or a secret, so they are never kept.
CONTENT = TEXT | {"tool.args", "context"}
