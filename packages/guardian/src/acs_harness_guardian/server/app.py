"""The ASGI application: /acs, /healthz and /readyz."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from acs_harness.limits import MAX_REQUEST_BYTES
from acs_harness_guardian import rpc
from acs_harness_guardian.engine.pipeline import Engine
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.server.exchange import exchange, unsigned_error
from acs_harness_guardian.server.reload import PolicyWatcher
from acs_harness_guardian.state import STATE_VARIABLE, StoreError, open_store

logger = logging.getLogger("acs_harness.guardian")

POLICY_VARIABLE = "ACS_HARNESS_POLICY"
SESSIONS_IN_MEMORY = 200_000
# A smaller request takes less time than handing it to a thread would.
_INLINE_BYTES = 256 * 1024
_TOO_LARGE = rpc.RpcError(rpc.INVALID_REQUEST, f"The request is over {MAX_REQUEST_BYTES:,} bytes")


def create_app(policy_file: str, keyring: Keyring, state: str | None = None) -> Starlette:
    policy = load_policy(policy_file)
    engine = Engine(policy, open_store(state, f"--state or {STATE_VARIABLE}", sessions=SESSIONS_IN_MEMORY))
    watcher = PolicyWatcher(policy_file, engine)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        following = asyncio.create_task(watcher.follow())
        for warning in await run_in_threadpool(engine.store_warnings):
            logger.warning("%s", warning)
        try:
            yield
        finally:
            following.cancel()
            engine.store.close()

    async def healthz(request: Request) -> JSONResponse:
        return JSONResponse({"status": "ok"})

    def readyz(request: Request) -> JSONResponse:
        facts = {"policy": engine.policy.digest, "policy_file": "bad" if watcher.is_stale else "ok"}
        try:
            engine.check_store()
        except StoreError as error:
            return JSONResponse({"status": "unavailable", "reason": str(error), **facts}, 503)
        return JSONResponse({"status": "ok", **facts})

    routes = [
        Route("/acs", _Endpoint(keyring, engine), methods=["POST"]),
        Route("/healthz", healthz),
        Route("/readyz", readyz),
    ]
    return Starlette(routes=routes, lifespan=lifespan)


def app_from_env() -> Starlette:
    """What each worker process calls."""
    return create_app(os.environ[POLICY_VARIABLE], Keyring.from_env(), os.environ.get(STATE_VARIABLE))


class _Endpoint:
    """Plain ASGI, since it needs neither a request nor a response object."""

    def __init__(self, keyring: Keyring, engine: Engine) -> None:
        self._keyring = keyring
        self._engine = engine

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await _read_body(scope, receive)
        headers = [(b"content-type", b"application/json")]
        if body is None:
            status, reply = 413, unsigned_error(None, _TOO_LARGE)
            headers.append((b"connection", b"close"))
        elif self._engine.may_wait(len(body)) or len(body) > _INLINE_BYTES:
            status, reply = await run_in_threadpool(exchange, body, self._keyring, self._engine)
        else:
            status, reply = exchange(body, self._keyring, self._engine)
        headers.append((b"content-length", b"%d" % len(reply)))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": reply})


async def _read_body(scope: Scope, receive: Receive) -> bytes | None:
    """None if it is too large. Empty if the client has gone."""
    for name, value in scope["headers"]:
        if name == b"content-length" and int(value) > MAX_REQUEST_BYTES:
            return None
    chunks = []
    size = 0
    while True:
        message = await receive()
        if message["type"] != "http.request":
            return b""
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > MAX_REQUEST_BYTES:
            return None
        if not message.get("more_body"):
            return b"".join(chunks)
