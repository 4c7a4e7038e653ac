import json
import os
import re
import subprocess
import sys
from pathlib import Path

from acs_harness_guardian.commands import demo
from acs_harness_guardian.demo import servers

INSTALL = (
    "pip install ./packages/core ./packages/guardian ./packages/langchain "
    "langchain-anthropic langchain-openai"
)


def rows(output):
    found = [re.split(r"\s{2,}", line.strip()) for line in output.splitlines()]
    return [row for row in found if len(row) == 5 and row[0] != "Purpose"]


def tokens_in(usage):
    return usage.get("total_tokens") or usage["input_tokens"] + usage["output_tokens"]


def test_it_shows_six_cases_and_ignores_the_users_settings(guardian, provider, tmp_path):
    """Every setting points at a server of this test, or at the folder, and none may be used."""
    settings = {
        **guardian.env,
        **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_PROXY", "LANGSMITH_ENDPOINT"), provider.url),
        **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_PROXY"), provider.url),
        **dict.fromkeys(("HTTP_PROXY", "all_proxy", "OTEL_EXPORTER_OTLP_ENDPOINT"), provider.url),
        **dict.fromkeys(("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"), "true"),
        **dict.fromkeys(("ACS_AUDIT_FILE", "ACS_HARNESS_STATE", "SSL_CERT_FILE"), "mine"),
        "ACS_HARNESS_MODE": "watch",
        "PYTHONIOENCODING": "ascii",
        "COLUMNS": "200",
    }
    command = [sys.executable, "-m", "acs_harness", "demo"]
    done = subprocess.run(command, env=os.environ | settings, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert (guardian.steps, provider.requests, list(tmp_path.iterdir())) == ([], [], [])
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert [row[:4] for row in rows(done.stdout.replace("|", " "))] == [
        ["main", "outside claude-opus-5", "allow", "outside claude-opus-5"],
        ["main", "outside claude-opus-5", "reroute", "inhouse llama-4"],
        ["main", "outside gpt-4.1", "mask", "outside gpt-4.1"],
        ["main", "outside gpt-4.1", "mask", "outside gpt-4.1"],
        ["main", "outside gpt-4.1", "deny", "nowhere"],
        ["compaction", "outside gpt-4.1-mini", "cap", "outside gpt-4.1-mini"],
        ["main", "outside gpt-4.1", "allow", "outside gpt-4.1"],
        ["main", "outside gpt-4.1", "allow", "outside gpt-4.1"],
        ["main", "outside gpt-4.1", "deny", "nowhere"],
        ["main", "outside gpt-5", "deny answer", "outside gpt-4.1-nano"],
    ]


def test_the_table_is_what_the_servers_received(command, monkeypatch, tmp_path):
    received = []

    def noting(endpoint):
        def noted(server, request):
            answer = endpoint(server, request)
            received.append((server.name, request, answer))
            return answer

        return noted

    for name in ("complete", "create_message"):
        monkeypatch.setattr(servers.ModelServer, name, noting(getattr(servers.ModelServer, name)))
    before = dict(os.environ)
    status, output, _ = command("demo", "--keep", tmp_path / "kept")
    assert (status, dict(os.environ)) == (0, before)
    assert [row[3:] for row in rows(output) if row[3] != "nowhere"] == [
        [f"{name} {answer['model']}", str(tokens_in(answer["usage"]))] for name, _, answer in received
    ]
    assert [name for name, request, _ in received if "$48,000" in str(request)] == ["inhouse"]
    assert not [request for _, request, _ in received if "full refund" in str(request)]
    assert "kim@" not in str(received) and "Answer: Sent to kim@example.com." in output
    assert 200 in (received[4][1].get("max_tokens"), received[4][1].get("max_completion_tokens"))

    report = json.loads(command(*output.rpartition("Next: acs-harness ")[2].split(), "--json")[1])
    assert (len(report["rules"]), report["total"]["unpriced"]) == (6, 0)
    status, _, errors = command("demo", "--keep", tmp_path / "kept")
    assert status == 2
    assert "Name a new folder" in errors


def test_it_says_what_to_install(command, monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    status, _, errors = command("demo")
    assert status == 2
    assert "needs the LangChain adapter and langchain-anthropic and langchain-openai" in errors
    assert INSTALL in errors


def test_the_readmes_install_line_is_enough():
    assert INSTALL in Path("README.md").read_text(encoding="utf-8")
