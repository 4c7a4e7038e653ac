"""Finds the model requests in an HTTP library's traffic."""

from __future__ import annotations

import re
from functools import lru_cache, partial

from acs_harness.calls.model_call import UnreadableRequest
from acs_harness.calls.providers import is_under_route, model_paths_at
from acs_harness.errors import Unreadable
from acs_harness.formats.model import ModelRequest
from acs_harness.formats.openai.paths import REALTIME_REFUSAL
from acs_harness.formats.recognition import is_model_path, is_upload, recognise
from acs_harness.limits import MAX_REQUEST_BYTES, MIB
from acs_harness.routes import NAMED_SERVERS, Server, server_of
from acs_harness.runs.current import current_frame
from acs_harness.runs.run import Frame
from acs_harness.runtime.context import FRAME
from acs_harness.wire.compression import Decoder
from acs_harness.wire.exchange import Exchange

# The only methods that a model call has.
METHODS = ("POST", "GET")
_SOCKETS = ("/v1/responses", "/v1/interactions/live")
_NOT_JSON = ("multipart/", "image/", "audio/", "video/")


def must_load_body(exchange: Exchange) -> bool:
    """Other streamed uploads are left to stream: they may be huge, or may wait for the response."""
    if exchange.method != "POST":
        return False
    length = exchange.header("content-length")
    is_json = exchange.header("content-type").startswith("application/json")
    if is_json and length.isdecimal() and int(length) <= MAX_REQUEST_BYTES:
        return True
    path = exchange.target.partition("?")[0]
    return _on_model_path(exchange) or (_at_model_host(exchange, path) and not is_upload(path))


def model_request_in(exchange: Exchange) -> ModelRequest | None:
    """A new codec each time, or an `UnreadableRequest`, or None for other traffic."""
    path, _, query = exchange.target.partition("?")
    frame = FRAME.get()
    posts = exchange.method == "POST"
    try:
        if not posts and path.endswith(_SOCKETS) and exchange.header("upgrade"):
            raise Unreadable(REALTIME_REFUSAL)
        return recognise(
            exchange.method,
            path,
            query,
            exchange.header("content-type") if posts else "",
            partial(_plain_body, exchange),
            in_model_seam=isinstance(frame, Frame) and frame.seam is not None,
            at_model_host=posts and _at_model_host(exchange, path),
            header=exchange.header,
        )
    except Exception as error:
        return UnreadableRequest(error)


def _at_model_host(exchange: Exchange, path: str) -> bool:
    """At a provider's host, or under the URL of a route or a gateway."""
    server, model_paths = _host_of(exchange.origin)
    if model_paths is not None and model_paths.match(path):
        return True
    if server not in NAMED_SERVERS or (frame := current_frame()) is None:
        return False
    return any(
        any(is_under_route(route, server, path) for route in settings.routes.values())
        or any(gateway.serves(server, path) for gateway in settings.gateways)
        for settings in (turn.harness.settings for turn in frame.run.turns)
    )


@lru_cache(maxsize=1024)
def _host_of(origin: str) -> tuple[Server | None, re.Pattern[str] | None]:
    server = server_of(origin)
    return server, model_paths_at(server.address) if server else None


def _on_model_path(exchange: Exchange) -> bool:
    return is_model_path(exchange.method, exchange.target.partition("?")[0])


def _plain_body(exchange: Exchange) -> bytes | None:
    body = exchange.body
    # Only its head may have been read, so its shape cannot tell what it is.
    too_long = body is not None and len(body) > MAX_REQUEST_BYTES
    if too_long and _on_model_path(exchange) and not exchange.header("content-type").startswith(_NOT_JSON):
        raise Unreadable(f"the request body is larger than {MAX_REQUEST_BYTES // MIB} MiB")
    if not body or not (encoding := exchange.header("content-encoding")):
        return body
    try:
        return Decoder(encoding, MAX_REQUEST_BYTES, "the request body").feed(body)
    except Unreadable:
        # Telemetry and bulk uploads are compressed too, and are none of our business.
        if _on_model_path(exchange):
            raise
        return None
