"""Each README's install command and first program, in a clean environment."""

import json

import pytest

from checks.install.release import ADAPTERS, first_program, install_arguments, install_commands, module, ours

CAP = "{version: 1, rules: [{id: short, max_tokens: 37}]}"
ONLY_UV = pytest.mark.parametrize("installer", ["uv"])


def run_program(environment, provider, code, policy):
    provider.reset()
    return environment.run(
        "python",
        environment.write("app.py", code),
        ACS_HARNESS_POLICY=environment.write("policy.yaml", policy),
        OPENAI_BASE_URL=provider.base_url,
        OPENAI_API_KEY="key",
        GOOGLE_GEMINI_BASE_URL=provider.url,
        GOOGLE_API_KEY="key",
    )


def assert_guards_a_call(environment, provider, package):
    assert provider.DEFAULT_TEXT in run_program(environment, provider, first_program(package), CAP)
    assert {request.max_tokens for request in provider.requests} == {37}


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_an_adapter_alone(environment, provider, installer, adapter):
    """The second source finds the framework in place, which saves installing it again."""
    for source in ("wheel", "git") if installer == "pip" else ("git", "wheel"):
        environment.install(install_arguments(adapter), source)
        assert_guards_a_call(environment, provider, adapter)
        environment.remove_ours()


def test_all_together_from_a_clone(environment, provider, everything):
    environment.install(everything, "clone")
    environment.check_dependencies()
    for package in ("core", *ADAPTERS):
        assert_guards_a_call(environment, provider, package)


@ONLY_UV
@pytest.mark.parametrize("adapter", ADAPTERS)
def test_an_adapter_imports_with_only_what_it_declares(environment, adapter):
    environment.install([f"./packages/{package}" for package in ours(install_arguments(adapter))], "wheel")
    environment.run("python", "-c", f"from {module(adapter)} import *")


def test_the_core_alone_guards_a_call_for_a_remote_guardian(environment, provider):
    environment.install(["./packages/core"], "wheel")
    program = f"""
import httpx
from acs_harness.testing import ScriptedGuardian

with ScriptedGuardian() as guardian, guardian.guard().scope():
    guardian.on("modelCallRequest").cap(37)
    body = {{"model": "small", "messages": [{{"role": "user", "content": "Hello"}}]}}
    print(httpx.post("{provider.base_url}/chat/completions", json=body).text)
"""
    assert provider.DEFAULT_TEXT in environment.run("python", environment.write("app.py", program))
    assert [request.max_tokens for request in provider.requests] == [37]


@ONLY_UV
def test_each_command_says_what_to_install_until_the_demo_runs(environment):
    environment.install(["./packages/core"], "wheel")
    assert "COMMAND" in environment.run("acs-harness", "--help")
    assert "usage: acs-harness run" in environment.run("acs-harness", "run", "--help")
    policy = environment.write("policy.yaml", CAP)
    refusals = [
        *(
            environment.run("acs-harness", command, status=2)
            for command in ("check", "serve", "keygen", "report", "doctor", "demo")
        ),
        environment.run("acs-harness", "run", "--", "python", "-V", status=2, ACS_HARNESS_POLICY=policy),
    ]
    [advice] = {tuple(install_commands(refusal)[0]) for refusal in refusals}

    environment.install(advice, "wheel")
    environment.run("acs-harness", "check", policy)
    environment.run("acs-harness", "doctor", ACS_HARNESS_POLICY=policy)
    [advice] = install_commands(environment.run("acs-harness", "demo", status=2))

    environment.install(advice, "wheel")
    environment.run("acs-harness", "demo", "--keep", "demo")
    lines = (environment.folder / "demo/audit.jsonl").read_text("utf-8").splitlines()
    assert {json.loads(line)["decision"] for line in lines} >= {"allow", "deny", "modify"}
    environment.run("acs-harness", "report", "demo/audit.jsonl", "--html", "report.html")
    assert "<style>" in (environment.folder / "report.html").read_text("utf-8")


@ONLY_UV
def test_the_extras_bring_what_their_modules_import(environment):
    environment.install(["./packages/core[ag-ui,otel]", "./packages/guardian[redis]"], "wheel")
    modules = "acs_harness.ag_ui, acs_harness.emitter.spans, acs_harness_guardian.state.redis"
    environment.run("python", "-c", f"import {modules}")
