"""The scripted Guardian: the server's side of the protocol, with a test's rules in place of a policy."""

from __future__ import annotations

import json
import secrets
import ssl
import threading
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self

from acs_harness.protocol.methods import ACS_VERSION, HELLO, PING, SESSION_END
from acs_harness.protocol.signing import Signer, derive_key
from acs_harness.testing._rule import Fault, Rule
from acs_harness.testing._server import Exchange, LoopbackServer
from acs_harness.testing._step import Step, method_of

if TYPE_CHECKING:
    from acs_harness import Guard

_Body = dict[str, Any]  # {"result": ...} or {"error": ...}


class ScriptedGuardian:
    """Serves signed ACS on loopback inside a `with` block, and allows whatever no rule matches.

    `evaluates` names the hooks that the handshake accepts; the default is all that the harness offers.
    `timeout` is the time, in seconds, that the handshake grants each decision.
    """

    key_id = "test"

    def __init__(
        self,
        *,
        evaluates: Iterable[str] | None = None,
        timeout: float = 30,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.evaluates = None if evaluates is None else [method_of(hook) for hook in evaluates]
        self.secret = secrets.token_hex(32)
        self.steps: list[Step] = []
        self.rejected: list[str] = []  # why each forged, replayed or unreadable request was turned away
        self._timeout = timeout
        self._tls = tls
        self._rules: list[Rule] = []
        self._guards: list[Guard] = []
        self._script_errors: list[Exception] = []
        self._request_ids: set[tuple[str, str]] = set()
        self._session_is_open: dict[str, bool] = {}
        self._changed = threading.Condition()
        self._started: LoopbackServer | None = None

    def __enter__(self) -> Self:
        self._started = LoopbackServer(self._serve, self._tls)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            while self._guards:
                self._guards.pop().close()
        finally:
            self.stop()
        if self._script_errors:
            raise self._script_errors[0]

    @property
    def url(self) -> str:
        return f"{self._server.url}/acs"

    @property
    def env(self) -> dict[str, str]:
        """The variables that point a default `Guard()`, in this process or a child, at this Guardian."""
        return {"ACS_GUARDIAN_URL": self.url, "ACS_HMAC_SECRET": self.secret, "ACS_HMAC_KEY_ID": self.key_id}

    @property
    def hooks(self) -> list[str]:
        """The hook of each step received, in order."""
        return [step.hook for step in self.steps]

    def guard(self, **settings: Any) -> Guard:
        """A Guard that asks this Guardian, and is closed with it."""
        from acs_harness import Guard

        connection: dict[str, Any] = {"url": self.url, "secret": self.secret, "key_id": self.key_id}
        self._guards.append(guard := Guard(**connection | settings))
        return guard

    def on(
        self,
        hook: str | None = None,
        *,
        when: Callable[[Step], object] | None = None,
        times: int | None = None,
    ) -> Rule:
        """Add a rule for one hook, or for every request. The first rule that matches a step answers it."""
        self._rules.append(rule := Rule(None if hook is None else method_of(hook), when, times))
        return rule

    def reset(self) -> None:
        """Drop the rules and the record. Sessions stay open."""
        self._rules.clear()
        self.steps.clear()

    def received(self, hook: str) -> list[Step]:
        method = method_of(hook)
        return [step for step in self.steps if step.method == method]

    def wait_for(self, hook: str, count: int = 1, *, timeout: float = 30) -> list[Step]:
        """Block until `count` steps of this hook have arrived, and return all of them."""
        with self._changed:
            if not self._changed.wait_for(lambda: len(self.received(hook)) >= count, timeout):
                raise TimeoutError(f"Expected {count} {hook} within {timeout} s, but received: {self.hooks}")
        return self.received(hook)

    def stop(self) -> None:
        """Go down for good: connections are cut and new ones refused."""
        self._server.stop()

    @property
    def _server(self) -> LoopbackServer:
        if self._started is None:
            raise RuntimeError("The Guardian is not serving. Use `with ScriptedGuardian() as guardian:`")
        return self._started

    def _serve(self, exchange: Exchange) -> None:
        request = exchange.read_body()
        if len(request) < int(exchange.headers.get("content-length", 0)):
            # The connection ended in the middle of the request, as when a test stops the server.
            return exchange.hang_up()
        try:
            step = Step(json.loads(request))
            signer = Signer(derive_key(self.secret.encode(), step.session_id), self.key_id)
            reply = {"jsonrpc": "2.0", "id": step.envelope["id"]}
            rejection = self._admit(step, signer)
        except (ValueError, KeyError, TypeError):
            self.rejected.append("not an ACS request")
            reply = {"jsonrpc": "2.0", "id": None, **_error(-32600, "not an ACS request")}
            return exchange.answer(400, json.dumps(reply).encode())
        if rejection:
            self.rejected.append(f"{step.method}: {rejection['error']['message']}")
            return exchange.answer(200, signer.sign(reply | rejection, "error"))

        rule = Rule(None, None, None)
        try:
            if not (body := self._session_fault(step)):
                rule = self._rule_for(step) or rule
                body = self._decide(step, rule)
        except Exception as error:  # a fault in the test's own callable: block, and raise it on exit
            self._script_errors.append(error)
            body = _error(-32602, "the test's script raised an exception")

        if rule._delay or rule._fault == "silent":
            self._server.stopped.wait(rule._delay or None)
        if rule._status:
            return exchange.answer(rule._status, b"")
        if rule._fault in ("down", "silent"):
            return exchange.hang_up()
        if rule._fault:
            return exchange.answer(200, _spoiled(reply | body, rule._fault, signer))
        (member,) = body
        unsigned = step.method == PING
        answer = json.dumps(reply | body).encode() if unsigned else signer.sign(reply | body, member)
        step.reply = json.loads(answer)
        return exchange.answer(200, answer)

    def _admit(self, step: Step, signer: Signer) -> _Body | None:
        if step.method != PING and not signer.verifies(step.envelope, "params"):
            return _error(-32004, "the signature does not verify")
        with self._changed:
            if (step.session_id, step.request_id) in self._request_ids:
                return _error(-32005, "the request_id was used before")
            self._request_ids.add((step.session_id, step.request_id))
            self.steps.append(step)
            self._changed.notify_all()
        return None

    def _session_fault(self, step: Step) -> _Body | None:
        is_open = self._session_is_open.get(step.session_id)
        if is_open or step.method == PING:
            return None
        if step.method == HELLO:
            return None if is_open is None else _error(-32000, "session refused", reason="session_closed")
        if is_open is None:
            return _error(-32003, "no handshake for this session", method=step.method)
        closed = {
            "decision": "deny",
            "reasoning": "The session has ended.",
            "reason_codes": ["session_closed"],
        }
        return {"result": _allow(step) | closed}

    def _rule_for(self, step: Step) -> Rule | None:
        for rule in self._rules.copy():
            if rule._matches(step):  # outside the lock, as `when` may wait for another step
                with self._changed:
                    if rule._take_turn():
                        return rule
        return None

    def _decide(self, step: Step, rule: Rule) -> _Body:
        if rule._error:
            return {"error": rule._error}
        scripted = rule._result(step)
        if step.method == HELLO:
            if scripted.get("decision") == "deny":
                return _error(-32000, "session refused", reason=scripted.get("reasoning", ""))
            self._session_is_open[step.session_id] = True
            return {"result": self._server_hello(step) | scripted}
        if step.method == SESSION_END:
            self._session_is_open[step.session_id] = False
        return {"result": _allow(step) | scripted}

    def _server_hello(self, hello: Step) -> dict[str, Any]:
        evaluated = hello.payload["methods_implemented"]
        if self.evaluates is not None:
            wanted = {method_of(hook) for hook in self.evaluates}
            evaluated = [method for method in evaluated if method in wanted]
        return {
            "negotiated_version": ACS_VERSION,
            "methods_evaluated": evaluated,
            "selected_transport": hello.payload["transports_supported"][0],
            "timeout_config": {"default_ms": max(1, round(self._timeout * 1000))},
            "profiles_accepted": hello.payload.get("profiles_supported", []),
        }


def _allow(step: Step) -> dict[str, Any]:
    result: dict[str, Any] = {"type": "final", "acs_version": ACS_VERSION, "decision": "allow"}
    if step.method == PING:
        now = datetime.now(UTC).isoformat()
        result["payload"] = {"status": "ok", "echo": step.payload.get("echo", ""), "server_timestamp": now}
    return result | {"request_id": step.request_id}


def _error(code: int, message: str, **data: Any) -> _Body:
    return {"error": {"code": code, "message": message} | ({"data": data} if data else {})}


def _spoiled(reply: dict[str, Any], fault: Fault, signer: Signer) -> bytes:
    member = "error" if "error" in reply else "result"
    if fault == "garbled":
        return b"<html>Not JSON-RPC</html>"
    if fault == "unsigned":
        return json.dumps(reply).encode()
    if fault == "wrong_id":
        return signer.sign(reply | {"id": "another-request"}, member)
    return Signer(secrets.token_bytes(32), signer.key_id).sign(reply, member)
