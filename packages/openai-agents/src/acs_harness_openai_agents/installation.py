"""Opens a Run around each run of an agent, and around the runs that start inside it."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, Unpack

from agents import Agent, Runner, RunResult, RunResultStreaming, RunState, TResponseInputItem
from agents.run import RunOptions

from acs_harness import Guard
from acs_harness.adapter import Flow, Invoke, Run, current_run, guard_or_default, run_async, run_sync
from acs_harness_openai_agents import (
    compaction,
    handoffs,
    hooks,
    live_sessions,
    models,
    native_tools,
    responses,
    tools,
)
from acs_harness_openai_agents.invocation import (
    Invocation,
    current_invocation,
    inherited_guard,
    invoked,
    new_invocation,
)
from acs_harness_openai_agents.traces import without_sensitive_data
from acs_harness_openai_agents.user_messages import judged_input

TContext = TypeVar("TContext")

# The event loop holds its tasks only weakly.
_closing: set[asyncio.Task[None]] = set()


class ACSRunner:
    """`Runner`, with every step put before a Guardian. One instance serves any number of runs at once."""

    def __init__(self, guard: Guard | None = None) -> None:
        hooks.check_hooks()
        self._guard = guard_or_default(guard)
        _install()

    async def run(
        self,
        starting_agent: Agent[TContext],
        input: str | list[TResponseInputItem] | RunState[TContext],
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        """As `Runner.run`. Raises `OpenAIAgentsDenied` if a refusal ends the run."""
        return await run_async(_run(self._guard, Runner.run, starting_agent, input, dict(options)))

    def run_sync(
        self,
        starting_agent: Agent[TContext],
        input: str | list[TResponseInputItem] | RunState[TContext],
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        """As `Runner.run_sync`. Raises `OpenAIAgentsDenied` if a refusal ends the run."""
        return run_sync(_run(self._guard, Runner.run_sync, starting_agent, input, dict(options)))

    def run_streamed(
        self,
        starting_agent: Agent[TContext],
        input: str | list[TResponseInputItem] | RunState[TContext],
        *args: Any,
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResultStreaming:
        """As `Runner.run_streamed`. A refusal is raised by the result's `stream_events()`."""
        given = inspect.signature(Runner.run_streamed).bind(starting_agent, input, *args, **options)
        named = dict(list(given.arguments.items())[2:])
        return _run_streamed(self._guard, Runner.run_streamed, starting_agent, input, named)


def _prepare(
    guard: Guard, agent: Any, input: Any, options: dict[str, Any], nested: bool
) -> tuple[Invocation, dict[str, Any]]:
    invocation = new_invocation(guard, agent, input, options, awaits_runner=not nested)
    options = {**options, "run_config": without_sensitive_data(options.get("run_config"))}
    if handlers := options.get("error_handlers"):
        options["error_handlers"] = responses.judged_handlers(invocation.run, handlers)
    return invocation, options


def _run(
    guard: Guard,
    start: Callable[..., Any],
    agent: Any,
    input: Any,
    options: dict[str, Any],
    *,
    nested: bool = False,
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


def _run_streamed(
    guard: Guard,
    start: Callable[..., RunResultStreaming],
    agent: Any,
    input: Any,
    options: dict[str, Any],
    *,
    nested: bool = False,
) -> RunResultStreaming:
    """The SDK runs the agent in a task, where `_around_the_streaming_loop` takes over."""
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
            result = start(agent, input, **options)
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


def _around_the_streaming_loop(original: Callable[..., Any]) -> Callable[..., Any]:
    def streamed(run: Run, arguments: dict[str, Any]) -> Flow[None]:
        result, state = arguments["streamed_result"], arguments["run_state"]
        try:
            yield from run.start()
            given = state if arguments.get("is_resumed_state") else arguments["starting_input"]
            judged = yield from judged_input(run, given, all_new=_keeps_history(arguments))
            if judged is not given:
                arguments["starting_input"] = judged
                result.input = result._original_input = state._original_input = judged
            yield Invoke(partial(original, **arguments))
        except GeneratorExit:
            raise
        except BaseException as error:
            if not result.is_complete:
                result.is_complete = True
                result._event_queue.put_nowait(hooks.END_OF_STREAM.check()())
            yield from run.finish(error)
            raise
        yield from run.finish(paused=bool(result.interruptions))

    async def start_streaming(**arguments: Any) -> None:
        if invocation := current_invocation():
            await run_async(streamed(invocation.run, arguments))
        else:
            await original(**arguments)

    return start_streaming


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


def _around_nested_runs(original: Callable[..., Any]) -> Callable[..., Any]:
    async def run(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        if _is_already_guarded():
            return await original(self, starting_agent, input, **options)
        if guard := inherited_guard():
            start = partial(original, self)
            return await run_async(_run(guard, start, starting_agent, input, options, nested=True))
        with invoked(None):
            return await original(self, starting_agent, input, **_plain_options(options))

    return run


def _around_nested_streams(original: Callable[..., Any]) -> Callable[..., Any]:
    def run_streamed(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        if _is_already_guarded():
            return original(self, starting_agent, input, **options)
        if guard := inherited_guard():
            return _run_streamed(guard, partial(original, self), starting_agent, input, options, nested=True)
        with invoked(None):
            return original(self, starting_agent, input, **_plain_options(options))

    return run_streamed


def _around_input_guardrails(original: Callable[..., Any]) -> Callable[..., Any]:
    """A stream raises a guardrail's error straight from its task, past the end of the Run."""

    async def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return await original(*args, **kwargs)
        except Exception as error:
            invocation = current_invocation()
            if invocation and (refusal := invocation.run.refusal_behind(error)):
                raise refusal from error
            raise

    return run


@functools.cache
def _install() -> None:
    hooks.RUN.wrap(_around_nested_runs)
    hooks.RUN_STREAMED.wrap(_around_nested_streams)
    hooks.STREAMING_LOOP.wrap(_around_the_streaming_loop)
    hooks.INPUT_GUARDRAIL.wrap(_around_input_guardrails)
    for part in (models, compaction, tools, native_tools, handoffs, responses, live_sessions):
        part.install()
