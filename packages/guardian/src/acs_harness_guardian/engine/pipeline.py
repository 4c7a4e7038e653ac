"""Answers one request in one transaction. The embedded Guardian and the server both run this."""

from __future__ import annotations

import logging
import time
import traceback
from datetime import UTC, datetime

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.engine import chain, hooks, sessions
from acs_harness_guardian.policy.model import CLOSING_METHODS, Policy
from acs_harness_guardian.prices.pricing import load_bundled_prices
from acs_harness_guardian.rpc import Json, Request, RpcError
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.state import Kind, Records, Store, StoreError

logger = logging.getLogger("acs_harness.guardian")

_SECONDS_BETWEEN_STORE_WARNINGS = 10


class Engine:
    def __init__(self, policy: Policy, store: Store) -> None:
        self.store = store
        self._warned_of_reset = False
        self._next_store_warning = 0.0
        self.use(policy)

    def use(self, policy: Policy) -> None:
        budgets = {rule.id: rule.budget for rule in policy.rules if rule.budget}
        if any(budget.unit == "usd" for budget in budgets.values()):
            load_bundled_prices()
        periodic = [rule_id for rule_id, budget in budgets.items() if budget.every]
        if periodic and not self.store.durable and not self._warned_of_reset:
            self._warned_of_reset = True
            logger.warning(
                "A restart resets the budgets of %s, which are kept in memory. "
                "Set ACS_HARNESS_STATE or --state to a SQLite file or a Redis URL.",
                ", ".join(periodic),
            )
        self.policy = policy

    def answer(self, request: Request, request_hash: str | None = None) -> Json:
        """With a `request_hash`, the request is checked for replay and joins its session's chain."""
        try:
            result = self._result(request, request_hash)
        except RpcError as error:
            return rpc.error_reply({"id": request.id}, error)
        return {"jsonrpc": "2.0", "id": request.id, "result": result}

    def _result(self, request: Request, request_hash: str | None) -> Json:
        policy = self.policy
        if request.method == methods.PING:
            return _pong(request)
        if request.method != methods.HELLO and request.method not in policy.rules_at:
            raise RpcError(rpc.METHOD_NOT_FOUND, "This Guardian does not evaluate that method")
        try:
            return self.store.transact(lambda records: _transaction(request, request_hash, policy, records))
        except StoreError as error:
            if time.monotonic() >= self._next_store_warning:
                self._next_store_warning = time.monotonic() + _SECONDS_BETWEEN_STORE_WARNINGS
                logger.error("The Guardian's state cannot be used: %s.", error)
            raise RpcError(rpc.INTERNAL_ERROR, f"The Guardian's state cannot be used: {error}") from None
        except RpcError:
            raise
        except Exception as error:
            # Not an internal error, which a harness may be set to proceed on: a step that trips a bug
            # must not get past the rules. The error's own text is left out, as it can quote the step.
            trace = "".join(traceback.format_tb(error.__traceback__))
            logger.error("%s while judging %s\n%s", type(error).__name__, request.method, trace)
            raise RpcError(
                rpc.INVALID_PARAMS, f"The step cannot be judged ({type(error).__name__})"
            ) from None


def _transaction(request: Request, request_hash: str | None, policy: Policy, records: Records) -> Json:
    if request_hash:
        chain.refuse_replay(request, records)
    if request.method == methods.HELLO:
        return sessions.shake_hands(request, policy, records)
    if not rpc.required(request.params, "acs_version", str).startswith("0.1."):
        raise sessions.unsupported_version()
    kind, seconds = Kind.SESSION, sessions.SESSION_SECONDS
    session = records.get(kind, request.session_id)
    if session is None:
        kind, seconds = Kind.CLOSED, sessions.CLOSED_SECONDS
        session = records.get(kind, request.session_id)
    if session is None or (kind is Kind.SESSION and request.method not in session["methods"]):
        raise RpcError(rpc.NOT_NEGOTIATED, "No handshake covers this step", method=request.method)
    result = _final(request)
    if request_hash:
        session = chain.extend_chain(session, request, request_hash)
        records.put(kind, request.session_id, session, seconds)
        result["chain_hash"] = session["chain"][1]
    step = Step(request, policy, records, session)
    if kind is Kind.CLOSED:
        return result | _refuse(step, "The session has ended.", sessions.SESSION_CLOSED)
    # The policy may have been replaced since the handshake.
    is_stale = session["policy"] != policy.digest and request.method not in CLOSING_METHODS
    if is_stale and (reason := sessions.unmet_need(policy, session)):
        return result | _refuse(step, reason, "session_refused")
    return result | hooks.judge(step)


def _refuse(step: Step, reason: str, code: str) -> Json:
    if step.method == methods.MODEL_CALL_RESULT:
        # The money is spent all the same.
        hooks.close_call(step)
    return {"decision": "deny", "reasoning": reason, "reason_codes": [code]}


def _final(request: Request) -> Json:
    return {"type": "final", "acs_version": methods.ACS_VERSION, "request_id": request.request_id}


def _pong(request: Request) -> Json:
    payload = {"status": "ok", "server_timestamp": datetime.now(UTC).isoformat().replace("+00:00", "Z")}
    if "echo" in request.payload:
        payload["echo"] = rpc.required(request.payload, "echo", str)[:256]
    return _final(request) | {"decision": "allow", "payload": payload}
