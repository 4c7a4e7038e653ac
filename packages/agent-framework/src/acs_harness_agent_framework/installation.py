"""The one line, and the mistakes in placing it that the framework would pass over in silence."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from agent_framework import AgentContext, AgentMiddleware, AgentMiddlewareLayer, MiddlewareTypes

from acs_harness import ConfigError, Guard
from acs_harness.adapter import guard_or_default
from acs_harness_agent_framework import hooks, models, runs, sampling, tools

_installed = False
_installing = threading.Lock()


def acs_middleware(guard: Guard | None = None) -> list[MiddlewareTypes]:
    """Guards an agent: `Agent(client, middleware=acs_middleware())`. Its place in the list does not matter.

    The default is one `Guard()`, set up from the environment and shared by the process.
    """
    guard = guard_or_default(guard)
    hooks.check_hooks()
    _install()
    return [_ACSMiddleware(guard)]


class _ACSMiddleware(AgentMiddleware):
    """Marks an agent as guarded. The Run opens around the whole pipeline, with no middleware outside."""

    def __init__(self, guard: Guard) -> None:
        self.guard = guard

    async def process(self, context: AgentContext, call_next: Callable[[], Awaitable[None]]) -> None:
        if not runs.is_running(context):
            raise ConfigError(
                "acs_middleware() was called by other code than the agent's own pipeline. "
                "List it directly: Agent(client, middleware=[*acs_middleware(), ...])."
            )
        await call_next()

    def __call__(self, *_: object) -> NoReturn:
        # A client with no tool loop takes any callable for chat middleware, and ignores all else.
        raise _on_a_client()


def _on_a_client() -> ConfigError:
    return ConfigError(
        "acs_middleware() guards an agent, and a chat client would ignore it. Write "
        "Agent(client, middleware=acs_middleware()), or call the client inside guard.scope()."
    )


def _install_early() -> None:
    """An MCP connection keeps its callback, and a judge its client. Both can be made before the line is."""
    sampling.install()
    models.watch_judges()


def _install() -> None:
    global _installed
    with _installing:
        if not _installed:
            _install_early()
            for seam in (models, tools, runs):
                seam.install()
            hooks.RUN_PIPELINE.wrap(_guarding_the_pipeline)
            hooks.SORT_MIDDLEWARE.wrap(_finding_misplaced_lines)
            hooks.MAKE_AGENT.wrap(_refusing_agents_with_no_pipeline)
            _installed = True


def _guarding_the_pipeline(original: Callable[..., Awaitable[Any]]) -> Callable[..., Any]:
    async def execute(self: Any, context: AgentContext, final_handler: Callable[[AgentContext], Any]) -> Any:
        guards = {member.guard: None for member in hooks.members_of(self) if type(member) is _ACSMiddleware}
        if not guards:
            return await original(self, context, final_handler)
        invocation = runs.Invocation(list(guards), context)

        def run_agent(context: AgentContext) -> Any:
            invocation.mark_main_calls(context)
            return final_handler(context)

        return await invocation.result(partial(original, self, context, run_agent))

    return execute


def _finding_misplaced_lines(original: Callable[..., Any]) -> Callable[..., Any]:
    def categorize_middleware(*sources: Any, supported_categories: Any = None) -> Any:
        # The framework would skip the inner list of `middleware=[acs_middleware(), other]`.
        sources = tuple(list(_flattened(s)) if isinstance(s, list | tuple) else s for s in sources)
        if supported_categories is not None and "agent" not in supported_categories and _has_line(sources):
            raise _on_a_client()
        return original(*sources, supported_categories=supported_categories)

    return categorize_middleware


def _refusing_agents_with_no_pipeline(original: Callable[..., None]) -> Callable[..., Any]:
    def initialize(self: object, /, *args: Any, **kwargs: Any) -> None:
        if not isinstance(self, AgentMiddlewareLayer) and _has_line(kwargs.get("middleware")):
            raise ConfigError(
                f"{type(self).__name__} never runs its middleware, so acs_middleware() would guard nothing. "
                "Use Agent, add AgentMiddlewareLayer to the class's bases, or run it inside guard.scope()."
            )
        original(self, *args, **kwargs)

    return initialize


def _flattened(members: Iterable[Any]) -> Iterator[Any]:
    for member in members:
        if isinstance(member, list | tuple) and _has_line(member):
            yield from _flattened(member)
        else:
            yield member


def _has_line(middleware: object) -> bool:
    if isinstance(middleware, list | tuple):
        return any(map(_has_line, middleware))
    return isinstance(middleware, _ACSMiddleware)


# If a name has changed, `acs_middleware` says so.
with suppress(ConfigError):
    _install_early()
