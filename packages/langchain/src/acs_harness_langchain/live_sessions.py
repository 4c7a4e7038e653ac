"""Refuses live sessions of Nova Sonic, in whose two-way stream no call can be held for a verdict."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acs_harness.adapter import current_run
from acs_harness_langchain.hooks import NOVA_SONIC_SESSION
from acs_harness_langchain.model_calls import PLACE


def refuse_nova_sonic_sessions() -> None:
    NOVA_SONIC_SESSION.wrap(_refusing_sessions)


def _refusing_sessions(create_session: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(model: Any, **options: Any) -> Any:
        # `invoke` and `stream` open a session for one call, which has had its verdict.
        if (run := current_run()) is not None and PLACE.get().sending is not model:
            run.refuse_unjudgeable("A live session cannot be judged call by call. Use invoke or stream.")
        return create_session(model, **options)

    return wrapper
