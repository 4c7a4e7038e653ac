"""Pauses a run in its framework's own way, while a tool call waits for an approval."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

from acs_harness.adapter.variables import setting
from acs_harness.calls.tool_call import ToolCall
from acs_harness.judging.approvals import APPROVER_PAUSES, ApproverPauses
from acs_harness.protocol.questions import Resume
from acs_harness.runs.run import Run
from acs_harness.runtime.flow import Flow

T = TypeVar("T")


@dataclass(repr=False)
class Pausing:
    """What `call_tool` must know for a call to wait. It goes on in a later Run, under the same `call_id`."""

    call_id: str | None
    # False where the framework cannot pause this run, which then ends with `Pending`.
    possible: bool = True
    # Whether the run may have been resumed at this call, and whether the application then said no.
    resumed: bool = False
    rejected: bool = False
    # Set with the verdict: whether the Guardian has kept a question for the call.
    was_asked: bool = False

    @property
    def resume(self) -> Resume | None:
        if self.rejected:
            return Resume.REJECT
        return Resume.CONTINUE if self.resumed else None


def drop_tool_call(run: Run, name: str, call_id: str | None) -> Flow[bool]:
    """Call this where a framework settles a rejected call by itself, so that the call's question closes.

    True if it had one. The model is then to read the neutral sentence, unless the application gave a reason.
    """
    call = ToolCall(run, name, {}, call_id=call_id)
    yield from call.drop()
    return call.had_question


def with_approver_pauses(run: Run, signal: type[Exception], step: Flow[T]) -> Flow[T]:
    """Lets the application's approver pause `step` by raising the framework's own `signal`."""
    pauses = ApproverPauses(signal, [])
    try:
        with setting(APPROVER_PAUSES, pauses):
            result = yield from step
    except Exception:
        if not pauses.raised:
            raise
    else:
        if not pauses.raised:
            return result
    # A model call was stopped by a refusal that only stood for the pause.
    run.refusals.answered()
    raise pauses.raised[0]
