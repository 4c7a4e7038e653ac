"""The example, as a user starts it."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.provider import ToolCall

EXAMPLE = Path(__file__).parents[3] / "examples" / "langchain_agent.py"


def test_the_example_runs_under_a_policy_file(provider, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("version: 1\nrules:\n  - {id: short, max_tokens: 50}\n")
    provider.reply(tool_calls=[ToolCall("order_status", {"order_id": "17"})]).reply("It ships tomorrow.")
    settings = {
        "ACS_HARNESS_POLICY": str(policy),
        "OPENAI_BASE_URL": provider.base_url,
        "OPENAI_API_KEY": "k",
    }
    done = subprocess.run(
        [sys.executable, EXAMPLE], env=os.environ | settings, capture_output=True, text=True
    )
    assert done.stdout == "It ships tomorrow.\n", done.stderr
    assert [request.max_tokens for request in provider.requests] == [50, 50]
