"""A call that the harness refuses by itself gives back what the Guardian reserved for it."""

import httpx
import pytest
from starlette.testclient import TestClient

from acs_harness import Denied, Guard, ModelRoute
from acs_harness.adapter import call_tool, current_run, run_sync
from acs_harness.testing._server import LoopbackServer
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.server.app import create_app
from tests.core.toy import ToyModel
from tests.core.wire.clients import JSON, chat, chat_url
from tests.guardian.client import KEY_ID, SECRET

ONE_CALL_A_DAY = "- {id: one, budget: {calls: 1, per: tenant, every: day}}"


class Relay:
    """Stands before a real Guardian, and spoils the first request of one method."""

    def __init__(self, guardian):
        self._guardian = guardian
        self._held = None
        self.method = self.fault = None

    def __call__(self, exchange):
        body = exchange.read_body()
        if self.method and f'"method":"steps/{self.method}"'.encode() in body:
            self.method = None
            if self.fault == "overtaken":
                self._held = body
            else:
                self._post(body)
            return exchange.hang_up() if self.fault == "cut" else exchange.answer(504, b"")
        reply = self._post(body)
        if self._held:
            self._post(self._held)
            self._held = None
        return exchange.answer(reply.status_code, reply.content)

    def _post(self, body):
        return self._guardian.post("/acs", content=body, headers=JSON)


@pytest.fixture
def relayed(write_policy, cleanup):
    def start(rules, **settings):
        app = create_app(str(write_policy(rules)), Keyring({KEY_ID: SECRET}), "")
        relay = Relay(cleanup.enter_context(TestClient(app)))
        server = LoopbackServer(relay)
        cleanup.callback(server.stop)
        return relay, Guard(url=f"{server.url}/acs", secret=SECRET.decode(), key_id=KEY_ID, **settings)

    return start


def call(guard, provider):
    with guard.scope(tenant="acme"):
        httpx.post(chat_url(provider), content=chat(), headers=JSON, verify=False).raise_for_status()


@pytest.mark.parametrize("fault", ["lost", "cut", "overtaken"])
def test_a_model_call_whose_verdict_never_came_costs_nothing(fault, relayed, provider):
    relay, guard = relayed(ONE_CALL_A_DAY)
    relay.method, relay.fault = "modelCallRequest", fault
    with pytest.raises(Denied) as refusal:
        call(guard, provider)
    assert refusal.value.failure and not provider.requests
    call(guard, provider)
    with pytest.raises(Denied) as refusal:
        call(guard, provider)
    assert refusal.value.failure is None and len(provider.requests) == 1


def test_a_tool_call_whose_verdict_never_came_is_not_counted(relayed):
    relay, guard = relayed("- {id: one, hook: toolCallRequest, budget: {calls: 1, per: turn}}")
    relay.method, relay.fault = "toolCallRequest", "lost"
    ran = []
    with guard.scope():
        for attempt in range(3):
            run_sync(call_tool(current_run(), "look_up", {"attempt": attempt}, ran.append))
    assert ran == [{"attempt": 1}]


def test_a_call_that_went_without_its_verdict_is_still_charged(relayed, provider):
    relay, guard = relayed(ONE_CALL_A_DAY, on_failure="proceed")
    relay.method, relay.fault = "modelCallRequest", "lost"
    call(guard, provider)
    with pytest.raises(Denied):
        call(guard, provider)
    assert len(provider.requests) == 1


def test_a_modify_that_cannot_be_applied_costs_nothing(relayed, provider):
    _, guard = relayed(
        ONE_CALL_A_DAY + "\n- {id: move, when: 'user.id == \"ada\"', reroute: {route: inhouse}}",
        routes={"inhouse": ModelRoute(provider.base_url)},
    )
    with pytest.raises(Denied) as refusal, guard.scope(tenant="acme", user="ada"):
        ToyModel().ask()
    assert list(refusal.value.reason_codes) == ["modify_unsupported"]
    call(guard, provider)
    assert len(provider.requests) == 1


def test_a_guardian_that_does_not_offer_it_gets_no_result(guardian, provider):
    guardian.on("modelCallRequest").fail(504)
    with pytest.raises(Denied):
        call(guardian.guard(), provider)
    assert not guardian.received("modelCallResult")
