import subprocess
import sys

import pytest

from acs_harness import ConfigError, Guard, ModelRoute
from acs_harness.settings import load_settings

REMOTE = {"url": "http://127.0.0.1:9/acs", "secret": "s" * 32, "key_id": "k"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": None}, "No Guardian.*ACS_GUARDIAN_URL.*ACS_HARNESS_POLICY"),
        ({"policy_file": "p.yaml"}, "Two Guardians"),
        ({"url": None, "policy_file": "missing.yaml"}, "missing.yaml"),
        ({"secret": None}, "needs a secret.*keygen"),
        ({"secret": "short"}, "secret has 5 bytes.*at least 32"),
        ({"key_id": None}, "ACS_HMAC_KEY_ID"),
        ({"url": "localhost:8787"}, r"url \(ACS_GUARDIAN_URL\).*like http://"),
        ({"url": "ftp://127.0.0.1/acs"}, "not an http or https URL"),
        ({"url": "http://127.0.0.1:port/acs"}, "not an http or https URL"),
        ({"url": "http://me:hunter2@127.0.0.1/acs"}, "user name or password"),
        ({"verify": "missing.pem"}, "ACS_HARNESS_CA_FILE.*missing.pem"),
        ({"verify": False}, "path of a CA file"),
        ({"mode": "audit"}, "ACS_HARNESS_MODE.*enforce, watch"),
        ({"wire": "no"}, "ACS_HARNESS_WIRE"),
        ({"timeout": 0}, "timeout must be a number above zero"),
        ({"hooks": "model", "require": ["toolCallRequest"]}, "does not send"),
        ({"routes": {"a": "http://127.0.0.1"}}, "ModelRoute"),
        ({"audit_file": "no/such/folder/audit.jsonl"}, "ACS_AUDIT_FILE.*folder that exists"),
        ({"approver": True}, "approver must be a function"),
    ],
)
def test_a_bad_setting_is_named_with_its_fix(settings, message):
    with pytest.raises(ConfigError, match=message) as error:
        Guard(**{**REMOTE, **settings})
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("variable", "value", "field", "expected"),
    [
        ("ACS_HARNESS_MODE", "watch", "mode", "watch"),
        ("ACS_HARNESS_SEND_CONTENT", "True", "send_content", True),
        ("ACS_HARNESS_WIRE", "0", "wire", False),
        ("ACS_HARNESS_HOOKS", "standard", "require", frozenset()),
        ("ACS_HARNESS_REQUIRE", "none", "require", frozenset()),
        (
            "ACS_HARNESS_REQUIRE",
            "steps/turnEnd, userMessage",
            "require",
            {"steps/turnEnd", "steps/userMessage"},
        ),
        ("ACS_HARNESS_STREAMING", "live", "streaming", "live"),
        ("ACS_DEFAULT_DENY", "0", "on_failure", "proceed"),
        ("ACS_DEFAULT_DENY", "false", "on_failure", "deny"),
        ("ACS_STARTUP_POSTURE", "proceed", "on_startup_failure", "proceed"),
        ("ACS_STARTUP_POSTURE", "yes", "on_startup_failure", "refuse"),
        ("ACS_DECISION_TIMEOUT_MS", "250", "timeout", 0.25),
        ("ACS_AGENT_ID", "billing", "agent_id", "billing"),
    ],
)
def test_variables(monkeypatch, variable, value, field, expected):
    monkeypatch.setenv(variable, value)
    assert getattr(load_settings(**REMOTE), field) == expected


def test_an_argument_for_one_guardian_wins_over_a_variable_for_the_other(monkeypatch):
    monkeypatch.setenv("ACS_HARNESS_POLICY", "policy.yaml")
    assert load_settings(**REMOTE).policy_file is None


def test_routes_come_from_json_and_keep_their_keys_out_of_sight(monkeypatch):
    monkeypatch.setenv(
        "ACS_HARNESS_ROUTES", '{"a": {"base_url": "https://llm.test/v1", "api_key": "hunter2"}}'
    )
    settings = load_settings(**REMOTE)
    assert (settings.routes["a"].server, settings.routes["a"].api_key) == (("llm.test", 443), "hunter2")
    assert "hunter2" not in repr(settings) and REMOTE["secret"] not in repr(settings)

    monkeypatch.setenv("ACS_HARNESS_ROUTES", '{"a": {"url": "x", "api_key": "hunter2"}}')
    with pytest.raises(ConfigError, match="ACS_HARNESS_ROUTES must be JSON like") as error:
        load_settings(**REMOTE)
    assert "hunter2" not in str(error.value)
    with pytest.raises(ConfigError, match="no line break"):
        ModelRoute(base_url="https://llm.test/v1", api_key="key\n")


def test_the_host_allowlist(monkeypatch):
    monkeypatch.setenv("ACS_GUARDIAN_HOST_ALLOWLIST", "guardian.test")
    with pytest.raises(ConfigError, match="ALLOWLIST"):
        Guard(**REMOTE)


def test_the_secret_file_wins_and_must_be_private(monkeypatch, tmp_path):
    file = tmp_path / "secret"
    file.write_text("ab" * 32 + "\r\n")
    monkeypatch.setenv("ACS_HMAC_SECRET", "x" * 32)
    monkeypatch.setenv("ACS_HMAC_SECRET_FILE", str(file))
    given = {**REMOTE, "secret": None}
    for mode in (0o644, 0o660, 0o602):
        file.chmod(mode)
        with pytest.raises(ConfigError, match="chmod 600"):
            load_settings(**given)
    file.chmod(0o600)
    assert load_settings(**given).remote.secret == b"ab" * 32


def test_the_environment_cannot_switch_the_harness_off(monkeypatch, caplog, guardian, ask):
    monkeypatch.setenv("ACS_DISABLED", "1")
    ask(guardian.guard())
    assert "modelCallRequest" in guardian.hooks
    assert "ACS_DISABLED is ignored" in caplog.text


def test_importing_the_package_loads_nothing_heavy():
    heavy = [
        "aiohttp",
        "anyio",
        "asyncio",
        "botocore",
        "httpcore",
        "httpx",
        "httpx2",
        "pydantic",
        "requests",
        "ssl",
        "urllib3",
        "yaml",
    ]
    code = "import sys; old = set(sys.modules); import acs_harness; print(*set(sys.modules) - old)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "acs_harness.guard" in loaded.split()
    assert not set(loaded.split()) & {*heavy, "acs_harness_guardian", "langchain", "litellm"}


@pytest.mark.parametrize("proxy", ["proxy.test:3128", "ftp://me:hunter2@proxy.test", "http://[", 3128])
def test_a_routes_bad_proxy_is_an_error_before_any_call_is_moved(proxy):
    with pytest.raises(ConfigError, match=r"route's proxy.*like http://") as error:
        ModelRoute(base_url="https://llm.test/v1", proxy=proxy)
    assert "hunter2" not in str(error.value)
