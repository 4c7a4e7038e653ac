"""Opens a Run around each run of an agent, and around the runs that start inside it."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any

from agents import RunResult, RunResultStreaming

from acs_harness import Guard
from acs_harness.adapter import Flow, Function, Invoke, current_run, run_async
from acs_harness_openai_agents import responses
from acs_harness_openai_agents.invocation import (
    Invocation,
    current_invocation,
    inherited_guard,
    invoked,
    new_invocation,
)
from acs_harness_openai_agents.patches import PATCHES
from acs_harness_openai_agents.traces import without_sensitive_data
from acs_harness_openai_agents.user_messages import judged_input

_NESTED = "A run inside a guarded one gets none of its hooks or config"
_end_of_stream = PATCHES.read("agents.result:QueueCompleteSentinel", why="Ends a stream that was refused")
# The event loop holds its tasks only weakly.
_closing: set[asyncio.Task[None]] = set()


def _prepare(
    guard: Guard, agent: Any, input: Any, options: dict[str, Any], nested: bool
) -> tuple[Invocation, dict[str, Any]]:
    invocation = new_invocation(guard, agent, input, options, awaits_runner=not nested)
    options = {**options, "run_config": without_sensitive_data(options.get("run_config"))}
    if handlers := options.get("error_handlers"):
        options["error_handlers"] = responses.judged_handlers(invocation.run, handlers)
    return invocation, options


def run_agent(
    guard: Guard, start: Function, agent: Any, input: Any, options: dict[str, Any], *, nested: bool = False
) -> Flow[RunResult]:
    invocation, options = _prepare(guard, agent, input, options, nested)
    run = invocation.run
    try:
        yield from run.start()
        input = yield from judged_input(run, input, all_new=_keeps_history(options))
        with run.active(), invoked(invocation):
            result: RunResult = yield Invoke(partial(start, agent, input, **options))
    except GeneratorExit:
        raise
    except BaseException as error:
        yield from run.finish(error)
        raise
    yield from run.finish(paused=bool(result.interruptions))
    return result


def stream_agent(
    guard: Guard, start: Function, agent: Any, input: Any, options: dict[str, Any], *, nested: bool = False
) -> RunResultStreaming:
    """The SDK runs the agent in a task, where `_run_streaming_loop` takes over."""
    invocation, options = _prepare(guard, agent, input, options, nested)
    run, loop = invocation.run, asyncio.get_running_loop()

    def finish_if_the_loop_did_not(error: BaseException) -> None:
        if run.live:
            _closing.add(task := loop.create_task(run_async(run.finish(error))))
            task.add_done_callback(_closing.discard)

    # Now, since a scope around this call may be left before the task begins.
    run.attach()
    try:
        with run.active(), invoked(invocation):
            result: RunResultStreaming = start(agent, input, **options)
    except BaseException as error:
        finish_if_the_loop_did_not(error)
        raise
    if result.run_loop_task is not None:
        result.run_loop_task.add_done_callback(lambda _: finish_if_the_loop_did_not(asyncio.CancelledError()))
    return result


def _keeps_history(options: dict[str, Any]) -> bool:
    return any(
        options.get(name) is not None for name in ("session", "conversation_id", "previous_response_id")
    )


@PATCHES.wrap_flow(
    "agents.run:start_streaming(starting_input, streamed_result, run_state)",
    why="A streamed run happens in a task of its own",
)
def _run_streaming_loop(loop: Function, /, **arguments: Any) -> Flow[Any]:
    if (invocation := current_invocation()) is None:
        return (yield Invoke(partial(loop, **arguments)))
    run, result, state = invocation.run, arguments["streamed_result"], arguments["run_state"]
    try:
        yield from run.start()
        given = state if arguments.get("is_resumed_state") else arguments["starting_input"]
        judged = yield from judged_input(run, given, all_new=_keeps_history(arguments))
        if judged is not given:
            arguments["starting_input"] = judged
            result.input = result._original_input = state._original_input = judged
        yield Invoke(partial(loop, **arguments))
    except GeneratorExit:
        raise
    except BaseException as error:
        if not result.is_complete:
            result.is_complete = True
            result._event_queue.put_nowait(_end_of_stream())
        yield from run.finish(error)
        raise
    yield from run.finish(paused=bool(result.interruptions))


def _is_already_guarded() -> bool:
    invocation = current_invocation()
    if invocation is None or not invocation.awaits_runner:
        return False
    invocation.awaits_runner = False
    return True


def _plain_options(options: dict[str, Any]) -> dict[str, Any]:
    """For a run that is not ours. Where a Guard still judges its model calls, traces must not undo that."""
    if current_run() is None:
        return options
    return {**options, "run_config": without_sensitive_data(options.get("run_config"))}


@PATCHES.wrap("agents.run:AgentRunner.run(starting_agent, input)", why=_NESTED)
async def _run_nested(run: Function, runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
    if _is_already_guarded():
        return await run(runner, starting_agent, input, **options)
    if guard := inherited_guard():
        return await run_async(
            run_agent(guard, partial(run, runner), starting_agent, input, options, nested=True)
        )
    with invoked(None):
        return await run(runner, starting_agent, input, **_plain_options(options))


@PATCHES.wrap("agents.run:AgentRunner.run_streamed(starting_agent, input)", why=_NESTED)
def _stream_nested(run: Function, runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
    if _is_already_guarded():
        return run(runner, starting_agent, input, **options)
    if guard := inherited_guard():
        return stream_agent(guard, partial(run, runner), starting_agent, input, options, nested=True)
    with invoked(None):
        return run(runner, starting_agent, input, **_plain_options(options))


@PATCHES.wrap(
    "agents.guardrail:InputGuardrail.run",
    why="A stream raises a guardrail's error straight from its task, so a refused call becomes `Denied` here",
)
async def _run_guardrail(run: Function, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return await run(*args, **kwargs)
    except Exception as error:
        invocation = current_invocation()
        if invocation and (refusal := invocation.run.refusal_behind(error)):
            raise refusal from error
        raise
