"""The ASGI application: /acs, /healthz, /readyz and /metrics."""

from __future__ import annotations

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from acs_harness.errors import ConfigError
from acs_harness.keys import MAKE_ONE
from acs_harness.limits import MAX_REQUEST_BYTES
from acs_harness_guardian import rpc
from acs_harness_guardian.engine.pipeline import Engine
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.logs.decision_log import DecisionLog
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.server.exchange import exchange, reject
from acs_harness_guardian.server.metrics import Metrics
from acs_harness_guardian.server.reload import FileWatcher, KeysWatcher, PolicyWatcher
from acs_harness_guardian.server.service import Service
from acs_harness_guardian.state import STATE_VARIABLE, StoreError, open_store

logger = logging.getLogger("acs_harness.guardian")

POLICY_VARIABLE = "ACS_HARNESS_POLICY"
# `serve` passes its other options to its workers here, as JSON.
OPTIONS_VARIABLE = "ACS_HARNESS_SERVE_OPTIONS"
SESSIONS_IN_MEMORY = 200_000
# A smaller request takes less time than handing it to a thread would.
_INLINE_BYTES = 256 * 1024
# An admin's request may read every account.
_ADMIN = b'"method":"x_harness/'
_TOO_LARGE = rpc.RpcError(rpc.INVALID_REQUEST, f"The request is over {MAX_REQUEST_BYTES:,} bytes")


def create_app(
    policy_file: str,
    keyring: Keyring,
    state: str | None = None,
    *,
    log_file: str | None = None,
    metrics: Metrics | None = None,
) -> Starlette:
    policy = load_policy(policy_file)
    engine = Engine(policy, open_store(state, f"--state or {STATE_VARIABLE}", sessions=SESSIONS_IN_MEMORY))
    service = Service(engine, open_log(log_file, keyring) if log_file else None, metrics)
    watchers: dict[str, FileWatcher] = {"policy": PolicyWatcher(policy_file, engine)}
    if keyring.keys_file:
        watchers["keys"] = KeysWatcher(keyring.keys_file, keyring)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        following = [asyncio.create_task(watcher.follow()) for watcher in watchers.values()]
        for warning in await run_in_threadpool(engine.store_warnings):
            logger.warning("%s", warning)
        try:
            yield
        finally:
            for task in following:
                task.cancel()
            engine.store.close()
            if service.log:
                service.log.close()

    async def healthz(request: Request) -> JSONResponse:
        return JSONResponse({"status": "ok"})

    def readyz(request: Request) -> JSONResponse:
        facts = {"policy": engine.policy.digest}
        facts |= {f"{name}_file": "bad" if watcher.is_stale else "ok" for name, watcher in watchers.items()}
        reason = "the decision log cannot be written" if service.log_is_failing else None
        try:
            engine.check_store()
        except StoreError as error:
            reason = str(error)
        if reason:
            return JSONResponse({"status": "unavailable", "reason": reason, **facts}, 503)
        return JSONResponse({"status": "ok", **facts})

    def expose_metrics(request: Request) -> Response:
        assert metrics is not None
        stale = {name: watcher.is_stale for name, watcher in watchers.items()}
        return Response(metrics.exposition(engine.policy, stale), media_type="text/plain; version=0.0.4")

    routes = [
        Route("/acs", _Endpoint(keyring, service), methods=["POST"]),
        Route("/healthz", healthz),
        Route("/readyz", readyz),
        *([Route("/metrics", expose_metrics)] if metrics else []),
    ]
    return Starlette(routes=routes, lifespan=lifespan)


def open_log(path: str, keyring: Keyring) -> DecisionLog:
    if keyring.own_secret is None:
        raise ConfigError(
            f"--log signs its lines with the server's own secret, and there is none. {MAKE_ONE}"
        )
    return DecisionLog(path, keyring.own_secret)


def app_from_env() -> Starlette:
    """What each worker process calls."""
    options = json.loads(os.environ.get(OPTIONS_VARIABLE, "{}"))
    return create_app(
        os.environ[POLICY_VARIABLE],
        Keyring.from_env(options.get("keys")),
        os.environ.get(STATE_VARIABLE),
        log_file=options.get("log"),
        metrics=Metrics(shared=options["workers"] > 1) if options.get("metrics") else None,
    )


class _Endpoint:
    """Plain ASGI, since it needs neither a request nor a response object."""

    def __init__(self, keyring: Keyring, service: Service) -> None:
        self._keyring = keyring
        self._service = service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = await _read_body(scope, receive)
        headers = [(b"content-type", b"application/json")]
        if body is None:
            status, reply = 413, reject(self._service, None, _TOO_LARGE)
            headers.append((b"connection", b"close"))
        elif self._service.engine.may_wait(len(body)) or len(body) > _INLINE_BYTES or _ADMIN in body:
            status, reply = await run_in_threadpool(exchange, body, self._keyring, self._service)
        else:
            status, reply = exchange(body, self._keyring, self._service)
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
