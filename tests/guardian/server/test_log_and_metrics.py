"""The server's decision log and its metrics."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from acs_harness import Denied, Guard, ModelRoute
from acs_harness.cli import main
from tests.guardian.client import SECRET, Session
from tests.guardian.fleet import samples, write_keys

RULES = """
- {id: tokens, budget: {tokens: 1000, per: user}}
- {id: no-big, when: 'model.name == "big"', deny: Too big.}
- {id: move, when: 'model.name == "private"', reroute: {route: inhouse, model: llama}}
- {id: trial, when: 'context.plan == "trial"', deny: No trials., watch: true}
"""


def test_a_line_has_the_decision_and_none_of_the_content(fleet_under):
    fleet = fleet_under(RULES)
    caller = {"agent": "support", "tenant": "eu", "user": "ada", "roles": ["staff"]}
    session = fleet.session("support", marks={"context": {"plan": "hush"}}, **caller).start()
    session.tool("crm", query="hush")
    session.result(session.call("private", text="hush", max_tokens=5), used=(7, 3), text="hush")
    denied = session.call("big")
    tool, request, result, refusal = fleet.lines()
    assert "hush" not in fleet.log.read_text()
    assert (tool["tool"], tool["key"], tool["user"]) == ("crm", "support", "ada")
    assert (request["changes"], request["asked"]["provider"]) == (["server", "model"], "openai")
    assert request["sent"] == result["sent"] == {"model": "llama", "provider": "inhouse"}
    assert {"user.roles": ["staff"], "session.tools": ["crm"]}.items() <= request["variables"].items()
    assert (result["request_id_ref"], result["usage"]["input_tokens"]) == (request["request_id"], 7)
    assert (refusal["request_id"], refusal["rule_ids"]) == (denied["request_id"], ["no-big"])
    assert (refusal["blocked"], refusal.get("sent")) == (True, None)


def test_a_caller_cannot_make_its_line_too_long_to_read(fleet_under, capsys):
    fleet = fleet_under()
    session = fleet.session(user="ada").start()
    session.validates = False
    session.call(extra={"tool_text_in_instructions": ["x" * 2**23]})
    main(["log", str(fleet.log), "--provider", "openai"])
    assert "ada: 1 request" in capsys.readouterr().out


def test_a_step_that_cannot_be_logged_is_refused_and_charged_nothing(fleet_under):
    fleet = fleet_under(RULES)
    session = fleet.session(user="ada").start()
    session.call(max_tokens=1, tokens=1)
    fleet.log.unlink()
    fleet.log.mkdir()
    assert session.call(max_tokens=800)["reason_codes"] == ["log_unwritable"]
    assert "nothing was changed" in fleet.admin("ops", "resetBudget", rule="tokens", user="ada")["message"]
    assert (fleet.client.get("/readyz").status_code, fleet.metrics()["log_errors_total",]) == (503, 2)
    fleet.log.rmdir()
    assert fleet.admin("ops", "budgets")["accounts"][0]["spent"] == 2
    assert session.call(max_tokens=800)["decision"] == "allow"
    assert (len(fleet.lines()), fleet.client.get("/readyz").status_code) == (1, 200)


def test_metrics_count_decisions_and_hold_no_name_from_the_traffic(fleet_under):
    fleet = fleet_under(RULES)
    session = fleet.session(user="hush", agent="hush", tenant="hush").start()
    for provider in ("openai", "hush"):
        call = session.call("gpt-4.1", provider=provider, max_tokens=100)
        session.result(call, used=(100, 10))
        session.result(call, used=(100, 10))
    session.call("big")
    session.send("hush/hush")
    fleet.client.post("/acs", content=b"hush")
    assert "hush" not in fleet.client.get("/metrics").text
    assert (
        fleet.metrics().items()
        >= {
            ("decisions_total", "modelCallRequest", "allow"): 2,
            ("decisions_total", "other", "error"): 1,
            ("rule_decisions_total", "modelCallRequest", "deny", "no-big"): 1,
            ("rule_decisions_total", "modelCallRequest", "unevaluated", "trial"): 3,
            ("decision_seconds_count", "modelCallRequest"): 3,
            ("tokens_total", "input", "openai"): 100,
            ("tokens_total", "output", "other"): 10,
            ("cost_usd_total", "openai"): 0.00028,
            ("rejected_requests_total",): 1,
            ("policy_info", fleet.client.get("/readyz").json()["policy"]): 1,
        }.items()
    )


def test_workers_share_the_log_across_rotation_and_the_metrics(
    serve, write_policy, tmp_path, monkeypatch, capsys, provider, inhouse
):
    log, rotated, keys = tmp_path / "log.jsonl", tmp_path / "log.1", write_keys(tmp_path)
    options = ("--workers", 2, "--state", tmp_path / "state.db", "--log", log, "--keys", keys)
    server = serve(write_policy(RULES), *options, env={"TMPDIR": str(tmp_path)})

    def work(number):
        session = Session(server.handle).start()
        session.validates = False
        for step in range(10):
            assert session.tool("search")["decision"] == "allow"
            if (number, step) == (8, 5):
                log.rename(rotated)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(16)))
    for _ in range(4):
        scraped = samples(httpx.get(f"{server.base_url}/metrics", timeout=60).text)
        assert scraped["decisions_total", "toolCallRequest", "allow"] == 160
    monkeypatch.setenv("ACS_HMAC_SECRET", SECRET.decode())
    assert main(["log", "--verify", str(rotated), str(log)]) == 0
    assert "OK: 160 lines" in capsys.readouterr().out
    monkeypatch.delenv("ACS_HMAC_SECRET")

    monkeypatch.setenv("ACS_GUARDIAN_URL", server.url)
    monkeypatch.setenv("ACS_HMAC_SECRET_FILE", str(tmp_path / "strict.key"))
    monkeypatch.setenv("ACS_HMAC_KEY_ID", "strict")
    with monkeypatch.context() as patch:
        patch.setenv("ACS_HMAC_SECRET_FILE", str(tmp_path / "support.key"))
        patch.setenv("ACS_HMAC_KEY_ID", "support")
        patch.setenv("ACS_AGENT_ID", "support")
        patch.setenv("ACS_HARNESS_ROUTES", json.dumps({"inhouse": {"base_url": inhouse.base_url}}))
        assert [main(["doctor", "--quick", *tenant]) for tenant in ([], ["--tenant", "eu"])] == [1, 0]
    capsys.readouterr()
    log.unlink()
    # A real harness in watch mode, under a key with `enforce`, is stopped, and both records tell the same.
    routes = {"inhouse": ModelRoute(inhouse.base_url)}
    guard = Guard(mode="watch", audit_file=tmp_path / "audit.jsonl", routes=routes)
    client = openai.OpenAI(base_url=provider.base_url, api_key="key")
    with client, pytest.raises(Denied), guard.scope(user="ada"):
        for model in ("private", "big"):
            client.chat.completions.create(model=model, messages=[{"role": "user", "content": "Hi"}])
    guard.close()
    assert (len(provider.requests), len(inhouse.requests)) == (0, 1)
    reports = []
    for file in (log, tmp_path / "audit.jsonl"):
        main(["report", str(file), "--json"])
        report = json.loads(capsys.readouterr().out)
        reports.append([report[name] for name in ("total", "by_user", "by_model", "rules")])
    assert reports[0] == reports[1]

    server.process.send_signal(signal.SIGTERM)
    server.process.wait(60)
    assert not list(tmp_path.glob("acs-metrics-*"))


def test_the_report_shows_a_watched_rule_that_could_not_be_evaluated(fleet_under, capsys):
    fleet = fleet_under(RULES)
    fleet.session().start().call(max_tokens=1)
    main(["report", str(fleet.log), "--json"])
    (rule,) = json.loads(capsys.readouterr().out)["rules"]
    assert (rule["name"], rule["unevaluated"], rule["would_block"]) == ("trial", 1, 0)
    main(["report", str(fleet.log)])
    assert "could not be evaluated" in " ".join(capsys.readouterr().out.split())


def test_a_rule_with_two_actions_is_counted_by_the_stronger(fleet_under):
    fleet = fleet_under("- {id: both, ask: Sure., max_tokens: 5}")
    assert fleet.session().start().call()["decision"] == "ask"
    assert fleet.metrics()["rule_decisions_total", "modelCallRequest", "ask", "both"] == 1
