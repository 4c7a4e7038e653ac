"""Guards an AG-UI run, whichever framework makes its events."""

from __future__ import annotations

import logging
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Mapping
from contextlib import aclosing

from acs_harness.adapter import astream_run
from acs_harness.errors import NEUTRAL_SENTENCE, Denied, Pending
from acs_harness.guard import Approver, Guard, new_run
from acs_harness.judging.callbacks import Notice
from acs_harness.runs.identity import make_identity
from acs_harness.runs.run import Run

try:
    from ag_ui.core import BaseEvent, CustomEvent, EventType, RunAgentInput, RunErrorEvent, RunStartedEvent
except ModuleNotFoundError as error:
    raise ImportError("acs_harness.ag_ui needs the AG-UI types. Run: pip install ag-ui-protocol") from error

__all__ = ["APPROVAL_EVENT", "DENIED_CODE", "NOTICE_EVENT", "PENDING_CODE", "guarded_events"]

logger = logging.getLogger("acs_harness")

NOTICE_EVENT = "acs.notice"
APPROVAL_EVENT = "acs.approval"
DENIED_CODE = "acs_denied"
PENDING_CODE = "acs_pending"


async def guarded_events(
    guard: Guard,
    run_input: RunAgentInput,
    make_events: Callable[[], AsyncIterable[BaseEvent]],
    *,
    user: str | None = None,
    roles: Iterable[str] | None = None,
    tenant: str | None = None,
    approver: Approver | None = None,
) -> AsyncGenerator[BaseEvent, None]:
    """The agent's events, from one turn of the session `threadId`, with `forwardedProps` as its context.

    Notices and calls that wait for an approval become custom events, and a refusal a run error. The caller
    comes from the arguments or from a scope around this one, never from the client's input.
    """
    notices: list[Notice] = []
    claims = run_input.forwarded_props
    identity = make_identity(
        session=run_input.thread_id,
        user=user,
        roles=roles,
        tenant=tenant,
        context=claims if isinstance(claims, Mapping | None) else {"value": claims},
        on_notice=notices.append,
        approver=approver,
    )
    run = new_run(guard, identity)
    started = is_pending = False
    # Kept back, since a client reads nothing after it and the turn's end can still bring a notice.
    last: BaseEvent | None = None
    try:
        async with aclosing(astream_run(run, make_events)) as events:
            async for event in events:
                if event.type in (EventType.RUN_FINISHED, EventType.RUN_ERROR):
                    last = event
                    if event.type == EventType.RUN_ERROR:
                        run.turns[0].outcome = "error"
                    continue
                if started:
                    for custom in _take(notices, run):
                        yield custom
                started = True
                yield event
    except Denied as refusal:
        is_pending = isinstance(refusal, Pending)
        last = RunErrorEvent(message=NEUTRAL_SENTENCE)
    except Exception:
        logger.exception("An AG-UI run failed.")
        last = RunErrorEvent(message="The run failed.")
    if isinstance(last, RunErrorEvent) and NEUTRAL_SENTENCE in last.message:
        last = RunErrorEvent(message=NEUTRAL_SENTENCE, code=PENDING_CODE if is_pending else DENIED_CODE)
    if not started:
        yield RunStartedEvent(thread_id=run_input.thread_id, run_id=run_input.run_id)
    for custom in _take(notices, run):
        yield custom
    if last is not None:
        yield last


def _take(notices: list[Notice], run: Run) -> Iterable[CustomEvent]:
    while notices:
        yield CustomEvent(name=NOTICE_EVENT, value={"text": notices.pop(0).text})
    while run.waiting:
        yield CustomEvent(name=APPROVAL_EVENT, value=run.waiting.pop(0)._asdict())
