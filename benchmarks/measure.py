"""The method. The sides take turns in short rounds, so that what disturbs one disturbs the others too."""

from __future__ import annotations

import importlib
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from statistics import median

# One round of one side. It returns the seconds that each operation took.
Side = Callable[[], list[float]]
Clock = Callable[[], float]
# For work that waits for nothing. It leaves out the time that other processes take.
PROCESSOR_TIME = time.process_time

_WARM_UP_ROUNDS = 2
_PARTS = 5


@dataclass(frozen=True)
class Target:
    ratio: float
    at_least: bool = False

    def is_met_by(self, ratio: float) -> bool:
        return ratio >= self.ratio if self.at_least else ratio <= self.ratio

    def __str__(self) -> str:
        return f"{'at least' if self.at_least else 'at most'} {self.ratio:g}"


@dataclass(frozen=True)
class Figure:
    label: str
    ratio: float
    target: Target | None
    detail: str

    def __str__(self) -> str:
        outcome = "no target"
        if self.target:
            outcome = f"{self.target}: {'met' if self.target.is_met_by(self.ratio) else 'MISSED'}"
        return f"  {self.label:<42}{self.ratio:>7.3f}  {outcome:<23}{self.detail}"


class Rounds:
    def __init__(self, count: int, **sides: Side) -> None:
        """`count` is a multiple of five."""
        self._rounds = []
        order, shuffle = list(sides), random.Random(0).shuffle
        for _ in range(_WARM_UP_ROUNDS + count):
            shuffle(order)
            self._rounds.append({name: sides[name]() for name in order})
        del self._rounds[:_WARM_UP_ROUNDS]

    def figure(self, label: str, target: Target | None, pair: Callable[..., tuple[float, float]]) -> Figure:
        """`pair` gets each side's median by name, and returns the two times to divide."""
        size = len(self._rounds) // _PARTS
        parts = [pair(**_medians(self._rounds[part * size :][:size])) for part in range(_PARTS)]
        ratios = [above / below for above, below in parts]
        above, below = pair(**_medians(self._rounds))
        detail = f"{above * 1e6:,.1f} / {below * 1e6:,.1f} us, fifths {min(ratios):.3f} to {max(ratios):.3f}"
        return Figure(label, above / below, target, detail)


def _medians(rounds: list[dict[str, list[float]]]) -> dict[str, float]:
    return {name: median(time for one in rounds for time in one[name]) for name in rounds[0]}


def timed(operation: Callable[[], object], count: int, clock: Clock = time.perf_counter) -> list[float]:
    times = []
    for _ in range(count):
        started = clock()
        operation()
        times.append(clock() - started)
    return times


async def atimed(
    operation: Callable[[], Awaitable[object]], count: int, clock: Clock = time.perf_counter
) -> list[float]:
    times = []
    for _ in range(count):
        started = clock()
        await operation()
        times.append(clock() - started)
    return times


def print_figures(name: str) -> None:
    for figure in importlib.import_module(f"benchmarks.{name}").figures():
        print(figure, flush=True)
