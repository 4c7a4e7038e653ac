"""Opens a Run around each call of a guarded runner. `Runner.run` and `run_debug` go through `run_async`."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from google.adk.events.event import Event
from google.adk.runners import Runner

from acs_harness import Guard
from acs_harness.adapter import Run, agent_run, astream_run, current_run, run_async
from acs_harness_google_adk import hooks
from acs_harness_google_adk.errors import ADKDenied
from acs_harness_google_adk.invocation import (
    INVOCATIONS,
    PLUGIN_NAME,
    Invocation,
    current_invocation,
)
from acs_harness_google_adk.responses import HeldPartials, judged_event, judged_user_message
from acs_harness_google_adk.services import LIVE

Events = AsyncGenerator[Event, None]
Start = Callable[..., Events]


def install() -> None:
    hooks.RUN_ASYNC.wrap(_guarding)
    hooks.RUN_LIVE.wrap(_guarding_live)
    hooks.EVENT.wrap(_judging_responses)


def _guarding(original: Start, read: Callable[[Run, Start, dict[str, Any]], Events] | None = None) -> Start:
    async def wrapper(self: Runner, **arguments: Any) -> Events:
        guard = _guard_of(self)
        if guard is None:
            events = original(self, **arguments)
        else:
            run = _new_run(guard, self, arguments)
            events = astream_run(run, partial(read or _read_turn, run, partial(original, self), arguments))
        async with aclosing(events):
            async for event in events:
                yield event

    return wrapper


def _guarding_live(original: Start) -> Start:
    return _guarding(original, _read_live)


def _guard_of(runner: Runner) -> Guard | None:
    """A runner inside a guarded one, such as `AgentTool(include_plugins=False)` makes, is its subagent."""
    for plugin in runner.plugin_manager.plugins:
        if plugin.name == PLUGIN_NAME and isinstance(guard := getattr(plugin, "guard", None), Guard):
            return guard
    around = current_invocation()
    return around.guard if around else None


def _new_run(guard: Guard, runner: Runner, arguments: dict[str, Any]) -> Run:
    session, model = arguments.get("session"), getattr(runner.agent, "model", None)
    run = agent_run(
        guard,
        framework="google-adk",
        denied=ADKDenied,
        agent=runner.agent.name,
        session=session.id if session else arguments.get("session_id"),
        user=session.user_id if session else arguments.get("user_id"),
        context=getattr(arguments.get("run_config"), "custom_metadata", None),
        model=model if isinstance(model, str) else getattr(model, "model", None),
    )
    INVOCATIONS[run] = Invocation(guard)
    return run


async def _read_turn(run: Run, start: Start, arguments: dict[str, Any]) -> Events:
    if (message := arguments.get("new_message")) is not None:
        arguments = {**arguments, "new_message": await run_async(judged_user_message(run, message))}
    partials = HeldPartials(run)
    awaited: set[str | None] = set()
    answered = False
    try:
        async with aclosing(start(**arguments)) as events:
            async for event in events:
                awaited.update(event.long_running_tool_ids or ())
                awaited.difference_update(response.id for response in event.get_function_responses())
                for ready in await run_async(partials.pass_on(event)):
                    answered = ready.is_final_response()
                    yield ready
    except GeneratorExit:
        # To stop reading at the final response is the usual way to use a runner, and interrupts nothing.
        if answered:
            await run_async(run.finish(paused=bool(awaited)))
        raise
    for ready in await run_async(partials.flush()):
        yield ready
    if awaited:
        await run_async(run.finish(paused=True))


async def _read_live(run: Run, start: Start, arguments: dict[str, Any]) -> Events:
    run.refuse_unjudgeable(LIVE)
    async with aclosing(start(**arguments)) as events:
        async for event in events:
            yield event


def _judging_responses(original: Callable[..., Any]) -> Callable[..., Any]:
    """After every plugin has had its turn, and before the event is stored."""

    async def wrapper(*args: Any, **kwargs: Any) -> Event:
        event: Event = await original(*args, **kwargs)
        run = current_run()
        return event if run is None or run not in INVOCATIONS else await run_async(judged_event(run, event))

    return wrapper
