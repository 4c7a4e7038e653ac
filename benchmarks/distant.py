"""The real Guardian as it looks from far away. It runs in a process of its own, and counts its posts."""

from __future__ import annotations

import asyncio

from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.server.app import create_app
from benchmarks.workload import CARDS

ROUND_TRIP_SECONDS = 0.02


class Distant:
    def __init__(self) -> None:
        self._app = create_app(str(CARDS), Keyring.from_env(None))
        self._posts = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") == "/posts":
            return await JSONResponse(self._posts)(scope, receive, send)
        if scope.get("method") == "POST":
            self._posts += 1
            await asyncio.sleep(ROUND_TRIP_SECONDS)
        return await self._app(scope, receive, send)
