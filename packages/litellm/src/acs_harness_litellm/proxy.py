"""For the LiteLLM proxy: `callbacks: acs_harness_litellm.proxy.callback` under `litellm_settings`."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any

from litellm.integrations.custom_logger import CustomLogger
from litellm.types.proxy.auth.user_api_key_auth import UserAPIKeyAuth
from starlette.exceptions import HTTPException, WebSocketException
from starlette.status import WS_1008_POLICY_VIOLATION

from acs_harness import ConfigError, Denied, Guard
from acs_harness.adapter import NEUTRAL_SENTENCE, guard_or_default
from acs_harness_litellm.diverting import Arguments, Original
from acs_harness_litellm.gateway import linked_request
from acs_harness_litellm.installation import activate
from acs_harness_litellm.live_sessions import NO_REALTIME, leave_to_wire, refuse
from acs_harness_litellm.patches import PATCHES
from acs_harness_litellm.runs import Installation, guard_functions, metadata_in, session_in

__all__ = ["ACSCallback"]

# The task that serves a request, and the request's key and session.
_request: ContextVar[tuple[asyncio.Task[Any] | None, UserAPIKeyAuth, object] | None] = ContextVar(
    "acs_harness_litellm_request", default=None
)
_behind_rust_gateway = PATCHES.read(
    "litellm.proxy.rust_forward.mode:served_behind_rust_gateway(environ)",
    why="The proxy's callback refuses to start behind the Rust gateway",
)


class ACSCallback(CustomLogger):
    """Making one guards the process. It stays guarded whatever later happens to LiteLLM's callback lists."""

    def __init__(self, guard: Guard | None = None) -> None:
        super().__init__()
        if _behind_rust_gateway(os.environ):
            raise ConfigError(
                "acs-harness cannot guard a proxy behind LiteLLM's Rust gateway, which is another process."
                " Unset LITELLM_RUST_FIRST."
            )
        guard = guard_or_default(guard)
        activate(Installation(guard, _identify_from_key))
        # Guardrails and other plugins call models without LiteLLM too.
        guard.install()

    async def async_pre_call_hook(
        self, user_api_key_dict: UserAPIKeyAuth, cache: Any, data: dict[str, Any], call_type: Any
    ) -> None:
        _request.set((asyncio.current_task(), user_api_key_dict, session_in(data)))


def _identify_from_key(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A client writes the body and its metadata, but JSON cannot make a `UserAPIKeyAuth`."""
    task, key, session = _request.get() or (None, None, None)
    if task is None or task.done():
        # A server can start a connection's next request in the context of the last.
        key = session = None
    given = (arguments.get("user_api_key_dict"), metadata_in(arguments).get("user_api_key_auth"), key)
    key = next((found for found in given if isinstance(found, UserAPIKeyAuth)), None)
    if (linked := linked_request.get()) and (key is not None or linked.is_being_served):
        # The Guardian supplies the application's caller and session.
        return {"link": linked.link}
    if key is None:
        return {}
    role = getattr(key.user_role, "value", key.user_role)
    end_user = key.end_user_id or arguments.get("user")
    return {
        "session": session_in(arguments) or session,
        "user": key.user_id,
        "tenant": key.team_id,
        "roles": [role] if role else None,
        "context": {"end_user": end_user} if isinstance(end_user, str) else None,
    }


async def _pass_through(original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    try:
        return await leave_to_wire(original, args, kwargs)
    except Denied:
        raise HTTPException(403, NEUTRAL_SENTENCE) from None


async def _refuse_websocket(original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    try:
        return await refuse(NO_REALTIME, original, args, kwargs)
    except Denied:
        raise WebSocketException(WS_1008_POLICY_VIOLATION, NEUTRAL_SENTENCE) from None


_ROUTES = "proxy.pass_through_endpoints.pass_through_endpoints"
guard_functions(
    [f"{_ROUTES}:pass_through_request(user_api_key_dict)"],
    _pass_through,
    why="The proxy's pass-through routes get a turn and the key's caller",
)
guard_functions(
    [f"{_ROUTES}:websocket_passthrough_request(user_api_key_dict)"],
    _refuse_websocket,
    why=NO_REALTIME,
    action="refuses",
)


@cache
def _default_callback() -> ACSCallback:
    return ACSCallback()


def __getattr__(name: str) -> ACSCallback:
    """`callback` is made when it is asked for, so that importing `ACSCallback` needs no settings."""
    if name == "callback":
        return _default_callback()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
