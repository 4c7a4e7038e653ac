"""Which guarded run of an agent the current code belongs to."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from agents import RunState

from acs_harness import Guard
from acs_harness.adapter import Run, agent_run, current_run, guard_around, setting
from acs_harness_openai_agents.errors import OpenAIAgentsDenied

_FRAMEWORK = "openai-agents"
_SESSION_NAME = "_acs_harness_session_name"


@dataclass(repr=False)
class Invocation:
    guard: Guard
    run: Run
    # The SDK's runner has yet to be entered for it. Any run that starts after that is a nested one.
    awaits_runner: bool
    # The ids of the tool calls at which the run was paused, if it is a resumed one.
    resumed_calls: Collection[str | None]


# The SDK's own tasks inherit this, and keep it even if they outlive the Run.
_CURRENT: ContextVar[Invocation | None] = ContextVar("acs_harness_openai_agents", default=None)


def current_invocation() -> Invocation | None:
    return _CURRENT.get()


def invoked(invocation: Invocation | None) -> AbstractContextManager[None]:
    return setting(_CURRENT, invocation)


def inherited_guard() -> Guard | None:
    """The Guard of the `ACSRunner` run that started this code. An approver or callback has none."""
    if guard := guard_around(_FRAMEWORK, ended_too=True):
        return guard
    innermost, invocation = current_run(), _CURRENT.get()
    # Work that has outlived its run, as a sandbox's memory phases do.
    return invocation.guard if invocation and innermost and not innermost.is_process_wide else None


def new_invocation(
    guard: Guard, agent: Any, input: Any, options: dict[str, Any], *, awaits_runner: bool
) -> Invocation:
    config = options.get("run_config")
    model = _configured(config, "model") or getattr(agent, "model", None)
    run = agent_run(
        guard,
        framework=_FRAMEWORK,
        denied=OpenAIAgentsDenied,
        agent=getattr(agent, "name", None),
        session=_name_of_session(options.get("session"))
        or options.get("conversation_id")
        or (input._conversation_id if isinstance(input, RunState) else None)
        or _configured(config, "group_id"),
        model=model if isinstance(model, str) else name_of_model(model),
    )
    paused_at = input.get_interruptions() if isinstance(input, RunState) else ()
    return Invocation(guard, run, awaits_runner, {item.call_id for item in paused_at})


def name_of_model(model: object) -> str | None:
    names = (getattr(model, attribute, None) for attribute in ("model", "model_name", "name"))
    return next((name for name in names if isinstance(name, str)), None)


def _configured(config: Any, name: str) -> Any:
    return config.get(name) if isinstance(config, dict) else getattr(config, name, None)


def _name_of_session(session: Any) -> Any:
    if name := getattr(session, _SESSION_NAME, None):
        return name
    try:
        return getattr(session, "session_id", None)
    except ValueError:
        # A conversation at OpenAI gets its id during its first run, whose steps the later runs must share.
        setattr(session, _SESSION_NAME, str(uuid4()))
        return getattr(session, _SESSION_NAME)
