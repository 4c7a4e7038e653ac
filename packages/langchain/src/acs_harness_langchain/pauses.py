"""A tool call that waits for an approval, as a LangGraph interrupt."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.runnables.config import ensure_config
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from acs_harness.adapter import Pausing
from acs_harness_langchain.patches import PATCHES

_CHECKPOINTER, _RESUMING, _SCRATCHPAD = (
    PATCHES.read(
        f"langgraph._internal._constants:CONFIG_KEY_{name}",
        why="Tells whether a run can pause for an approval, and what it was resumed with",
    )
    for name in ("CHECKPOINTER", "RESUMING", "SCRATCHPAD")
)
_NO = ("no", "reject", "rejected", "deny", "respond")


def pausing_of(call: ToolCall) -> Pausing:
    task = ensure_config().get("configurable", {})
    if not (task.get(_CHECKPOINTER.value) and (scratchpad := task.get(_SCRATCHPAD.value))):
        return Pausing(call["id"], possible=False)
    # The values are only looked at, since they may be for an interrupt of the tool's own.
    given = [value for value in (*scratchpad.resume, scratchpad.get_null_resume(False)) if value is not None]
    resumed = bool(given or task.get(_RESUMING.value))
    return Pausing(call["id"], resumed=resumed, rejected=bool(given) and _is_no(given[-1]))


def _is_no(value: Any) -> bool:
    """In the usual forms of an application's own interrupts, and those of `HumanInTheLoopMiddleware`."""
    if isinstance(value, Mapping):
        return any(_is_no(value.get(name)) for name in ("approve", "approved", "type", "decisions"))
    if isinstance(value, list):
        return any(map(_is_no, value))
    return value is False or (isinstance(value, str) and value.strip().lower() in _NO)


def use_up_resume(pausing: Pausing) -> None:
    """A value that resumed our pause must not also answer the tool's own interrupt, or a later call's."""
    if pausing.was_asked and pausing.possible:
        _next_interrupt(None)


def _next_interrupt(value: Any) -> GraphInterrupt:
    try:
        while True:
            interrupt(value)
    except GraphInterrupt as pause:
        return pause


def interrupt_for(pause: dict[str, Any], call: ToolCall) -> GraphInterrupt:
    """It also has the members of LangChain's own approval request, so that the same client can show it."""
    action = {"name": call["name"], "args": call["args"], "description": pause["question"]}
    review = {"action_name": call["name"], "allowed_decisions": ["approve", "reject"]}
    return _next_interrupt(pause | {"action_requests": [action], "review_configs": [review]})
