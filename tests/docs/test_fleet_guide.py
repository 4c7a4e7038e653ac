"""Runs docs/guides/fleet.md as written, but for the port."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.guardian.processes import Process, free_port

PAGE = Path(__file__).parents[2] / "docs/guides/fleet.md"


def test_the_fleet_guide_works_as_written(provider, tmp_path, monkeypatch):
    port = free_port()
    text = PAGE.read_text().replace("8787", str(port))
    blocks = re.findall(r"```sh\n(.*?)```", text, re.S)
    (serve,) = [block for block in blocks if "acs-harness serve" in block]
    monkeypatch.chdir(tmp_path)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "OPENAI_BASE_URL": provider.base_url,
        "OPENAI_API_KEY": "key",
    }

    def first_terminal(script):
        """Exported variables carry over from one part to the next."""
        script = f"touch exported; . ./exported\n{''.join(script)}export -p > exported"
        done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    output = first_terminal(blocks[: blocks.index(serve)])
    second_terminal = Process(["bash", "-ec", serve], port, tmp_path / "serve.log", environment)
    try:
        output += first_terminal(blocks[blocks.index(serve) + 1 :])
    finally:
        second_terminal.kill()

    printed = [line.split() for line in output.splitlines()]
    promised = "".join(re.findall(r"```text\n(.*?)```", text, re.S)).splitlines()
    assert [line for line in promised if line.split() not in printed] == []
    models = [request.model for request in provider.requests]
    assert models == ["gpt-4.1-mini", "gpt-4.1"] * 2 + ["gpt-4.1-mini"] * 3
    assert "Where data flowed" in Path("report.html").read_text()
