"""Runs the Python in the docs and the examples, loads their policies, and follows their links."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from acs_harness_guardian.policy import load_policy
from tests.support.provider import ToolCall

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    page
    for pattern in (
        "*.md",
        "docs/**/*.md",
        "packages/*/*.md",
        "conformance/**/*.md",
        "benchmarks/*.md",
        "examples/**/*.md",
    )
    for page in ROOT.glob(pattern)
)
# A cases file has `rules:` too, but not at its top level.
POLICY = re.compile(r"^(\{.*)?rules:", re.MULTILINE)
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(language):
    return [
        pytest.param(found[2], id=f"{page.relative_to(ROOT)}:{text.count(chr(10), 0, found.start()) + 1}")
        for page, text in ((page, page.read_text()) for page in PAGES)
        for found in FENCE.finditer(text)
        if found[1] == language
    ]


@pytest.fixture
def run_python(provider, tmp_path):
    def run(*arguments, **variables):
        environment = {
            **os.environ,
            "OPENAI_BASE_URL": provider.base_url,
            "OPENAI_API_KEY": "key",
            "GOOGLE_GEMINI_BASE_URL": provider.url,
            "GOOGLE_API_KEY": "key",
            **variables,
        }
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("code", blocks("python"))
def test_python_blocks_run(run_python, tmp_path, code):
    policy = tmp_path / "policy.yaml"
    policy.write_text((ROOT / "examples/policy.yaml").read_text())
    (tmp_path / "block.py").write_text(code)
    as_tests = ["-m", "pytest", "-q"] if re.search("^(async )?def test_", code, re.MULTILINE) else []
    run_python(*as_tests, "block.py", ACS_HARNESS_POLICY=str(policy))


@pytest.mark.parametrize("text", [block for block in blocks("yaml") if POLICY.search(block.values[0])])
def test_policy_blocks_load(tmp_path, text):
    (tmp_path / "policy.yaml").write_text(text)
    assert len(load_policy(tmp_path / "policy.yaml").rules) == len(yaml.safe_load(text)["rules"])


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_examples_run_under_the_example_policy(run_python, provider, example):
    printed = run_python(str(example), ACS_HARNESS_POLICY=str(ROOT / "examples/policy.yaml"))
    assert provider.DEFAULT_TEXT in printed
    assert {request.max_tokens for request in provider.requests} == {512}


def test_the_readme_leads_to_a_masked_call(provider, tmp_path):
    """The README's program, policy and commands, as typed but for the install line."""
    fenced = FENCE.findall((ROOT / "README.md").read_text())
    files = dict(fenced)
    (tmp_path / "agent.py").write_text(files["python"])
    (tmp_path / "policy.yaml").write_text(files["yaml"])
    (commands,) = [text for _, text in fenced if "python agent.py" in text]
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "OPENAI_BASE_URL": provider.base_url,
        "OPENAI_API_KEY": "key",
    }
    script = commands.partition("\n")[2]
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    (request,) = provider.requests
    assert b"<EMAIL_" in request.body and b"ada@example.com" not in request.body
    assert provider.DEFAULT_TEXT in done.stdout and "email" in done.stdout


def test_the_approvals_guide_pauses_a_refund_and_then_sends_it(run_python, provider):
    code = dict(FENCE.findall((ROOT / "docs/guides/approve-actions.md").read_text()))["python"]
    provider.reply(tool_calls=[ToolCall("refund", {"amount": 500})])
    policy = str(ROOT / "examples/policies/approvals.yaml")
    printed = run_python("-c", code, ACS_HARNESS_POLICY=policy, ACS_HARNESS_STATE="guardian.db")
    assert printed.splitlines() == ["Send this refund?", "Refunded 500"]


def anchors(page):
    headings = re.findall("^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_reference_lists_each_of_its_pages():
    index = (ROOT / "docs/README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"({page.name})" not in index] == ["README.md"]
