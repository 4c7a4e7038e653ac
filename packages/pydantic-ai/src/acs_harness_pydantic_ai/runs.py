"""Opens the Run before an agent prepares itself, and ends it after the agent's last hook.

`wrap_run` brackets too little: model selectors and `for_run` come before it, another capability can stand
outside it, and what it sets reaches the caller's own code in the body of `run_stream`.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any

from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import AbstractCapability, WrapperCapability

from acs_harness import ConfigError, Guard
from acs_harness.adapter import Function, agent_run, run_async, setting
from acs_harness_pydantic_ai.entries import entered_under
from acs_harness_pydantic_ai.errors import PydanticAIDenied
from acs_harness_pydantic_ai.invocation import FRAMEWORK, Guarded, guarded_context, guarded_graph
from acs_harness_pydantic_ai.patches import PATCHES
from acs_harness_pydantic_ai.responses import is_pause, judge_result
from acs_harness_pydantic_ai.user_messages import judge_new_message

_WHY = "`wrap_run` begins too late, can be wrapped by another capability, and leaks into the caller's block"
_resolve_user = PATCHES.read("pydantic_ai._run_user:resolve_user_id(user_id)", why="Names the caller")
_resolve_conversation = PATCHES.read(
    "pydantic_ai._agent_graph:resolve_conversation_id(explicit, message_history, default)",
    why="Names the session",
)
# The run that is being prepared, which its RunContext does not lead to yet.
_PREPARING: ContextVar[Guarded | None] = ContextVar("acs_harness_pydantic_ai_preparing", default=None)


class Guarding(AbstractCapability[Any]):
    guard: Guard


def require_begun(guard: Guard, ctx: RunContext[Any]) -> None:
    guarded = guarded_context(ctx) or _PREPARING.get()
    if guarded is None or guard not in guarded.guards:
        raise ConfigError(
            "ACSCapability joined a run that had already begun, so earlier model calls would go unjudged. "
            "List it in the capabilities of the Agent or of the run; do not return it from a function."
        )


def guards_of(agent: Agent[Any, Any], extra: Iterable[object] | None) -> list[Guard]:
    # `agent.override` can put another Guard in the place of the agent's own, but cannot take it away.
    own = _guards_in([agent._effective_root_capability()]) or _guards_in([agent.root_capability])
    return [*own, *_guards_in(extra or ())]


def _guards_in(capabilities: Iterable[object]) -> list[Guard]:
    found: list[AbstractCapability[Any]] = []
    for capability in capabilities:
        if isinstance(capability, AbstractCapability):
            capability.apply(found.append)
    guards = []
    for capability in found:
        # `apply` does not look inside a wrapper around one capability.
        while isinstance(capability, WrapperCapability):
            capability = capability.wrapped
        if isinstance(capability, Guarding):
            guards.append(capability.guard)
    return guards


@PATCHES.wrap(
    "pydantic_ai.agent:Agent._prepare_run"
    "(user_prompt, message_history, conversation_id, conversation_unsaved, user_id, model, capabilities)",
    why=_WHY,
)
async def _prepare(prepare: Function, agent: Agent[Any, Any], user_prompt: Any = None, **options: Any) -> Any:
    guarded = Guarded()
    try:
        if guards := guards_of(agent, options.get("capabilities")):
            user_prompt = await _begin(guarded, guards, agent, user_prompt, options)
        with guarded.active(), setting(_PREPARING, guarded):
            prepared = await prepare(agent, user_prompt, **options)
    except BaseException as error:
        await run_async(guarded.finish(error))
        raise
    if guarded.runs:
        guarded.belongs_to(prepared.graph_deps)
    return prepared


async def _begin(
    guarded: Guarded, guards: list[Guard], agent: Agent[Any, Any], prompt: Any, options: dict[str, Any]
) -> Any:
    """Returns the prompt as it may be used, and changes `options` to match."""
    session = _conversation_id(agent, options)
    if session is not None:
        options["conversation_id"] = session
    model = options.get("model") or agent.model
    identity: dict[str, Any] = {
        "agent": agent.name,
        "model": model.split(":", 1)[-1] if isinstance(model, str) else getattr(model, "model_name", None),
        "session": session,
        "user": _resolve_user(options.get("user_id")),
    }
    for guard in dict.fromkeys(guards):
        purpose = guarded.run.main_purpose if guarded.runs else None
        with guarded.active():
            run = agent_run(guard, framework=FRAMEWORK, denied=PydanticAIDenied, purpose=purpose, **identity)
            guarded.guards.append(guard)
            guarded.runs.append(run)
            await run_async(run.start())
    for name in ("message_history", "conversation_unsaved"):
        if options.get(name):
            options[name] = list(options[name])
    history, unsaved = options.get("message_history"), options.get("conversation_unsaved")
    return await judge_new_message(guarded.run, prompt, history or [], unsaved or [])


def _conversation_id(agent: Agent[Any, Any], options: dict[str, Any]) -> str | None:
    """Settled now, so that a first run is in the session that runs on its history will name."""
    explicit, history = options.get("conversation_id"), options.get("message_history")
    if given := _resolve_conversation(explicit, history, default=""):
        return str(given)
    capabilities = (agent._effective_root_capability(), *(options.get("capabilities") or ()))
    for capability in capabilities:
        # A durable engine derives it from the run's id, which is not known yet.
        if isinstance(capability, AbstractCapability) and capability.get_default_conversation_id(""):
            return None
    return str(_resolve_conversation(explicit, history))


@PATCHES.wrap("pydantic_ai.agent:_PreparedAgentRun.open", why=_WHY)
def _open(open_run: Function, prepared: Any) -> Any:
    guarded = guarded_graph(prepared.graph_deps)
    return open_run(prepared) if guarded is None else _opened(guarded, open_run(prepared))


@asynccontextmanager
async def _opened(guarded: Guarded, manager: Any) -> AsyncIterator[Any]:
    try:
        async with entered_under(guarded, manager) as agent_run:
            # A `wrap_run` hook has answered for the run, and `run_stream` is about to hand that on.
            if agent_run.result is not None:
                agent_run._result_override = await judge_result(guarded, agent_run.result)
            yield agent_run
        result = agent_run.result
        if result is not None:
            agent_run._result_override = await judge_result(guarded, result)
    except BaseException as error:
        await run_async(guarded.finish(error))
        raise
    await run_async(guarded.finish(paused=result is not None and is_pause(result.output)))
