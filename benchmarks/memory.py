"""Resident memory after 100,000 runs, over that after 10,000. The Guardian is embedded, so it counts too."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import orjson
import psutil

from acs_harness import Guard
from benchmarks.measure import Figure, Target
from benchmarks.workload import CHAT_PATH, TEN_RULES, chat_request, client_without_network

FEW, MANY = 10_000, 100_000
_CASES = {"sessions that end with their run": False, "named sessions that never end": True}


def figures() -> Iterator[Figure]:
    with ProcessPoolExecutor(len(_CASES), get_context("spawn"), max_tasks_per_child=1) as processes:
        for label, (few, many) in zip(_CASES, processes.map(_megabytes, _CASES.values()), strict=True):
            yield Figure(label, many / few, Target(1.1), f"{many:.1f} / {few:.1f} MB")


def _megabytes(named: bool) -> list[float]:
    guard, client = Guard(policy_file=TEN_RULES), client_without_network()
    body = orjson.dumps(chat_request(1))
    sizes = []
    for run in range(1, MANY + 1):
        session = f"conversation-{run}" if named else None
        with guard.scope(session=session, user=f"user-{run}", tenant=f"tenant-{run % 100}"):
            client.post(CHAT_PATH, content=body).raise_for_status()
        if run in (FEW, MANY):
            gc.collect()
            sizes.append(psutil.Process().memory_info().rss / 1e6)
    return sizes
