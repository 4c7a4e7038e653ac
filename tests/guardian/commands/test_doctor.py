import base64
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from acs_harness.testing import ScriptedGuardian
from acs_harness_guardian.doctor import libraries
from acs_harness_guardian.state import Kind

STANDARD_HOOKS = ["sessionStart", "toolCallRequest", "toolCallResult", "sessionEnd"]


@pytest.fixture
def doctor(command, monkeypatch):
    """Gives the exit status, and the output on one line."""

    def run(variables, *options):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        status, output, errors = command("doctor", *options)
        assert errors == ""
        return status, " ".join(output.split())

    return run


@pytest.fixture
def policy(tmp_path):
    path = tmp_path / "policy.yaml"
    path.write_text("{version: 1, rules: [{id: spend, budget: {tokens: 1, per: agent}}]}")
    return path


def test_a_sound_guardian_passes_and_no_secret_is_shown(doctor, guardian, tmp_path):
    route = '{"inhouse": {"base_url": "http://127.0.0.1:1/v1", "api_key": "hush", "headers": {"a": "hush"}}}'
    variables = {
        "ACS_GUARDIAN_URL": f"{guardian.url}?token=hush",
        "ACS_HARNESS_ROUTES": route,
        "ACS_AUDIT_FILE": tmp_path / "audit.jsonl",
        "ACS_HARNESS_SEND_CONTENT": "1",
    }
    status, output = doctor(guardian.env | variables, "--quick")
    assert (status, output[-23:]) == (0, "0 problems, 0 warnings.")
    for expected in ("answers a ping", "signed handshake verifies", "modelCallRequest, modelCallResult."):
        assert expected in output
    assert "hush" not in output
    assert guardian.secret not in output
    assert guardian.hooks[1:] == [
        "hello",
        "sessionStart",
        "modelCallRequest",
        "modelCallResult",
        "sessionEnd",
    ]
    assert not list(tmp_path.iterdir())


def test_it_leaves_no_session_call_or_spending(doctor, policy, tmp_path):
    state = tmp_path / "state.db"
    status, output = doctor({"ACS_HARNESS_POLICY": policy, "ACS_HARNESS_STATE": state}, "--quick")
    assert status == 0
    assert "trial model call: allow" in output
    with closing(sqlite3.connect(state)) as database:
        kinds = {kind for (kind,) in database.execute("SELECT kind FROM records")}
    assert kinds == {Kind.CLOSED.value}


@pytest.mark.parametrize(
    ("hook", "script", "status", "expected"),
    [
        (
            "modelCallRequest",
            lambda rule: rule.deny("?", "unknown_method"),
            1,
            "denies them as unknown_method",
        ),
        ("modelCallRequest", lambda rule: rule.deny("\x1b[2J[/b]"), 0, r'deny. Its reason: "\x1b[2J[/b]"'),
        ("modelCallRequest", lambda rule: rule.error(-32601), 1, "A trial step failed"),
        ("sessionStart", lambda rule: rule.deny("Who?"), 0, "denies a session with no user"),
        ("hello", lambda rule: rule.fail("unsigned"), 1, "does not sign its replies"),
        ("hello", lambda rule: rule.reply({"timeout_config": None}), 1, "unusable timeout_config"),
    ],
)
def test_it_explains_the_guardian_and_ends_its_session(doctor, guardian, hook, script, status, expected):
    script(guardian.on(hook))
    found, output = doctor(guardian.env, "--quick")
    assert (found, guardian.hooks[-1]) == (status, "sessionEnd")
    assert expected in output


def test_a_guardian_that_drops_the_model_hooks_passes_only_with_the_advice(doctor):
    with ScriptedGuardian(evaluates=STANDARD_HOOKS) as guardian:
        status, output = doctor(guardian.env, "--quick")
        assert status == 1
        assert "drops the model-call hooks" in output
        assert "ACS_HARNESS_HOOKS=standard" in output
        assert doctor({"ACS_HARNESS_HOOKS": "standard"}, "--quick")[0] == 0
    assert guardian.hooks.count("sessionEnd") == 2
    assert not guardian.received("modelCallRequest")


class Decoded:
    """Stands for the secret of a Guardian that decodes its file."""

    def __init__(self, secret):
        self.encode = lambda: secret


def test_the_base64_trap_is_found_and_the_printed_command_cures_it(doctor, tmp_path):
    with ScriptedGuardian() as guardian:
        file = tmp_path / "shared.key"
        file.touch(0o600)
        file.write_text(guardian.secret + "\n")
        variables = guardian.env | {"ACS_HMAC_SECRET_FILE": file}
        guardian.secret = Decoded(base64.b64decode(file.read_text()))
        status, output = doctor(variables, "--quick")
        assert (status, guardian.hooks[-2:]) == (1, ["hello", "sessionEnd"])
        assert "decodes the secret as base64" in output

        cure = output[output.index("(umask") : output.index("guardian.b64)") + len("guardian.b64)")]
        subprocess.run(["sh", "-c", cure], cwd=tmp_path, check=True)
        guardian.secret = Decoded(base64.b64decode((tmp_path / "guardian.b64").read_text(), validate=True))
        assert doctor(variables, "--quick")[0] == 0


@pytest.mark.parametrize(
    ("theirs", "key_id", "expected"),
    [
        (bytes.fromhex, "test", "decodes the secret as hex"),
        (lambda ours: base64.b64encode(ours.encode()), "test", "is the base64 text of this one"),
        (lambda ours: b"x" * 32, "test", "has another secret or key id"),
        (str.encode, "old", 'signs with the key id "test", and ACS_HMAC_KEY_ID is "old"'),
    ],
)
def test_other_key_mistakes_are_told_apart(doctor, theirs, key_id, expected):
    with ScriptedGuardian() as guardian:
        variables = guardian.env | {"ACS_HMAC_KEY_ID": key_id}
        guardian.secret = Decoded(theirs(guardian.secret))
        status, output = doctor(variables, "--quick")
    assert status == 1
    assert expected in output


def test_a_guardian_that_is_down_is_a_problem(doctor, guardian):
    guardian.on().fail("down")
    status, output = doctor(guardian.env, "--quick")
    assert status == 1
    assert "does not answer a ping" in output
    assert "cannot be reached" in output


@pytest.mark.parametrize(
    ("variables", "status", "expected"),
    [
        ({"ACS_HARNESS_POLICY": ""}, 1, "No Guardian is configured"),
        ({"ACS_HARNESS_POLICY": "missing.yaml"}, 1, "No such file"),
        ({"ACS_AUDIT_FILE": "missing/audit.jsonl"}, 1, "audit file cannot be written"),
        ({"ACS_HARNESS_MODE": "watch"}, 0, "warning Watch mode blocks and changes nothing"),
        ({"ACS_HARNESS_STATE": "other://user:hush@store/0?password=hush"}, 1, "state other://store/0 "),
    ],
)
def test_settings(doctor, policy, variables, status, expected):
    found, output = doctor({"ACS_HARNESS_POLICY": policy} | variables, "--quick")
    assert found == status
    assert expected in output
    assert "hush" not in output


def test_each_library_that_has_changed_is_named(doctor, policy, monkeypatch):
    assert "acs-harness-langchain" in libraries.installed_adapters()
    monkeypatch.setattr(libraries, "installed_adapters", lambda: ["acs-harness-langchain"])
    monkeypatch.setattr(os, "environ", os.environ.copy())
    status, output = doctor({"ACS_HARNESS_POLICY": policy})
    assert status == 0
    assert "ok httpx " in output
    assert "ok acs-harness-langchain " in output

    monkeypatch.setattr(
        libraries, "installed_adapters", lambda: ["acs-harness-gone", "acs-harness-langchain"]
    )
    monkeypatch.delattr("httpx.AsyncClient._send_single_request")
    monkeypatch.delattr("langchain_core.language_models.BaseChatModel._iter_v2_events")
    status, output = doctor({})
    assert (status, output[-23:]) == (1, "3 problems, 0 warnings.")
    for expected in ("cannot guard httpx", "cannot guard langchain", "acs-harness-gone cannot be loaded"):
        assert expected in output


def test_a_library_that_sends_from_native_code_is_named(doctor, policy, tmp_path, monkeypatch):
    (tmp_path / "xai_sdk.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(libraries, "installed_adapters", list)
    status, output = doctor({"ACS_HARNESS_POLICY": policy})
    assert status == 0
    assert "warning xAI's gRPC client (xai-sdk) sends from native code" in output
