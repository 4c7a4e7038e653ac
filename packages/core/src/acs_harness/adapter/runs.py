"""Opens a Run around an agent's invocation."""

from __future__ import annotations

import threading
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable, Mapping
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from acs_harness.adapter.reading import aread_under, read_under
from acs_harness.errors import ConfigError, Denied
from acs_harness.guard import Guard, new_run
from acs_harness.runs.current import current_frame
from acs_harness.runs.identity import make_identity
from acs_harness.runs.run import Frame, Run
from acs_harness.runtime.context import entered
from acs_harness.runtime.flow import run_async, run_sync

T = TypeVar("T")

_default_guard: Guard | None = None
_default_lock = threading.Lock()
_guards: WeakKeyDictionary[Run, Guard] = WeakKeyDictionary()


def guard_or_default(guard: Guard | None) -> Guard:
    """An adapter's first argument. Call this when the adapter is made, so that bad settings fail then."""
    global _default_guard
    if guard is not None:
        if not isinstance(guard, Guard):
            raise ConfigError(f"An adapter's first argument must be a Guard, not a {type(guard).__name__}.")
        return guard
    with _default_lock:
        if _default_guard is None:
            _default_guard = Guard()
        return _default_guard


def agent_run(
    guard: Guard,
    *,
    framework: str,
    denied: type[Denied],
    agent: str | None = None,
    session: object = None,
    user: object = None,
    roles: Iterable[str] | None = None,
    tenant: object = None,
    context: Mapping[str, Any] | None = None,
    model: str | None = None,
    responds: bool = True,
    purpose: str | None = None,
    link: str | None = None,
) -> Run:
    """A Run that has not started. It will join a scope around it, or be a subagent of an agent around it.

    `denied` is the subclass that its refusals are raised as. `responds=False` turns agentResponse off.
    `purpose` is that of its main calls. Give it for an agent that another holds as a step of its own work,
    and for each Guard after an agent's first: they would otherwise count as helpers.
    `link` is for a gateway: the value of the request's `LINK_HEADER`.
    """
    identity = make_identity(
        session=session,
        user=user,
        roles=roles,
        tenant=tenant,
        context=context,
        agent=agent,
        platform=framework,
        model=model,
        link=link,
    )
    run = new_run(guard, identity, denied=denied, responds=responds)
    run.main_purpose = purpose or _main_purpose_here()
    _guards[run] = guard
    return run


def _main_purpose_here() -> str:
    """An agent that another runs outside its tools, as a guardrail or a judge is run, only helps that one."""
    frame = current_frame()
    if frame is None:
        return "main"
    return frame.purpose if frame.purpose in ("helper", "compaction") else frame.run.main_purpose


def current_run() -> Run | None:
    """The live Run that judges calls made here, whoever opened it. `framework` is None if no adapter did."""
    frame = current_frame()
    return frame.run if frame else None


def enclosing_agent_run(guard: Guard) -> Run | None:
    """The innermost live Run of this Guard around this code, if an adapter opened it."""
    run = current_run()
    run = run.nearest(guard._harness) if run else None
    return run if run is not None and run.framework else None


def run_within(framework: str) -> Run | None:
    """The current Run, if the innermost agent around this code is one of that framework."""
    run = agent = current_run()
    while agent is not None and agent.framework is None:
        agent = agent.outer
    return run if agent is not None and agent.framework == framework else None


def guard_around(framework: str, *, ended_too: bool = False) -> Guard | None:
    """The Guard of the nearest agent of that framework around this code, however many others are between."""
    run = current_run()
    while run is not None and not (run.framework == framework and (run.live or ended_too)):
        run = run.outer
    return None if run is None else _guards.get(run)


def refuse_unjudgeable(reasoning: str) -> None:
    """Refuses what cannot be judged call by call, such as a live session. Returns outside a Run."""
    if (run := current_run()) is not None:
        run.refuse_unjudgeable(reasoning)


def with_purpose(purpose: str) -> entered:
    """Model calls in this block are `compaction` or `helper` calls, even below the main call's seam."""
    frame = current_frame()
    return entered(frame and Frame(frame.run, purpose, tool_request_id=frame.tool_request_id))


def stream_run(run: Run, make_stream: Callable[[], Iterable[T]]) -> Generator[T, None, None]:
    """The whole Run around a stream. It starts at the first read, and is never set in the reader."""
    try:
        run_sync(run.start())
        items = read_under(run.active, make_stream)
        try:
            for item in items:
                run.raise_if_ended()
                yield item
        finally:
            items.close()
    except BaseException as error:
        run_sync(run.finish(error))
        raise
    run_sync(run.finish())


async def astream_run(run: Run, make_stream: Callable[[], AsyncIterable[T]]) -> AsyncGenerator[T, None]:
    try:
        await run_async(run.start())
        items = aread_under(run.active, make_stream)
        try:
            async for item in items:
                run.raise_if_ended()
                yield item
        finally:
            await items.aclose()
    except BaseException as error:
        await run_async(run.finish(error))
        raise
    await run_async(run.finish())
