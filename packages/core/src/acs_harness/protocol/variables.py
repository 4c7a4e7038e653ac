"""What an audit line keeps of a step, so that `acs-harness replay` can decide it again."""

from __future__ import annotations

from typing import Any

from acs_harness.protocol import methods
from acs_harness.protocol.envelope import Json

# Each kept value by its path. None of them can hold text, a tool's arguments or `context`.
IN_METADATA = {"user.roles": ("user_context", "roles"), "scope.labels": ("x_harness", "labels")}
IN_PAYLOAD: dict[str, dict[str, tuple[str, ...]]] = {
    methods.MODEL_CALL_REQUEST: {
        "estimated_input_tokens": ("estimated_input_tokens",),
        "max_tokens": ("max_tokens",),
        "temperature": ("temperature",),
        "tools_in_history": ("x_harness", "tools_in_history"),
        "tool_text_in_instructions": ("x_harness", "tool_text_in_instructions"),
        "gateways": ("x_harness", "gateways"),
        "stored_answer": ("x_harness", "stored_answer"),
    },
    methods.MODEL_CALL_RESULT: {"response_id": ("response_id",), "finish_reasons": ("finish_reasons",)},
    methods.KNOWLEDGE_RETRIEVAL: {"source.name": ("source", "name")},
    methods.SUBAGENT_START: {"subagent_session": ("subagent_session_id",)},
}


def recorded_variables(method: str, payload: Json, metadata: Json) -> Json:
    """The values that a line's other fields lack. An empty one is left out."""
    found = {}
    for root, paths in ((metadata, IN_METADATA), (payload, IN_PAYLOAD.get(method, {}))):
        for name, path in paths.items():
            value: Any = root
            for member in path:
                value = value.get(member) if isinstance(value, dict) else None
            if value is not None and value != []:
                found[name] = value
    return found
