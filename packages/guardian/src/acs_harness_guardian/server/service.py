"""What the server does with a verified request: it decides or administers, then logs and counts."""

from __future__ import annotations

import logging
import math
import time
from contextlib import suppress

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.admin.operations import OPERATIONS
from acs_harness_guardian.admin.request import AdminRequest
from acs_harness_guardian.display import printable
from acs_harness_guardian.engine import addresses, chain
from acs_harness_guardian.engine.pipeline import Engine, Judgement, denial
from acs_harness_guardian.engine.sessions import SESSION_CLOSED
from acs_harness_guardian.logs.decision_log import DecisionLog
from acs_harness_guardian.rpc import Json, Request, RpcError
from acs_harness_guardian.server.lines import caller_of, line_of_error, line_of_verdict
from acs_harness_guardian.server.metrics import Metrics
from acs_harness_guardian.state import StoreError
from acs_harness_guardian.state.effects import Conflict

logger = logging.getLogger("acs_harness.guardian")

LOG_UNWRITABLE = "log_unwritable"
_UNWRITABLE = "The Guardian's decision log cannot be written, so it lets nothing go ahead."
# A server that is taken out of service gets no step that could show the log to be mended.
_UNREADY_SECONDS = 10


class Service:
    def __init__(self, engine: Engine, log: DecisionLog | None, metrics: Metrics | None) -> None:
        self.engine, self.log, self.metrics = engine, log, metrics
        self._log_failed_at = -math.inf

    @property
    def log_is_failing(self) -> bool:
        return time.monotonic() - self._log_failed_at < _UNREADY_SECONDS

    def answer(self, request: Request, request_hash: str) -> Json:
        """The result. Raises `RpcError`."""
        if request.method in OPERATIONS:
            return self._administer(request)
        started = time.perf_counter()
        try:
            judgement = self.engine.judge(request, request_hash)
        except RpcError as error:
            self._record_error(request, error)
            raise
        seconds = time.perf_counter() - started
        if request.method == methods.HELLO:
            return judgement.result
        if self.log:
            line = line_of_verdict(request, judgement) | {"elapsed_ms": round(seconds * 1000, 3)}
            if not self._write(line):
                self.engine.withdraw(judgement)
                judgement = Judgement(denial(request, _UNWRITABLE, LOG_UNWRITABLE))
        if self.metrics:
            self.metrics.count_verdict(request, judgement, seconds)
        return judgement.result

    def _record_error(self, request: Request, error: RpcError) -> None:
        if error.data.get("reason") == SESSION_CLOSED:
            # This only leads a harness to the next session of its name.
            return
        if self.metrics:
            self.metrics.count_error(request, error)
        if request.rights.enforce and error.code == rpc.SESSION_REFUSED:
            logger.warning(
                "Refused a session of `%s`. %s", printable(request.agent[:256]), error.data["reason"]
            )
        if not self._write(line_of_error(request, error)) and error.code == rpc.INTERNAL_ERROR:
            # A harness may be set to proceed on an internal error.
            raise RpcError(rpc.SESSION_REFUSED, _UNWRITABLE, reason=_UNWRITABLE)

    def _administer(self, request: Request) -> Json:
        policy, store, rights = self.engine.policy, self.engine.store, request.rights

        def record(fields: Json) -> None:
            if not self._write(caller_of(request) | {"policy": policy.digest} | fields):
                raise RpcError(
                    rpc.INTERNAL_ERROR, "The decision log cannot be written, so nothing was changed"
                )
            logger.info("%s by the key `%s`. %s", fields["event"], rights.key_id, fields.get("reasoning", ""))

        try:
            if not rights.admin:
                fix = "Use one that has `admin: true` in the file of `serve --keys`"
                refusal = RpcError(rpc.SESSION_REFUSED, f"The key `{rights.key_id}` is no admin. {fix}")
                self._write(line_of_error(request, refusal, "admin_refused"))
                raise refusal
            self._take_once(request)
            return OPERATIONS[request.method](AdminRequest(request.payload, rights, policy, store, record))
        except StoreError as error:
            failure = RpcError(rpc.INTERNAL_ERROR, f"The Guardian's state cannot be used: {error}")
        except RpcError as error:
            failure = error
        # A harness shows only the reason.
        raise RpcError(failure.code, str(failure), reason=f"{str(failure).rstrip('.')}.")

    def _take_once(self, request: Request) -> None:
        with suppress(Conflict):
            self.engine.store.commit(chain.take_marks(addresses.replay_marks(request)))
            return
        raise RpcError(rpc.REPLAY_DETECTED, "This request_id or nonce was used before")

    def _write(self, line: Json) -> bool:
        if self.log is None:
            return True
        try:
            self.log.append(line)
        except OSError as error:
            if self.metrics:
                self.metrics.log_errors.inc()
            if not self.log_is_failing:
                logger.error("%s cannot be written, so steps are refused: %s.", self.log.path, error.strerror)
                self._log_failed_at = time.monotonic()
            return False
        self._log_failed_at = -math.inf
        return True
