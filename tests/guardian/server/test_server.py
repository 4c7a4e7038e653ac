"""What only the server does: signatures, replays, the chain, limits, keys, reloads and TLS."""

import hashlib
import json
import socket
import ssl
import stat
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import pytest
import trustme

from acs_harness.cli import main
from acs_harness.keys import read_secret_file
from acs_harness.limits import MAX_REQUEST_BYTES
from acs_harness.protocol import methods
from acs_harness.protocol.canonical import canonical_json
from acs_harness_guardian.engine import hooks
from acs_harness_guardian.engine.chain import entry_hash
from acs_harness_guardian.engine.pipeline import Engine
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.server.reload import PolicyWatcher
from acs_harness_guardian.state.memory import MemoryStore
from tests.guardian.client import KEY_ID, SECRET, Session, over_http, signer_for
from tests.guardian.processes import wait_until
from tests.support.schemas import assert_valid_reply

VECTORS = Path(__file__).parents[2] / "data" / "acs" / "vectors"
AFTER_CRM = """- {id: crm, when: '"crm" in session.tools', deny: Not after the CRM.}"""
CRM = {"tool": {"name": "crm"}, "arguments": {}}


@pytest.fixture
def client(app_client, write_policy):
    return app_client(write_policy(AFTER_CRM))


@pytest.fixture
def session(client):
    return Session(over_http(client)).start()


def signed(request, **key):
    return signer_for(request, **key).sign(request, "params")


def with_params(request, **changes):
    return request | {"params": request["params"] | changes}


def test_a_request_that_cannot_be_trusted_gets_an_unsigned_error_and_changes_nothing(client, session):
    head = session.send("sessionStart")["chain_hash"]
    request = session.envelope("toolCallRequest", CRM)
    deep = json.loads(signed(request))
    deep["params"]["payload"]["deep"] = json.loads("[" * 200 + "]" * 200)
    cases = [
        (json.dumps(request), -32004),
        (signed(request, secret=b"x" * 32), -32004),
        (signed(request, key_id="other"), -32004),
        (signed(request).replace(b'"crm"', b'"CRM"'), -32004),
        (json.dumps(with_params(request, signature={"key_id": [KEY_ID]})), -32004),
        (json.dumps(deep), -32600),
        (signed(request | {"extra": 1}), -32600),
        (signed(request | {"id": True}), -32600),
        (b"[]", -32600),
        (b"[%s]" % b",".join([signed(request)] * 65), -32600),
        (signed(with_params(request, request_id="1")), -32602),
        (signed(request)[:-1], -32700),
        (b"[" * 1_000_000, -32700),
        (b'{"id": "\\ud800\xff"}', -32700),
        (b"", -32700),
    ]
    for body, code in cases:
        reply = client.post("/acs", content=body).json()
        assert_valid_reply(reply)
        assert (reply["error"]["code"], "signature" in reply["error"]) == (code, False), body[:80]
    session.metadata["session_state"] = {"chain_hash": head}
    assert session.call()["decision"] == "allow"
    assert session.handle(request)["result"]["decision"] == "allow", "its request_id was not used up"


def test_replays_of_a_step_a_nonce_and_a_hello(session):
    step = with_params(session.envelope("sessionStart", {}), nonce="n" * 16)
    same_nonce = with_params(session.envelope("sessionStart", {}), nonce="n" * 16)
    hello = session.envelope(methods.HELLO, session.hello_payload())
    assert "result" in session.handle(step)
    assert "result" in session.handle(hello)
    for request in (step, step | {"id": "another"}, same_nonce, hello):
        assert session.handle(request)["error"]["code"] == -32005


@pytest.mark.parametrize("minutes", [-6, 6])
def test_a_timestamp_outside_the_window(session, minutes):
    moment = datetime.now(UTC) + timedelta(minutes=minutes)
    request = with_params(session.envelope("toolCallRequest", CRM), timestamp=moment.isoformat())
    error = session.handle(request)["error"]
    assert (error["code"], error["data"]) == (-32006, {"skew_window_ms": 300_000})
    assert session.handle(with_params(request, timestamp="2026-12-01T10:00:00"))["error"]["code"] == -32602
    assert session.call()["decision"] == "allow"


def test_the_published_chain_entry():
    (vector,) = json.loads((VECTORS / "chain.json").read_text())["chain"]
    assert entry_hash(vector["entry"], vector["previous_hash"]) == vector["entry_hash"]


def test_a_client_can_recompute_the_chain_denials_included(session):
    steps = [("toolCallRequest", CRM), ("modelCallRequest", {}), ("sessionEnd", {}), ("turnStart", {})]
    head = b""
    for number, (hook, payload) in enumerate(steps, 1):
        request = session.envelope(hook, payload)
        params = json.loads(signed(request))["params"]
        entry = {
            "entry_id": str(number),
            "step_id": params["request_id"],
            "step_type": request["method"],
            "timestamp": params["timestamp"],
            "request_hash": hashlib.sha256(canonical_json(params)).hexdigest(),
        }
        head = hashlib.sha256(canonical_json(entry) + head).digest()
        assert session.handle(request)["result"]["chain_hash"] == head.hex()
        session.hello()
    session.metadata["session_state"] = {"chain_hash": "0" * 64}
    assert session.call()["code"] == -32007


def test_ping_needs_no_session_and_no_signature(client):
    reply = client.post("/acs", json=Session(None).envelope(methods.PING, {"echo": "hi"})).json()
    assert_valid_reply(reply)
    assert (reply["result"]["payload"]["status"], reply["result"]["payload"]["echo"]) == ("ok", "hi")
    assert (client.get("/acs").status_code, client.post("/other").status_code) == (405, 404)


def test_a_bug_is_no_error_that_a_harness_may_proceed_on(session, monkeypatch, caplog):
    monkeypatch.setattr(hooks, "judge", lambda plan: {}[plan.step.payload["model"]["name"]])
    error = session.call("private-name")
    assert error["code"] == -32602
    assert "KeyError" in caplog.text
    assert "private-name" not in caplog.text + json.dumps(error)


def test_a_file_is_loaded_only_once_it_stands_still(write_policy):
    path = write_policy(AFTER_CRM)
    engine = Engine(load_policy(path), MemoryStore(10))
    watcher = PolicyWatcher(str(path), engine)
    rules = []
    for text in ("[]", "- {id: whole, deny: Stop.}", "- {id: whole, deny: Stop.}"):
        write_policy(text, path=path)
        watcher.poll()
        rules.append([rule.id for rule in engine.policy.rules])
    assert rules == [["crm"], ["crm"], ["whole"]]


def test_a_running_server_reloads_rotates_keys_and_limits_size(write_policy, serve):
    path = write_policy()
    old = {"ACS_HMAC_PREVIOUS_SECRET": "o" * 32, "ACS_HMAC_PREVIOUS_KEY_ID": "old"}
    server = serve(path, env=old)
    session = Session(over_http(server.client, b"o" * 32, "old")).start(content=False)
    session.tool("crm")
    session.handle = server.handle
    assert session.call(text="x" * 4_000_000)["decision"] == "allow"

    write_policy(AFTER_CRM, path=path)
    wait_until(lambda: session.call()["decision"] == "deny")
    write_policy("- {id: a, denny: Stop.}", path=path)
    wait_until(lambda: "Did you mean `deny`?" in server.log.read_text())
    assert session.call()["reason_codes"] == ["crm"]
    assert server.client.get("/readyz").json()["policy_file"] == "bad"
    write_policy("- {id: a, redact: x}", path=path)
    wait_until(lambda: "send_content" in session.call()["reasoning"])

    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(b"POST /acs HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % 10**10)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_body_of_undeclared_length_is_limited_too(client):
    response = client.post("/acs", content=iter([b" " * MAX_REQUEST_BYTES, b"{}"]))
    assert (response.status_code, response.json()["error"]["code"]) == (413, -32600)


def test_workers_share_state_behind_mutual_tls(write_policy, serve, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    anonymous, known = (ssl.create_default_context(cafile=tmp_path / "ca.pem") for _ in range(2))
    authority.issue_cert("harness.test").configure_cert(known)
    tls = ["--tls-cert", tmp_path / "server.pem", "--tls-client-ca", tmp_path / "ca.pem"]
    server = serve(write_policy(), "--workers", 2, "--state", tmp_path / "state.db", *tls, verify=known)
    wait_until(lambda: server.log.read_text().count("Application startup complete") == 2)
    server.client.headers["connection"] = "close"
    session = Session(server.handle).start()
    request = session.envelope("sessionStart", {})
    assert session.handle(request)["result"]["decision"] == "allow"
    assert {session.handle(request)["error"]["code"] for _ in range(10)} == {-32005}
    with pytest.raises(httpx.TransportError):
        httpx.get(f"{server.base_url}/healthz", verify=anonymous)


@pytest.mark.parametrize(
    ("options", "env", "words"),
    [
        ([], {"ACS_HMAC_SECRET": ""}, "acs-harness keygen"),
        ([], {"ACS_HMAC_KEY_ID": ""}, "ACS_HMAC_KEY_ID is not set"),
        ([], {"ACS_HMAC_PREVIOUS_KEY_ID": "old"}, "ACS_HMAC_PREVIOUS_SECRET_FILE is not set"),
        ([], {"ACS_HMAC_PREVIOUS_KEY_ID": KEY_ID, "ACS_HMAC_PREVIOUS_SECRET": "o" * 32}, "is the same"),
        (["--workers", "2"], {}, "Add --state"),
        (["--policy", "missing.yaml"], {}, "cannot be read"),
        (["--tls-key", "key.pem"], {}, "need --tls-cert"),
        (["--tls-cert", "missing.pem"], {}, "TLS files cannot be loaded"),
        ([], {}, "Change --host or --port"),
    ],
)
def test_a_server_that_cannot_start_says_why(write_policy, monkeypatch, capsys, options, env, words):
    for name, value in ({"ACS_HMAC_SECRET": SECRET.decode(), "ACS_HMAC_KEY_ID": KEY_ID} | env).items():
        monkeypatch.setenv(name, value)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["serve", "--policy", str(write_policy()), "--port", port, *options]) == 2
    assert words in capsys.readouterr().err


def test_keygen_writes_a_private_secret_and_never_over_one(tmp_path, capsys):
    first, second = tmp_path / "first", tmp_path / "second"
    assert main(["keygen", str(first)]) == main(["keygen", str(second)]) == 0
    secret = read_secret_file(first)
    assert (len(secret), stat.S_IMODE(first.stat().st_mode)) == (64, 0o600)
    assert secret != read_secret_file(second)
    assert main(["keygen", str(first)]) == main(["keygen", str(tmp_path / "no" / "file")]) == 2
    assert read_secret_file(first) == secret
    output = capsys.readouterr().out
    assert f"ACS_HMAC_SECRET_FILE={first}" in output
    assert secret.decode() not in output
