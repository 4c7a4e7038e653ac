"""Refuses realtime sessions: their audio and text flow both ways, so no call can wait for a verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from pydantic_ai.realtime import RealtimeModel

from acs_harness import Guard
from acs_harness.adapter import agent_run, current_run, for_every_subclass, run_sync, wrap_attribute
from acs_harness_pydantic_ai import hooks
from acs_harness_pydantic_ai.errors import PydanticAIDenied
from acs_harness_pydantic_ai.invocation import FRAMEWORK
from acs_harness_pydantic_ai.runs import guards_of

_REASONING = "A realtime session cannot be judged call by call. Use run or run_stream."
_OPENERS = ("connect", "connect_webrtc", "create_client_secret", "answer_webrtc_offer")


def install() -> None:
    hooks.REALTIME.wrap(_refusing_guarded_agents)
    for_every_subclass(RealtimeModel, _refuse_in_a_run)


def is_realtime(model: object) -> bool:
    return isinstance(model, RealtimeModel)


def refuse_for(guards: Iterable[Guard]) -> None:
    for guard in guards:
        # No step is sent, so the turn never opens. The Run only gives the refusal its audit record.
        run = agent_run(guard, framework=FRAMEWORK, denied=PydanticAIDenied)
        run.attach()
        try:
            run.refuse_unjudgeable(_REASONING)
        finally:
            run_sync(run.finish())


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
        if (run := current_run()) is not None:
            run.refuse_unjudgeable(_REASONING)
        return open_session(*args, **kwargs)

    return wrapper
