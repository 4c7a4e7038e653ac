"""The one line, and the mistakes in placing it that the framework would pass over in silence."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import Any, NoReturn

from agent_framework import AgentContext, AgentMiddleware, AgentMiddlewareLayer, MiddlewareTypes

from acs_harness import ConfigError, Guard
from acs_harness.adapter import Function, guard_or_default
from acs_harness_agent_framework import runs, tools  # noqa: F401
from acs_harness_agent_framework.patches import PATCHES

_PIPELINE = "agent_framework._middleware:AgentMiddlewarePipeline"
_MISPLACED = "The framework skips a misplaced line or a nested list without an error"
PATCHES.read_attributes(f"{_PIPELINE}._middleware", why="Finds the one line among an agent's middleware")


def acs_middleware(guard: Guard | None = None) -> list[MiddlewareTypes]:
    """Guards an agent: `Agent(client, middleware=acs_middleware())`. Its place in the list does not matter.

    The default is one `Guard()`, set up from the environment and shared by the process.
    """
    guard = guard_or_default(guard)
    PATCHES.install()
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


@PATCHES.wrap(
    f"{_PIPELINE}.execute(context, final_handler)",
    why="The Run. Middleware listed first, such as a judge loop, must be inside it",
)
async def _execute(execute: Function, pipeline: Any, context: AgentContext, final_handler: Function) -> Any:
    guards = {member.guard: None for member in pipeline._middleware if type(member) is _ACSMiddleware}
    if not guards:
        return await execute(pipeline, context, final_handler)
    invocation = runs.Invocation(list(guards), context)

    def run_agent(context: AgentContext) -> Any:
        invocation.mark_main_calls(context)
        return final_handler(context)

    return await invocation.result(partial(execute, pipeline, context, run_agent))


@PATCHES.wrap(
    "agent_framework._middleware:categorize_middleware(middleware_sources, supported_categories)",
    why=_MISPLACED,
)
def _categorize(categorize: Function, *sources: Any, supported_categories: Any = None) -> Any:
    # The framework would skip the inner list of `middleware=[acs_middleware(), other]`.
    sources = tuple(list(_flattened(s)) if isinstance(s, list | tuple) else s for s in sources)
    if supported_categories is not None and "agent" not in supported_categories and _has_line(sources):
        raise _on_a_client()
    return categorize(*sources, supported_categories=supported_categories)


@PATCHES.wrap("agent_framework:BaseAgent.__init__(middleware)", why=_MISPLACED)
def _make_agent(initialize: Function, agent: object, /, *args: Any, **kwargs: Any) -> None:
    if not isinstance(agent, AgentMiddlewareLayer) and _has_line(kwargs.get("middleware")):
        raise ConfigError(
            f"{type(agent).__name__} never runs its middleware, so acs_middleware() would guard nothing. "
            "Use Agent, add AgentMiddlewareLayer to the class's bases, or run it inside guard.scope()."
        )
    initialize(agent, *args, **kwargs)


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
