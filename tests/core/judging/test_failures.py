"""Each way a Guardian can fail, under both postures."""

import json

import httpx
import pytest
import respx

from acs_harness import Denied, Guard
from acs_harness.protocol.signing import Signer, derive_key
from acs_harness.testing import ScriptedGuardian

URL, SECRET = "http://127.0.0.1:9/acs", "s" * 32


def signed(request, member, body, *, secret=SECRET, key_id="k", **top):
    signer = Signer(derive_key(secret.encode(), request["params"]["metadata"]["session_id"]), key_id)
    envelope = {"jsonrpc": "2.0", "id": request["id"], member: body, **top}
    return httpx.Response(200, content=signer.sign(envelope, member))


def decision(request, **members):
    request_id = request["params"]["request_id"]
    return {"type": "final", "acs_version": "0.1.0", "request_id": request_id, "decision": "allow", **members}


def hello(request, **members):
    return {
        "negotiated_version": "0.1.0",
        "methods_evaluated": request["params"]["payload"]["methods_implemented"],
        "selected_transport": "http",
        "timeout_config": {"default_ms": 5000},
        **members,
    }


def raising(error):
    def fault(request):
        raise error

    return fault


def status(code, **content):
    return lambda request: httpx.Response(code, **content)


def deciding(**members):
    return lambda request: signed(request, "result", decision(request, **members))


def erring(code):
    return lambda request: signed(request, "error", {"code": code, "message": "No"})


def unsigned(member, body):
    return lambda r: httpx.Response(200, json={"jsonrpc": "2.0", "id": r["id"], member: body(r)})


@pytest.fixture
def guard_with():
    """Makes a Guard whose Guardian answers the named methods with the given faults."""
    with respx.mock as router:

        def make(faults, **settings):
            def answer(http_request):
                request = json.loads(http_request.content)
                name = request["method"].split("/")[1]
                if name in faults:
                    return faults[name](request)
                return signed(request, "result", (hello if name == "hello" else decision)(request))

            router.post(URL).mock(side_effect=answer)
            return Guard(url=URL, secret=SECRET, key_id="k", **settings)

        yield make


POSTURE, BLOCK = True, False
FAULTS = {
    "timeout": (raising(httpx.ReadTimeout("")), "timeout", POSTURE),
    "refused connection": (raising(httpx.ConnectError("")), "unreachable", POSTURE),
    "500": (status(500), "guardian_error", POSTURE),
    "404": (status(404), "guardian_error", POSTURE),
    "redirect": (status(307, headers={"location": URL}), "guardian_error", POSTURE),
    "429": (status(429), "guardian_error", BLOCK),
    "400": (status(400), "guardian_error", BLOCK),
    "413": (status(413), "guardian_error", BLOCK),
    "not JSON": (status(200, text="<html>"), "malformed_response", POSTURE),
    "not JSON-RPC": (status(200, json={"ok": True}), "malformed_response", POSTURE),
    "unknown decision": (deciding(decision="maybe"), "malformed_response", POSTURE),
    "not final": (deciding(type="partial"), "malformed_response", POSTURE),
    "deny with no reasoning": (deciding(decision="deny"), "malformed_response", BLOCK),
    "ask with no details": (deciding(decision="ask", reasoning="?"), "malformed_response", BLOCK),
    "empty modify": (deciding(decision="modify", reasoning="x", modifications={}), None, BLOCK),
    "result and error": (lambda r: signed(r, "result", decision(r), error={}), "malformed_response", BLOCK),
    "a method": (lambda r: signed(r, "result", decision(r), method="x"), "malformed_response", BLOCK),
    "unsigned": (unsigned("result", decision), "signature_invalid", BLOCK),
    "unsigned error": (unsigned("error", lambda r: {"code": -32603}), "signature_invalid", BLOCK),
    "wrong secret": (lambda r: signed(r, "result", decision(r), secret="x" * 32), "signature_invalid", BLOCK),
    "wrong key id": (lambda r: signed(r, "result", decision(r), key_id="x"), "signature_invalid", BLOCK),
    "wrong id": (lambda r: signed(r, "result", decision(r), id="x"), "signature_invalid", BLOCK),
    "wrong request id": (deciding(request_id="x"), "signature_invalid", BLOCK),
    "internal error": (erring(-32603), "guardian_error", POSTURE),
    "replay": (erring(-32005), "guardian_error", BLOCK),
    "lost session": (erring(-32003), "guardian_error", BLOCK),
    "unknown error": (erring(-1), "guardian_error", BLOCK),
}


@pytest.mark.parametrize("on_failure", ["deny", "proceed"])
@pytest.mark.parametrize("name", FAULTS)
def test_the_failure_table(guard_with, ask, model, name, on_failure):
    fault, failure, follows_posture = FAULTS[name]
    verdicts = []
    guard = guard_with({"modelCallRequest": fault}, on_failure=on_failure, on_verdict=verdicts.append)
    proceeds = follows_posture and on_failure == "proceed"
    if proceeds:
        assert ask(guard) == "Fine."
    else:
        with pytest.raises(Denied) as denied:
            ask(guard)
        assert (denied.value.method, denied.value.failure) == ("steps/modelCallRequest", failure)
    assert len(model.received) == proceeds
    [verdict] = [verdict for verdict in verdicts if verdict.method == "steps/modelCallRequest"]
    assert (verdict.failure, verdict.blocked) == (failure, not proceeds)


def test_a_guardian_can_tighten_the_posture(guard_with, ask):
    strict = lambda r: signed(r, "result", hello(r, on_decision_failure="deny"))  # noqa: E731
    with pytest.raises(Denied):
        ask(guard_with({"hello": strict, "modelCallRequest": status(500)}, on_failure="proceed"))


def test_a_failure_on_a_large_envelope_blocks_under_either_posture(guard_with, ask, model):
    guard = guard_with({"modelCallRequest": status(500)}, on_failure="proceed", send_content=True)
    with pytest.raises(Denied) as denied:
        ask(guard, "x" * 1_000_001)
    assert "envelope had 1,00" in denied.value.reasoning
    assert not model.received


def test_a_reply_past_the_limit_is_refused(guard_with, ask):
    with pytest.raises(Denied) as denied:
        ask(guard_with({"modelCallRequest": status(200, content=b" " * (17 << 20))}, on_failure="proceed"))
    assert "over 16,777,216 bytes" in denied.value.reasoning


NO_ANSWER = {
    "down": raising(httpx.ConnectError("")),
    "garbled": status(200, text="?"),
    **{
        name: lambda r, members={name: value}: signed(r, "result", hello(r, **members))
        for name, value in {
            "negotiated_version": "1.0.0",
            "selected_transport": "stdio",
            "profiles_accepted": ["acs-core"],
            "timeout_config": {"default_ms": 0},
            "on_decision_failure": "shrug",
        }.items()
    },
}


@pytest.mark.parametrize("name", NO_ANSWER)
def test_a_handshake_with_no_answer_follows_the_startup_posture(guard_with, ask, model, name):
    with pytest.raises(Denied) as denied:
        ask(guard_with({"hello": NO_ANSWER[name]}, on_failure="proceed"))
    assert (denied.value.failure, model.received) == ("handshake_failure", [])

    verdicts = []
    guard = guard_with({"hello": NO_ANSWER[name]}, on_startup_failure="proceed", on_verdict=verdicts.append)
    assert ask(guard) == "Fine."
    assert [verdict.event for verdict in verdicts] == ["unguarded_session_bypass"]


@pytest.mark.parametrize("fault", [erring(-32000), erring(-32001), unsigned("result", hello)])
def test_a_refused_or_unsigned_handshake_stops_the_session_under_any_posture(guard_with, ask, model, fault):
    with pytest.raises(Denied):
        ask(guard_with({"hello": fault}, on_startup_failure="proceed", on_failure="proceed"))
    assert not model.received


def test_a_failure_at_a_closing_hook_blocks_nothing_and_is_counted(guard_with, ask):
    endings = []

    def session_end(request):
        endings.append(request["params"]["payload"])
        return signed(request, "result", decision(request))

    assert ask(guard_with({"turnEnd": status(500), "sessionEnd": session_end})) == "Fine."
    assert endings[0]["summary"]["decision_failures"] == {"guardian_error": 1}


def test_the_local_timeout_is_a_ceiling(guardian, ask, model):
    guardian.on("modelCallRequest").fail("silent")
    with pytest.raises(Denied) as denied:
        ask(guardian.guard(timeout=1))
    assert (denied.value.failure, model.received) == ("timeout", [])


def test_a_guardian_that_ignores_model_calls_is_refused_with_the_way_out(ask, model):
    with ScriptedGuardian(evaluates=["toolCallRequest", "turnEnd"]) as stock:
        with pytest.raises(Denied) as denied:
            ask(stock.guard(on_startup_failure="proceed"))
        assert 'hooks="standard"' in denied.value.reasoning
        assert not model.received

        assert ask(stock.guard(hooks="standard")) == "Fine."
        [ending] = stock.received("turnEnd")
        assert ending.payload["models"] == [{"name": "toy-1"}]
        assert ending.payload["usage"] == {"input_tokens": 3, "output_tokens": 2}
        assert "modelCallRequest" not in stock.hooks


@pytest.mark.parametrize("pause", ["ask", "defer"])
def test_only_a_verdict_releases_a_paused_step_under_either_posture(guardian, ask, model, pause):
    guardian.on("hello").reply({"on_decision_failure": "proceed"})
    getattr(guardian.on("modelCallRequest", times=1), pause)()
    guardian.on("modelCallRequest").fail(503)
    guard = guardian.guard(on_failure="proceed", approver=lambda request: True)
    with pytest.raises(Denied) as denied:
        ask(guard)
    assert (denied.value.failure, model.received) == ("guardian_error", [])
    assert ask(guard) == "Fine."
