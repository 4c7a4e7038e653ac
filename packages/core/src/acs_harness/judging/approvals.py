"""Puts the Guardian's question to the application's approver."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from acs_harness.errors import Denied
from acs_harness.judging.callbacks import Callback
from acs_harness.runtime.context import IN_CALLBACK, entered
from acs_harness.runtime.flow import Effect, Flow, await_here, in_thread

logger = logging.getLogger("acs_harness")


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """One step that waits for a yes. The approver returns True to approve it, and anything else refuses."""

    method: str
    question: str
    reasoning: str
    timeout_seconds: float
    agent: str
    session: str
    user: str | None = None
    tenant: str | None = None
    # These two are set only for a tool call.
    tool: str | None = None
    arguments: Mapping[str, Any] | None = field(default=None, repr=False)
    # A copy of what the Guardian judged.
    payload: Mapping[str, Any] = field(default_factory=dict, repr=False)


class ApproverPauses(NamedTuple):
    """The exception with which an approver can pause the run in its framework, and those that it raised."""

    kind: type[Exception]
    raised: list[Exception]


APPROVER_PAUSES: ContextVar[ApproverPauses | None] = ContextVar("acs_harness_approver_pauses", default=None)


def refusal_of(approver: Callback | None, request: ApprovalRequest) -> Flow[tuple[str, str] | None]:
    """None after a yes. Otherwise a reason code and a sentence."""
    if approver is None:
        return "approver_unavailable", "It needs approval, and no approver is set on the Guard or the scope."
    try:
        with entered(IN_CALLBACK):
            answer = yield _Approve(approver, request)
    except TimeoutError:
        return "approval_timeout", f"The approver gave no answer in {request.timeout_seconds:g} seconds."
    except Exception as error:
        if (pauses := APPROVER_PAUSES.get()) and isinstance(error, pauses.kind):
            pauses.raised.append(error)
            if request.tool is not None:
                raise
            # An SDK would retry the framework's signal, or wrap it. A refusal gets through.
            raise Denied(method=request.method, reasoning="The approver paused the run.") from None
        logger.exception("The application's approver failed.")
        return "approver_failed", f"The approver raised {type(error).__name__}."
    return None if answer is True else ("approval_refused", "The approver did not approve it.")


@dataclass(repr=False)
class _Approve(Effect):
    approver: Callback
    request: ApprovalRequest
    interruptible = True

    def run(self) -> Any:
        def ask() -> Any:
            answer = self.approver(self.request)
            return await_here(answer) if inspect.isawaitable(answer) else answer

        return in_thread(ask).result(self.request.timeout_seconds)

    async def arun(self) -> Any:
        import asyncio

        async with asyncio.timeout(self.request.timeout_seconds):
            if inspect.iscoroutinefunction(self.approver):
                answer = self.approver(self.request)
            else:
                answer = await asyncio.wrap_future(in_thread(lambda: self.approver(self.request)))
            return await answer if inspect.isawaitable(answer) else answer
