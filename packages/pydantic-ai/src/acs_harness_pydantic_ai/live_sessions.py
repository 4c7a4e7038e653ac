"""Refuses realtime sessions: their audio and text flow both ways, so no call can wait for a verdict."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from pydantic_ai.realtime import RealtimeModel

from acs_harness import Guard
from acs_harness.adapter import Function, agent_run, run_sync
from acs_harness_pydantic_ai.errors import PydanticAIDenied
from acs_harness_pydantic_ai.invocation import FRAMEWORK
from acs_harness_pydantic_ai.patches import PATCHES
from acs_harness_pydantic_ai.runs import guards_of

_REASONING = "A realtime session cannot be judged call by call. Use run or run_stream."

PATCHES.refuse(
    "pydantic_ai.realtime:RealtimeModel.{connect,connect_webrtc,create_client_secret,answer_webrtc_offer}",
    _REASONING,
    position="first",
)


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


@PATCHES.wrap("pydantic_ai.agent:Agent._resolve_realtime_session", why="Refuses a guarded agent's session")
def _refuse_guarded_agent(resolve: Function, agent: Any, /, *args: Any, **kwargs: Any) -> Any:
    refuse_for(guards_of(agent, kwargs.get("capabilities")))
    return resolve(agent, *args, **kwargs)
