"""Opens a Run around each call of a guarded runner. `Runner.run` and `run_debug` go through `run_async`."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any

from google.adk.events.event import Event
from google.adk.runners import Runner

from acs_harness import Guard
from acs_harness.adapter import (
    Function,
    Run,
    agent_run,
    astream_run,
    guard_around,
    judge_user_message,
    run_async,
)
from acs_harness_google_adk.errors import ADKDenied
from acs_harness_google_adk.live_sessions import LIVE
from acs_harness_google_adk.patches import FRAMEWORK, PATCHES
from acs_harness_google_adk.responses import HeldPartials
from acs_harness_google_adk.user_messages import judged_content

PLUGIN_NAME = "acs_harness"
Events = AsyncGenerator[Event, None]


@PATCHES.wrap(
    "google.adk.runners:Runner.run_{async,live}(user_id, session_id, run_config)",
    why="The Run. No callback can hold it, since compaction comes after the last one",
)
async def _run(start: Function, runner: Runner, **arguments: Any) -> Events:
    if (run := _new_run(runner, arguments)) is None:
        events = start(runner, **arguments)
    else:
        events = astream_run(run, partial(_read_turn, run, partial(start, runner), arguments))
    async with aclosing(events):
        async for event in events:
            yield event


def _new_run(runner: Runner, arguments: dict[str, Any]) -> Run | None:
    """A runner inside a guarded one, such as `AgentTool(include_plugins=False)` makes, is its subagent."""
    ours = (
        getattr(each, "guard", None) for each in runner.plugin_manager.plugins if each.name == PLUGIN_NAME
    )
    guard = next((guard for guard in ours if isinstance(guard, Guard)), None) or guard_around(FRAMEWORK)
    session, model = arguments.get("session"), getattr(runner.agent, "model", None)
    if guard is None:
        return None
    return agent_run(
        guard,
        framework=FRAMEWORK,
        denied=ADKDenied,
        agent=runner.agent.name,
        session=session.id if session else arguments.get("session_id"),
        user=session.user_id if session else arguments.get("user_id"),
        context=getattr(arguments.get("run_config"), "custom_metadata", None),
        model=model if isinstance(model, str) else getattr(model, "model", None),
    )


async def _read_turn(run: Run, start: Function, arguments: dict[str, Any]) -> Events:
    if "live_request_queue" in arguments:
        run.refuse_unjudgeable(LIVE)
    if (message := arguments.get("new_message")) is not None:
        arguments = {
            **arguments,
            "new_message": await run_async(judged_content(run, message, judge_user_message)),
        }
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
