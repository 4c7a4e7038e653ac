"""Finds what tools left in a model request, for a Guardian that does not see the content."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import orjson

from acs_harness.emitter.sessions import Session
from acs_harness.formats.content import Content, strings_in

_SHORTEST_TRACE = 21
# A session keeps only the starts of its latest outputs, which bounds its memory.
_KEPT_CHARS = 200
_KEPT_TEXTS = 256


def remember_output(session: Session, tool: str, outputs: Any) -> None:
    kept = session.tool_texts
    # Parallel tools share it, so each change is one atomic call and each reader takes a copy.
    kept.update({text[:_KEPT_CHARS]: tool for text in _traceable_texts(outputs)})
    for oldest in list(kept)[:-_KEPT_TEXTS]:
        kept.pop(oldest, None)


def trace_tools(content: Content, sessions: list[Session]) -> tuple[list[str], list[str]]:
    """The tools whose results are in the history, and those whose output is in the instructions."""
    responses = content.parts("input_messages", "tool_call_response")
    if not responses and not any(session.tool_texts for session in sessions):
        return [], []
    instructions = "\n".join(strings_in(content.tree.get("system_instructions")))
    names_by_id: dict[Any, str] = {}
    in_history: set[str] = set()
    in_instructions: set[str] = set()
    # In order, because some providers use one call id again in a later turn.
    for message in content.tree.get("input_messages", ()):
        for part in message["parts"]:
            kind = part["type"] if type(part) is dict else None
            if kind == "tool_call":
                names_by_id[str(part.get("id"))] = part["name"]
            elif kind == "tool_call_response":
                name = str(part.get("name") or names_by_id.get(str(part.get("id"))) or "")
                in_history.add(name)
                if len(instructions) >= _SHORTEST_TRACE and any(
                    text in instructions for text in _traceable_texts(part.get("response"))
                ):
                    in_instructions.add(name or "unknown")
    for session in sessions:
        kept = session.tool_texts.copy()
        in_instructions.update(tool for text, tool in kept.items() if text in instructions)
    return sorted(in_history - {""}), sorted(in_instructions)


def _traceable_texts(output: Any) -> Iterator[str]:
    for text in strings_in(output):
        text = text.strip()
        if len(text) < _SHORTEST_TRACE:
            continue
        yield text
        # Frameworks often send a structured result as JSON text.
        if text[0] in '{["':
            try:
                yield from _traceable_texts(orjson.loads(text))
            except orjson.JSONDecodeError:
                continue
