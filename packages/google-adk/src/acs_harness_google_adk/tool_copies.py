"""Makes the other copies of a tool's result follow its verdict. Each goes to the caller and into the session.

One is in any state that the same call wrote, which also feeds `{key}` templates. Other writes stay, since
they may record that the tool has had its effect. Another is in the event of a tool that runs as a node.
"""

from __future__ import annotations

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from google.adk.events.event import Event

from acs_harness.adapter import NEUTRAL_SENTENCE, Function, setting, to_json, with_edits
from acs_harness_google_adk.patches import PATCHES

# A shorter text turns up inside others by chance, so it counts only as a whole value.
_SHORTEST_QUOTE = 8

_NODE_CALL: ContextVar[Copies | None] = ContextVar("acs_harness_adk_node_call", default=None)


class Copies:
    """The copies of one call's result."""

    def __init__(self, tool: Any, tool_context: Any) -> None:
        self._tool = tool
        self._context = tool_context
        self._held: list[tuple[Event, Callable[[], Any]]] = []

    def replace(self, result: Any, allowed: Any) -> None:
        change = partial(_swapped, _changed_texts(result, allowed))
        for key, value in _edited_members(self._context.actions.state_delta, change).items():
            self._context.state[key] = value
        for event, _ in self._held:
            event.output = allowed
            event.actions.state_delta.update(_edited_members(event.actions.state_delta, change))

    @asynccontextmanager
    async def holding_outputs(self) -> AsyncIterator[None]:
        """A node says its output in an event before it returns. That event waits until this block ends."""
        try:
            with setting(_NODE_CALL, self):
                yield
        except (asyncio.CancelledError, GeneratorExit):
            # The runner may no longer be reading.
            self._held.clear()
            raise
        except BaseException:
            self.drop_outputs()
            raise
        finally:
            for _, enqueue in self._held:
                await enqueue()

    def drop_outputs(self) -> None:
        """The node failed after it gave them, so they have no verdict."""
        for event, _ in self._held:
            event.output = None

    def hold(self, event: Event, enqueue: Callable[[], Any]) -> bool:
        # An agent's answer has verdicts of its own.
        if self._context is None or event.output is None or event.node_info.message_as_output:
            return False
        # A generator function runs as a node of its own name, made an identifier.
        name = re.sub(r"^(?=\d)|\W", "_", getattr(self._tool, "node", self._tool).name, flags=re.ASCII)
        own = f"{self._context.node_path}/{name}"
        if is_the_tools := any(path.rpartition("@")[0] == own for path in event.node_info.output_for or ()):
            self._held.append((event, enqueue))
        return is_the_tools


@PATCHES.wrap(
    "google.adk.agents.invocation_context:InvocationContext._enqueue_event(event)",
    why="A node or generator used as a tool says its output in an event, which waits for the verdict",
)
async def _enqueue(enqueue: Function, context: Any, event: Event) -> None:
    call, send = _NODE_CALL.get(), partial(enqueue, context, event)
    if call is None or not call.hold(event, send):
        await send()


def _changed_texts(result: Any, allowed: Any) -> dict[str, str]:
    swaps: dict[str, str] = {}

    def note(old: Any, new: Any) -> None:
        replacement = new if isinstance(new, str) else NEUTRAL_SENTENCE
        _map_texts(old, lambda text: swaps.setdefault(text, replacement))

    with_edits(to_json(result), to_json(allowed), note)
    return {text: swaps[text] for text in sorted(swaps, key=len, reverse=True) if text}


def _swapped(swaps: dict[str, str], text: str) -> str:
    if text in swaps:
        return swaps[text]
    for old, new in swaps.items():
        if len(old) >= _SHORTEST_QUOTE:
            text = text.replace(old, new)
    return text


def _edited_members(state: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    edited = {key: with_edits(value, _map_texts(to_json(value), change)) for key, value in state.items()}
    return {key: value for key, value in edited.items() if value is not state[key]}


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
