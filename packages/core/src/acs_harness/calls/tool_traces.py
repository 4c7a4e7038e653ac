"""Finds what tools left in a model request, for a Guardian that does not see the content."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator
from os.path import commonprefix
from typing import Any

import orjson

from acs_harness.emitter.sessions import Session
from acs_harness.formats.content import Content, strings_in

_SHORTEST_TRACE = 21
# A session keeps only the starts of its latest outputs, which bounds its memory.
_KEPT_CHARS = 200
_KEPT_TEXTS = 65_536
# Up to this many texts, searching for each in turn is faster than one pass in Python.
_FEW_TEXTS = 200


def remember_output(session: Session, tool: str, outputs: Any) -> None:
    kept = session.tool_texts
    # Parallel tools share `kept`, so each change is one atomic call and each reader takes a copy.
    # An output's first rows go in last, so that they are the last to be forgotten.
    kept.update({text[:_KEPT_CHARS]: tool for text in reversed(list(_traceable_texts(outputs)))})
    if len(kept) > _KEPT_TEXTS:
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
    tools_by_text: dict[str, set[str]] = defaultdict(set)
    # The messages are read in order, because some providers use one call id again in a later turn.
    for message in content.tree.get("input_messages", ()):
        for part in message["parts"]:
            kind = part["type"] if type(part) is dict else None
            if kind == "tool_call":
                names_by_id[str(part.get("id"))] = part["name"]
            elif kind == "tool_call_response":
                name = str(part.get("name") or names_by_id.get(str(part.get("id"))) or "")
                in_history.add(name)
                if len(instructions) >= _SHORTEST_TRACE:
                    for text in _traceable_texts(part.get("response")):
                        tools_by_text[text].add(name or "unknown")
    for session in sessions if len(instructions) >= _SHORTEST_TRACE else ():
        for text, tool in session.tool_texts.copy().items():
            tools_by_text[text].add(tool)
    in_instructions = {
        tool for text in _found_in(instructions, tools_by_text) for tool in tools_by_text[text]
    }
    return sorted(in_history - {""}), sorted(in_instructions)


def _found_in(instructions: str, texts: Collection[str]) -> set[str]:
    """The texts that stand in the instructions, in time that grows with the sum of the two sizes."""
    if len(texts) <= _FEW_TEXTS:
        return {text for text in texts if text in instructions}
    openings = {text[:_SHORTEST_TRACE] for text in texts}
    ordered = sorted(texts, key=lambda text: text[:_KEPT_CHARS])
    heads = [text[:_KEPT_CHARS] for text in ordered]
    found = set()
    for start in range(len(instructions) - _SHORTEST_TRACE + 1):
        if instructions[start : start + _SHORTEST_TRACE] not in openings:
            continue
        # A head that the window starts with sorts before it. Each miss shortens the window to what may.
        window = instructions[start : start + _KEPT_CHARS]
        index = bisect_right(heads, window)
        while index and len(window) >= _SHORTEST_TRACE:
            index -= 1
            if not window.startswith(heads[index]):
                window = commonprefix([window, heads[index]])  # noqa: RUF071
                index = bisect_right(heads, window)
            elif instructions.startswith(ordered[index], start):
                found.add(ordered[index])
    return found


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
