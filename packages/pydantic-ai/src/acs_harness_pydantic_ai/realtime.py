"""Refuses realtime sessions: their audio and text flow both ways, so no call can wait for a verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from pydantic_ai.realtime import RealtimeModel

from acs_harness import Guard
from acs_harness.adapter import agent_run, current_run, for_every_subclass, wrap_attribute
from acs_harness_pydantic_ai import hooks
from acs_harness_pydantic_ai.errors import PydanticAIDenied
from acs_harness_pydantic_ai.runs import FRAMEWORK, guards_of

_OPENERS = ("connect", "connect_webrtc", "create_client_secret", "answer_webrtc_offer")


def install() -> None:
    hooks.REALTIME.wrap(_refusing_guarded_agents)
    for_every_subclass(RealtimeModel, _refuse_in_a_run)


def is_realtime(model: object) -> bool:
    return isinstance(model, RealtimeModel)


def refuse_for(guards: Iterable[Guard]) -> None:
    runs = (agent_run(guard, framework=FRAMEWORK, denied=PydanticAIDenied) for guard in guards)
    if not all(run.harness.watching for run in runs):
        raise _refusal()


def _refusing_guarded_agents(resolve: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(agent: Any, *args: Any, **kwargs: Any) -> Any:
        refuse_for(guards_of(agent, kwargs.get("capabilities")))
        return resolve(agent, *args, **kwargs)

    return wrapper


def _refuse_in_a_run(kind: type) -> None:
    for name in _OPENERS:
        if name in vars(kind) and kind is not RealtimeModel:
            wrap_attribute(kind, name, _refusing)


def _refusing(open_session: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        run = current_run()
        if run is not None and not all(turn.harness.watching for turn in run.turns):
            raise _refusal()
        return open_session(*args, **kwargs)

    return wrapper


def _refusal() -> PydanticAIDenied:
    return PydanticAIDenied(
        method="steps/modelCallRequest",
        reasoning="A realtime session cannot be judged call by call. Use run or run_stream.",
        failure="observed_agent_error",
    )
