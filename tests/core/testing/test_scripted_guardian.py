"""The scripted Guardian, seen by a client that shares nothing with it but the signer."""

import http.client
import json
import socket
import uuid
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from acs_harness import Denied
from acs_harness.protocol.methods import HOOK_SETS
from acs_harness.protocol.signing import Signer, derive_key
from acs_harness.testing import ScriptedGuardian
from tests.support.schemas import assert_valid_reply, request_errors

HELLO = {
    "acs_versions_supported": ["0.1.0"],
    "methods_implemented": list(HOOK_SETS["all"]),
    "transports_supported": ["http"],
    "provenance_producer": "none",
}
CALL = "steps/modelCallRequest"


class Client:
    def __init__(self, guardian):
        self.address = urlsplit(guardian.url).netloc
        self.session_id = str(uuid.uuid4())
        self.signer = Signer(derive_key(guardian.secret.encode(), self.session_id), guardian.key_id)

    def envelope(self, method, payload):
        params = {
            "acs_version": "0.1.0",
            "request_id": str(uuid.uuid4()),
            "timestamp": "2026-12-01T10:00:01.000Z",
            "metadata": {"agent_id": "agent", "session_id": self.session_id},
            "payload": payload,
        }
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}

    def post(self, body):
        with closing(http.client.HTTPConnection(self.address)) as connection:
            connection.request("POST", "/acs", body)
            return connection.getresponse().read()

    def raw(self, method, **payload):
        return self.post(self.signer.sign(self.envelope(method, payload), "params"))

    def send(self, method, **payload):
        reply = json.loads(self.raw(method, **payload))
        member = "error" if "error" in reply else "result"
        assert_valid_reply(reply)
        assert self.signer.verifies(reply, member)
        return reply[member]


@pytest.fixture
def scripted():
    with ScriptedGuardian() as guardian:
        yield guardian


@pytest.fixture
def client(scripted):
    client = Client(scripted)
    client.send("handshake/hello", **HELLO)
    return client


def test_rules_match_in_order_until_their_turns_are_used(scripted, client):
    scripted.on("modelCallRequest", when=lambda step: step.payload.get("stream")).live()
    scripted.on("modelCallRequest", times=1).defer()
    scripted.on(CALL, times=1).deny("No.", "rule-1").notice("Sorry")
    results = [client.send(CALL, stream=True)] + [client.send(CALL) for _ in range(3)]
    assert [step.decision for step in scripted.received(CALL)] == ["allow", "defer", "deny", "allow"]
    assert results[0]["policy_data"] == {"stream": "live"}
    assert (results[2]["reason_codes"], results[2]["policy_data"]) == (["rule-1"], {"notice": "Sorry"})


def test_edits_combine(scripted, client):
    scripted.on(CALL).reroute("inhouse", "small").cap(5).redact("4111")
    result = client.send(CALL, model={"name": "4111"}, content={"a/b": [{"content": "card 4111."}]})
    assert result["modifications"] == {
        "parameter_overrides": {"model": {"provider": "inhouse", "name": "small"}, "max_tokens": 5},
        "redactions": [{"path": "/content/a~1b/0/content", "replacement": "card [REDACTED]."}],
    }


def test_an_approved_step_goes_on_to_the_next_rule(scripted, client):
    scripted.on(CALL).ask()
    assert client.send(CALL)["decision"] == "ask"
    assert client.send(CALL, x_acs_lab_ask_answer={"answer": "approve"})["decision"] == "allow"


def test_forged_and_replayed_requests_are_rejected(scripted, client):
    envelope = client.envelope(CALL, {})
    forged = Signer(bytes(32), scripted.key_id).sign(envelope, "params")
    signed = client.signer.sign(envelope, "params")
    replies = [json.loads(client.post(body)) for body in (forged, signed, signed, b"[]")]
    assert [reply.get("error", {}).get("code") for reply in replies] == [-32004, None, -32005, -32600]
    assert (len(scripted.rejected), len(scripted.received(CALL))) == (3, 1)


def test_only_open_sessions_are_served(scripted, client):
    assert Client(scripted).send(CALL)["code"] == -32003
    client.send("steps/sessionEnd", reason="completed")
    assert client.send(CALL)["reason_codes"] == ["session_closed"]
    assert client.send("handshake/hello", **HELLO)["data"] == {"reason": "session_closed"}


def test_the_handshake_lists_what_is_evaluated():
    with ScriptedGuardian(evaluates=["modelCallRequest"]) as guardian:
        assert Client(guardian).send("handshake/hello", **HELLO)["methods_evaluated"] == [CALL]


@pytest.mark.parametrize("fault", ["unsigned", "bad_signature"])
def test_a_spoiled_signature_does_not_verify(scripted, client, fault):
    scripted.on(CALL).fail(fault)
    assert not client.signer.verifies(json.loads(client.raw(CALL)), "result")


def test_down_hangs_up_and_stop_refuses(scripted, client):
    scripted.on().fail("down")
    with pytest.raises(http.client.RemoteDisconnected):
        client.raw(CALL)
    scripted.stop()
    with pytest.raises(ConnectionRefusedError):
        client.raw(CALL)


def test_a_fault_in_the_script_blocks_the_step_and_fails_the_test():
    with pytest.raises(KeyError), ScriptedGuardian() as guardian:
        guardian.on(when=lambda step: step.payload["missing"])
        code = Client(guardian).send("handshake/hello", **HELLO)["code"]
    assert code == -32602


def test_a_misspelt_hook_is_an_error(scripted):
    with pytest.raises(ValueError, match="modelCallRequest"):
        scripted.on("modelRequest")


def test_the_schema_check_finds_a_bad_payload(client):
    assert not request_errors(client.envelope("steps/sessionEnd", {"reason": "completed"}))
    assert "'reason' is a required" in request_errors(client.envelope("steps/sessionEnd", {}))[0]


def test_the_schema_check_follows_references(client):
    envelope = client.envelope(CALL, {})
    envelope["params"]["metadata"]["session_id"] = "not-a-uuid"
    assert "$.params.metadata.session_id" in request_errors(envelope)[0]


def test_its_guard_asks_it():
    with ScriptedGuardian() as guardian:
        guardian.on("turnStart").deny("Not now.")
        with pytest.raises(Denied) as refusal, guardian.guard(agent_id="mine").scope():
            pass
        assert refusal.value.reasoning == "Not now."
        assert guardian.wait_for("turnEnd")[0].metadata["agent_id"] == "mine"
        with pytest.raises(TimeoutError, match="turnStart"):
            guardian.wait_for("modelCallRequest", timeout=0)


def test_a_request_that_is_cut_off_is_not_counted_as_rejected():
    with (
        ScriptedGuardian() as guardian,
        socket.create_connection(("127.0.0.1", urlsplit(guardian.url).port)) as client,
    ):
        client.sendall(b"POST /acs HTTP/1.1\r\ncontent-length: 100\r\n\r\n{")
        client.shutdown(socket.SHUT_WR)
        assert client.recv(100) == b""
    assert guardian.rejected == []
