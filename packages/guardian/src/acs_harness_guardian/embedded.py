"""The Guardian that runs inside the guarded process."""

from __future__ import annotations

import os
from collections.abc import Collection
from typing import Any

from acs_harness.limits import MAX_NAMED_SESSIONS
from acs_harness_guardian.admin.operations import OPERATIONS
from acs_harness_guardian.admin.request import AdminRequest
from acs_harness_guardian.engine.pipeline import Engine
from acs_harness_guardian.keys.rights import Rights
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.rpc import INTERNAL_ERROR, Json, Request, RpcError, error_reply
from acs_harness_guardian.state import STATE_VARIABLE, StoreError, open_store


class EmbeddedGuardian:
    """Answers unsigned envelopes. Nothing can replay them, so it keeps no request ids and no hash chain."""

    def __init__(self, policy_file: str | os.PathLike[str], routes: Collection[str] = frozenset()) -> None:
        policy = load_policy(policy_file, routes=routes)
        self._store = open_store(os.environ.get(STATE_VARIABLE), STATE_VARIABLE, sessions=MAX_NAMED_SESSIONS)
        self._engine = Engine(policy, self._store)
        self.needs_content = any(rule.needs_content for rule in policy.rules)
        self.blocking = self._store.durable

    def may_wait(self, size: int, method: str) -> bool:
        """Whether a request of this many bytes is to be kept off an event loop."""
        return self._engine.may_wait(size, method)

    def handle(self, envelope: dict[str, Any]) -> dict[str, Any]:
        try:
            request = Request(envelope)
            if request.method in OPERATIONS:
                return {"jsonrpc": "2.0", "id": request.id, "result": self._administer(request)}
        except RpcError as error:
            return error_reply(envelope, error)
        return self._engine.answer(request)

    def close(self) -> None:
        self._store.close()

    def _administer(self, request: Request) -> Json:
        """Whoever can open the state is its admin. The Guard keeps the record, in its audit file."""
        asked = AdminRequest(
            request.payload, Rights(admin=True), self._engine.policy, self._store, lambda _: None
        )
        try:
            return OPERATIONS[request.method](asked)
        except StoreError as error:
            code, reason = INTERNAL_ERROR, f"The Guardian's state cannot be used: {error}"
        except RpcError as error:
            code, reason = error.code, str(error)
        raise RpcError(code, reason, reason=f"{reason.rstrip('.')}.")
