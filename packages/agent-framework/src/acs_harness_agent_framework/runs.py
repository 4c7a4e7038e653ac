"""One Run around a whole `Agent.run`, outside all of its middleware."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from agent_framework import AgentContext, AgentResponse, AgentResponseUpdate, RawAgent, ResponseStream

from acs_harness import Denied, Guard
from acs_harness.adapter import Function, Released, Run, agent_run, astream_run, current_run, run_async
from acs_harness_agent_framework import sampling
from acs_harness_agent_framework.errors import AgentFrameworkDenied
from acs_harness_agent_framework.models import MAIN_CALL, gate_client
from acs_harness_agent_framework.patches import FRAMEWORK, PATCHES
from acs_harness_agent_framework.responses import judge_response, judged_updates
from acs_harness_agent_framework.user_messages import judged_input

# The invocations under way, by their innermost Run. Weak, so that a dropped stream is collected.
_invocations: WeakValueDictionary[Run | None, Invocation] = WeakValueDictionary()


def is_running(context: AgentContext) -> bool:
    invocation = _invocations.get(current_run())
    return invocation is not None and invocation.context is context


class Invocation:
    """One `Agent.run`, with a Run for each Guard. `proceed` runs the agent's middleware and the agent."""

    released: Released

    def __init__(self, guards: Sequence[Guard], context: AgentContext) -> None:
        self.context = context
        self._guards = guards
        self._runs: list[Run] = []
        self._final: AgentResponse[Any] | None = None
        self._refusal: Denied | None = None

    async def result(self, proceed: Callable[[], Awaitable[Any]]) -> Any:
        if self.context.stream:
            return ResponseStream(self._updates(proceed), finalizer=self._finalize)
        return await self._call(proceed)

    def mark_main_calls(self, context: AgentContext) -> None:
        """Call after all agent middleware, which may have replaced the client or its arguments."""
        if isinstance(context.agent, RawAgent):
            gate_client(context.agent.client)
            context.client_kwargs = {**context.client_kwargs, MAIN_CALL: self.released}
        sampling.guard_tools_of(context, self._guards)

    async def _call(self, proceed: Callable[[], Awaitable[Any]]) -> Any:
        if len(self._runs) < len(self._guards):
            return await run_async(self._next_run().call(partial(self._call, proceed)))
        try:
            await self._begin()
            result = await proceed()
            if isinstance(result, AgentResponse):
                await self._end(result)
            return result
        finally:
            _invocations.pop(self._runs[-1], None)

    async def _updates(self, proceed: Callable[[], Awaitable[Any]]) -> AsyncGenerator[AgentResponseUpdate]:
        try:
            async with aclosing(self._stream(proceed)) as updates:
                async for update in updates:
                    yield update
        except Denied as refusal:
            self._refusal = refusal.as_type(AgentFrameworkDenied)
            raise

    def _stream(self, proceed: Callable[[], Awaitable[Any]]) -> AsyncGenerator[AgentResponseUpdate]:
        if len(self._runs) < len(self._guards):
            return astream_run(self._next_run(), partial(self._stream, proceed))
        return self._stream_inside_runs(proceed)

    async def _stream_inside_runs(
        self, proceed: Callable[[], Awaitable[Any]]
    ) -> AsyncGenerator[AgentResponseUpdate]:
        try:
            await self._begin()
            stream = await proceed()
            if stream is None:
                return
            if not isinstance(stream, ResponseStream):
                raise ValueError("A streamed run's middleware must give a ResponseStream as its result.")
            async with stream, aclosing(judged_updates(self.released, stream)) as updates:
                async for update in updates:
                    yield update
                final = await stream.get_final_response()
            if isinstance(final, AgentResponse):
                await self._end(final)
                self._final = final
        finally:
            _invocations.pop(self._runs[-1], None)

    def _finalize(self, updates: Sequence[AgentResponseUpdate]) -> AgentResponse[Any]:
        if self._refusal is not None:
            raise self._refusal
        return AgentResponse.from_updates(updates) if self._final is None else self._final

    def _next_run(self) -> Run:
        context = self.context
        options = {**(getattr(context.agent, "default_options", None) or {}), **(context.options or {})}
        run = agent_run(
            self._guards[len(self._runs)],
            framework=FRAMEWORK,
            denied=AgentFrameworkDenied,
            agent=context.agent.name,
            session=context.session.session_id if context.session else None,
            user=options.get("user"),
            model=options.get("model"),
            purpose=self._runs[0].main_purpose if self._runs else None,
        )
        self._runs.append(run)
        return run

    async def _begin(self) -> None:
        run = self._runs[-1]
        self.released, _invocations[run] = Released(run), self
        self.context.messages = await run_async(judged_input(run, self.context.messages))

    async def _end(self, response: AgentResponse[Any]) -> None:
        await judge_response(self.released, response)
        if response.user_input_requests:
            for run in reversed(self._runs):
                await run_async(run.finish(paused=True))


@PATCHES.wrap(
    "agent_framework:BaseAgent._run_after_providers(context)",
    why="Judges a response before history stores it",
)
async def _store(store: Function, agent: object, /, *, context: Any, **kwargs: Any) -> None:
    invocation = _invocations.get(current_run())
    if invocation is not None and agent is invocation.context.agent and context.response is not None:
        await judge_response(invocation.released, context.response)
    await store(agent, context=context, **kwargs)
