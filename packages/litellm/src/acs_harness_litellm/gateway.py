"""Takes an application's link out of each request to the proxy, before LiteLLM can log or forward it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from acs_harness.adapter import LINK_HEADER, LINK_REFUSED, LINK_TAKEN, NEUTRAL_SENTENCE, Function, setting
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
    why="The proxy takes the link out of a request's headers, and says in its response what became of it",
)
async def _serve(original: Function, app: Any, /, scope: _Message, receive: Any, send: _Send) -> Any:
    if "headers" not in scope or _TAKEN in scope:
        return await original(app, scope, receive, send)
    name, headers = LINK_HEADER.encode(), list(scope["headers"])
    links = [value.decode("latin-1") for key, value in headers if key.lower() == name]
    request = LinkedRequest(",".join(links)) if links else None
    if request:
        scope["headers"] = [(key, value) for key, value in headers if key.lower() != name]
        scope[_TAKEN], send = True, _marking(send)
    # It is set for every request, since a server can start one in the context of the last.
    with setting(linked_request, request):
        try:
            return await original(app, scope, receive, send)
        finally:
            if request:
                request.is_being_served = False


def _marking(send: _Send) -> _Send:
    """A 403 waits for its body, which alone tells ours from a provider's or the proxy's own."""
    held: list[_Message] = []

    async def marking(message: _Message) -> None:
        if message["type"] != "http.response.start":
            if held:
                is_ours = NEUTRAL_SENTENCE.encode() in message.get("body", b"")
                await send(_marked(held.pop(), LINK_REFUSED if is_ours else LINK_TAKEN))
            await send(message)
        elif message["status"] == 403:
            held.append(message)
        else:
            await send(_marked(message, LINK_TAKEN))

    return marking


def _marked(start: _Message, outcome: str) -> _Message:
    return start | {"headers": [*start.get("headers", ()), (LINK_HEADER.encode(), outcome.encode())]}
