"""The example in which a refund waits while its app is restarted."""

import json
import runpy
from contextlib import closing, contextmanager
from pathlib import Path

from starlette.testclient import TestClient

from tests.support.provider import ToolCall

APP = Path(__file__).parents[2] / "examples/refund_desk/app.py"
ADA, GRACE = ("ada", "ada-token"), ("grace", "grace-token")


@contextmanager
def started():
    names = runpy.run_path(str(APP))
    with closing(names["guard"]), TestClient(names["app"]) as client:
        yield client


def test_a_refund_waits_for_a_second_person(provider, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("ACS_HARNESS_STATE", "state.db")
    monkeypatch.setenv("ACS_AUDIT_FILE", "audit.jsonl")
    provider.reply(tool_calls=[ToolCall("refund", {"order": 7, "amount": 500})]).reply("It is on its way.")
    with started() as app:
        (pause,) = app.post("/chats/7?text=Refund+it", auth=ADA).json()["waiting"]

    with started() as app:
        assert app.post("/chats/7/resume", auth=ADA).json() == {"waiting": [pause]}
        (question,) = app.get("/approvals", auth=GRACE).json()
        assert (question["user"], question["arguments"]) == ("ada", {"order": 7, "amount": 500})
        approve = f"/approvals/{pause['approval_id']}?approve=true"
        assert [app.post(approve, auth=who).status_code for who in (ADA, GRACE, GRACE)] == [403, 204, 409]
        assert "Refunded" not in capsys.readouterr().out
        assert app.post("/chats/7/resume", auth=ADA).json() == {"answer": "It is on its way."}
    assert capsys.readouterr().out.count("Refunded 500 for order 7.") == 1
    lines = map(json.loads, Path("audit.jsonl").read_text().splitlines())
    answered = [line["method"] for line in lines if line.get("approval", {}).get("by") == "grace"]
    assert answered == ["x_harness/answerApproval", "steps/toolCallRequest"]
