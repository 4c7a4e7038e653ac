"""Takes an application's link out of each request to the proxy, before LiteLLM can log or forward it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from acs_harness.adapter import LINK_HEADER, NEUTRAL_SENTENCE, REFUSED_HEADER, Function, setting
from acs_harness_litellm.patches import PATCHES

_Message = dict[str, Any]
_Send = Callable[[_Message], Awaitable[None]]
# An application that is mounted in the proxy gets a scope that has lost the header.
_TAKEN = "acs_harness.link_taken"


@dataclass
class LinkedRequest:
    link: str
    is_being_served: bool = True


linked_request: ContextVar[LinkedRequest | None] = ContextVar("acs_harness_litellm_link", default=None)


@PATCHES.wrap(
    "starlette.applications:Starlette.__call__(scope, receive, send)",
    why="The proxy takes the link out of a request's headers, and marks a 403 that is its own refusal",
)
async def _serve(original: Function, app: Any, /, scope: _Message, receive: Any, send: _Send) -> Any:
    if "headers" not in scope or _TAKEN in scope:
        return await original(app, scope, receive, send)
    name, headers = LINK_HEADER.encode(), list(scope["headers"])
    links = [value.decode("latin-1") for key, value in headers if key.lower() == name]
    request = LinkedRequest(",".join(links)) if links else None
    if request:
        scope["headers"] = [(key, value) for key, value in headers if key.lower() != name]
        scope[_TAKEN], send = True, _marking_refusals(send)
    # It is set for every request, since a server can start one in the context of the last.
    with setting(linked_request, request):
        try:
            return await original(app, scope, receive, send)
        finally:
            if request:
                request.is_being_served = False


def _marking_refusals(send: _Send) -> _Send:
    """Only the body tells our 403 from that of a provider, or of the proxy's own access rules."""
    held: list[_Message] = []

    async def marking(message: _Message) -> None:
        if message["type"] == "http.response.start" and message["status"] == 403:
            held.append(message)
            return
        if held:
            start = held.pop()
            if NEUTRAL_SENTENCE.encode() in message.get("body", b""):
                start = start | {"headers": [*start.get("headers", ()), (REFUSED_HEADER.encode(), b"1")]}
            await send(start)
        await send(message)

    return marking
