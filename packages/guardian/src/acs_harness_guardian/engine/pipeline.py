"""Answers one request. The embedded Guardian and the server both run this.

read     the session and what the step needs, in one round trip to the store (stored.py)
detect   whatever is slow or waits, with no lock held (detection.py)
decide   rules to a ruling, and the ruling to effects, with no I/O (decide.py, hooks.py)
commit   the effects as one atomic act, in a second round trip (state/effects.py)
"""

from __future__ import annotations

import logging
import time
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple, cast

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.engine import access, chain, gateways, hooks, sessions
from acs_harness_guardian.engine.detection import detect, may_be_slow
from acs_harness_guardian.engine.plan import Plan
from acs_harness_guardian.engine.quiet import is_quiet
from acs_harness_guardian.engine.received import ReceivedStep
from acs_harness_guardian.engine.settlement import release
from acs_harness_guardian.engine.stored import Stored
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.prices.pricing import load_bundled_prices
from acs_harness_guardian.rpc import Json, Request, RpcError
from acs_harness_guardian.rules.hooks import CLOSING_METHODS
from acs_harness_guardian.state import Kind, Store, StoreError
from acs_harness_guardian.state.effects import Conflict, Delete, Expect, Put
from acs_harness_guardian.state.records import Address, CallRecord
from acs_harness_guardian.state.secrets import SharedSecret

logger = logging.getLogger("acs_harness.guardian")

_SECONDS_BETWEEN_STORE_WARNINGS = 10
# A step starts over only if another took its call's record, its question or its session meanwhile.
_ATTEMPTS = 5


class Judgement(NamedTuple):
    result: Json
    # The step, its ruling and its effects. None where no rule was tried, as for a handshake.
    plan: Plan | None = None


class Engine:
    def __init__(self, policy: Policy, store: Store) -> None:
        self.store = store
        self._secret = SharedSecret(store, "rules")
        self._chains = chain.Chains()
        self._warned_of_reset = False
        self._next_store_warning = 0.0
        self.use(policy)

    def use(self, policy: Policy) -> None:
        for warning in policy.warnings:
            logger.warning("%s", warning)
        if any(budget.unit == "usd" for _, budget in policy.budgets):
            load_bundled_prices()
        periodic = [rule.id for rule, budget in policy.budgets if budget.every]
        if periodic and not self.store.durable and not self._warned_of_reset:
            self._warned_of_reset = True
            logger.warning(
                "A restart resets the budgets of %s, which are kept in memory. "
                "Set ACS_HARNESS_STATE or --state to a SQLite file or a Redis URL.",
                ", ".join(periodic),
            )
        if policy.rules_that_wait and not self.store.durable:
            logger.warning(
                "The calls that %s would ask about are denied, since memory cannot keep a question. "
                "Set ACS_HARNESS_STATE or --state to a SQLite file or a Redis URL.",
                ", ".join(policy.rules_that_wait),
            )
        self.policy = policy

    def may_wait(self, size: int, method: str | None = None) -> bool:
        """Whether a request of this many bytes is to be kept off an event loop."""
        return self.store.durable or may_be_slow(self.policy, size, method)

    def check_store(self) -> None:
        """Raises `StoreError` unless the store can be written. SQLite skips a write that changes nothing."""
        self.store.commit([Put(Address(Kind.SEEN, "ready"), {"at": time.time_ns()}, 1)])

    def store_warnings(self) -> list[str]:
        """A store that is down, or will not tell its settings, has none."""
        with suppress(StoreError):
            return self.store.warnings()
        return []

    def answer(self, request: Request) -> Json:
        try:
            result = self.judge(request).result
        except RpcError as error:
            return rpc.error_reply({"id": request.id}, error)
        return {"jsonrpc": "2.0", "id": request.id, "result": result}

    def judge(self, request: Request, request_hash: str | None = None) -> Judgement:
        """With a `request_hash`, the request is checked for replay and joins its session's chain.

        Raises `RpcError`.
        """
        policy = self.policy
        if request.method == methods.PING:
            return Judgement(_pong(request))
        if request.method != methods.HELLO and request.method not in policy.rules_at:
            raise RpcError(rpc.METHOD_NOT_FOUND, "This Guardian does not evaluate that method")
        access.check_mode(request)
        try:
            for _ in range(_ATTEMPTS):
                try:
                    return self._attempt(request, request_hash, policy)
                except Conflict:
                    continue
            raise StoreError("other steps keep changing the records that this one needs")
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

    def withdraw(self, judgement: Judgement) -> None:
        """Gives back what a call reserved, when it is refused after its commit."""
        if judgement.plan and judgement.plan.call:
            address = judgement.plan.call.address
            with suppress(StoreError, Conflict):
                if call := self.store.read([address]).get(address):
                    undoing = release(cast("CallRecord", call))
                    self.store.commit([Expect(address, call), Delete(address), *undoing])

    def _attempt(self, request: Request, request_hash: str | None, policy: Policy) -> Judgement:
        if request_hash is None and is_quiet(request, policy, self.store):
            return Judgement(_final(request) | {"decision": "allow"})
        # Taken before the read, so that it has the head of any step that commits after it.
        session_chain = self._chains.of(request.session_id) if request_hash else None
        stored = Stored(self.store, request, policy, signed=bool(request_hash))
        effects = chain.refuse_replay(request, stored) if request_hash else []
        gateways.take_over(request, stored)
        if request.method == methods.HELLO and (eviction := access.evict_squatter(request, stored)):
            self.store.commit(eviction)
            stored = Stored(self.store, request, policy, signed=bool(request_hash))
        if reason := access.trespass(request, stored):
            if request.method == methods.HELLO:
                raise RpcError(rpc.SESSION_REFUSED, "The key may not open the session", reason=reason)
            return Judgement(denial(request, reason, access.KEY_NOT_ALLOWED))
        effects += access.claim(request, stored)
        if request.method == methods.HELLO:
            hello, opening = sessions.shake_hands(request, stored, policy)
            self.store.commit(effects + opening + gateways.join(request, stored))
            if request.continues:
                hello["x_harness"]["caller"] = {"user": request.user, "tenant": request.tenant}
            if request.rights.enforce:
                hello["x_harness"] |= access.MUST_ENFORCE
            if request.extra.get("diagnose"):
                hello["x_harness"]["warnings"] = self.store_warnings()
            return Judgement(hello)
        plan = self._plan(request, stored, policy)
        effects += plan.effects() + access.mark_subagent(request)
        result = _final(request)
        if session_chain and request_hash:
            left, result["chain_hash"] = session_chain.commit(
                self.store, request, request_hash, stored, effects
            )
        else:
            left = self.store.commit(effects) if effects else []
        verdict = gateways.noted_refusal(plan) or plan.verdict(left)
        if note := gateways.note_refusal(plan, verdict):
            # The refusal stands without its note. A store's error would let some harnesses proceed.
            with suppress(StoreError):
                self.store.commit(note)
        return Judgement(result | verdict, plan)

    def _plan(self, request: Request, stored: Stored, policy: Policy) -> Plan:
        if not rpc.required(request.params, "acs_version", str).startswith("0.1."):
            raise sessions.unsupported_version()
        session = stored.session(request.session_id)
        closed = stored.session(request.session_id, Kind.CLOSED) if session is None else None
        if closed is None and (session is None or request.method not in session["methods"]):
            raise RpcError(rpc.NOT_NEGOTIATED, "No handshake covers this step", method=request.method)
        step = ReceivedStep(request, stored, session or closed or {}, policy.prices)
        plan = Plan(policy, step)
        if session is None or (
            request.method == methods.TURN_START and sessions.successor_of(session, stored)
        ):
            hooks.refuse(plan, "The session has ended.", sessions.SESSION_CLOSED)
        # The policy, or the caller's roles and context, may have changed since the handshake.
        elif request.method not in CLOSING_METHODS and (reason := sessions.unmet_need(policy, step)):
            hooks.refuse(plan, reason, "session_refused")
        else:
            detect(policy, step, self._secret)
            hooks.judge(plan)
        return plan


def denial(request: Request, reason: str, code: str) -> Json:
    """A deny that changes nothing, not even the session's chain."""
    return _final(request) | {"decision": "deny", "reasoning": reason, "reason_codes": [code]}


def _final(request: Request) -> Json:
    return {"type": "final", "acs_version": methods.ACS_VERSION, "request_id": request.request_id}


def _pong(request: Request) -> Json:
    payload = {"status": "ok", "server_timestamp": datetime.now(UTC).isoformat().replace("+00:00", "Z")}
    if "echo" in request.payload:
        payload["echo"] = rpc.required(request.payload, "echo", str)[:256]
    return _final(request) | {"decision": "allow", "payload": payload}
