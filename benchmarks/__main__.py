"""python -m benchmarks [NAME...]"""

from __future__ import annotations

import argparse
import os
import platform
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import psutil

from benchmarks.measure import print_figures

NAMES = [
    "call",
    "reroute",
    "step",
    "translation",
    "langchain_run",
    "agent_run",
    "round_trips",
    "first_token",
    "stream_filter",
    "detectors",
    "masking",
    "other_traffic",
    "serve",
    "shared_budget",
    "fleet",
    "scaling",
    "memory",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure speed and memory.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)} (default: all)")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]}. Choose from {', '.join(NAMES)}")
    # The user's own Guardian, audit file or proxy must not take part.
    for variable in list(os.environ):
        if variable.upper().startswith(("ACS_", "OPENAI_", "OTEL_")) or variable.upper().endswith("_PROXY"):
            del os.environ[variable]
    print(f"Python {platform.python_version()}, {platform.platform()}, {os.cpu_count()} processors")
    failed = []
    for name in names:
        print(f"\n{name} (load average {psutil.getloadavg()[0]:.1f})", flush=True)
        started = time.monotonic()
        # A new process for each, so that one's imports and garbage are not another's cost.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            if error := process.submit(print_figures, name).exception():
                traceback.print_exception(error)
                failed.append(name)
        print(f"  took {time.monotonic() - started:.0f} s", flush=True)
    if failed:
        raise SystemExit(f"These could not be run: {', '.join(failed)}")


if __name__ == "__main__":
    main()
