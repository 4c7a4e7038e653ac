"""The session and the caller, from what LangGraph knows of an invocation."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.runtime import get_runtime


def caller_of(own: RunnableConfig | None, given: RunnableConfig | None, context: object) -> dict[str, Any]:
    """Arguments for `agent_run`. The rest of the context stays in the process, since it often holds keys."""
    configurable: dict[str, Any] = {}
    for config in (ensure_config(), own, given):
        configurable.update((config or {}).get("configurable") or {})
    session = configurable.get("thread_id")
    # On a LangGraph server the client writes the context, so it must not add to an authenticated user.
    if (user := configurable.get("langgraph_auth_user")) is not None:
        return {
            "session": session,
            "user": _field(user, "identity"),
            "roles": _field(user, "roles") or _field(user, "permissions") or None,
            "tenant": _field(user, "tenant_id"),
        }
    if context is None:
        with suppress(RuntimeError):  # outside any graph
            context = getattr(get_runtime(), "context", None)

    def find(name: str) -> Any:
        value = _field(context, name)
        return configurable.get(name) if value is None else value

    roles = find("roles")
    return {
        "session": session,
        "user": find("user_id"),
        "roles": roles if isinstance(roles, str | list | tuple | set | frozenset) else None,
        "tenant": find("tenant_id"),
    }


def _field(owner: object, name: str) -> Any:
    try:
        return owner.get(name) if isinstance(owner, Mapping) else getattr(owner, name, None)
    except KeyError:  # the server's user proxies a dict
        return None
