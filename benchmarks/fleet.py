"""What the decision log and metrics cost the server, and how `log` and `replay` grow with their input."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import psutil

from acs_harness import Guard, cli
from benchmarks import servers
from benchmarks.envelopes import CallEnvelopes, check_allowed
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Target, timed
from benchmarks.serve import ROUNDS, load
from benchmarks.workload import CHAT_PATH, NO_RULES, TEN_RULES, chat_request, client_without_network

RUNS, MANY_RUNS = 200, 6_000
_COMMANDS = {"log": ["--provider", "openai"], "replay": ["--policy", str(TEN_RULES)]}


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, policy in (("no rules", NO_RULES), ("ten rules", TEN_RULES)):
            rounds = _serving(policy, folder / "decisions.jsonl")
            # Rates are the inverse of times.
            yield rounds.figure(
                f"log and metrics, {label}", Target(0.8, at_least=True), lambda on, off: (off, on)
            )
        files = {runs: _traffic(folder, runs) for runs in (RUNS, 10 * RUNS, MANY_RUNS, 10 * MANY_RUNS)}
        for command, options in _COMMANDS.items():
            small, large = (
                partial(_run, folder, command, files[runs], *options) for runs in (RUNS, 10 * RUNS)
            )
            sides = {
                "small": partial(timed, small, 1, PROCESSOR_TIME),
                "large": partial(timed, large, 1, PROCESSOR_TIME),
            }
            yield Rounds(10, **sides).figure(
                f"{command}, time", Target(12), lambda small, large: (large, small)
            )
            few, many = (
                _peak_megabytes(command, files[runs], *options) for runs in (MANY_RUNS, 10 * MANY_RUNS)
            )
            yield Figure(f"{command}, memory", many / few, Target(1.1), f"{many:.1f} / {few:.1f} MB")


def _serving(policy: Path, log: Path) -> Rounds:
    with (
        servers.guardian(policy, "--log", str(log)) as on,
        servers.guardian(policy, "--no-metrics") as off,
        load(on, CallEnvelopes(on), check_allowed) as ours,
        load(off, CallEnvelopes(off), check_allowed) as theirs,
    ):
        return Rounds(4 * ROUNDS, on=ours, off=theirs)


def _traffic(folder: Path, runs: int) -> str:
    """The audit lines of one real run, repeated with new ids for a hundred users."""
    one, path = folder / f"one-{runs}.jsonl", folder / f"{runs}.jsonl"
    guard = Guard(policy_file=TEN_RULES, audit_file=one)
    with guard.scope(user="ada"), client_without_network() as client:
        client.post(CHAT_PATH, json=chat_request(1)).raise_for_status()
    guard.close()
    lines = [json.loads(line) for line in one.read_text().splitlines()]
    with path.open("w") as file:
        for run in range(runs):
            for line in lines:
                ids = [name for name in ("session", "turn", "request_id", "request_id_ref") if name in line]
                fresh = {name: f"{run:08x}{line[name][8:]}" for name in ids}
                print(json.dumps(line | fresh | {"user": f"user-{run % 100}"}), file=file)
    return str(path)


def _run(folder: Path, *arguments: str) -> None:
    with (folder / "output").open("w") as output, redirect_stdout(output):
        if cli.main(arguments):
            raise RuntimeError(f"acs-harness {arguments[0]} failed")


def _peak_megabytes(*arguments: str) -> float:
    peak = 0
    with psutil.Popen(
        [sys.executable, "-m", "acs_harness", *arguments], stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"acs-harness {arguments[0]} failed")
    return peak / 1e6
