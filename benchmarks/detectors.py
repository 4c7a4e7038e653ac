"""Processor time of the built-in detectors, beside Presidio's and beside a first scan."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from acs_harness.text.detectors import BUILT_IN
from acs_harness.text.scanning import find_spans
from acs_harness_guardian.text.passages import Holds, passage
from acs_harness_guardian.text.search import Search
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Side, Target, timed
from benchmarks.scaling import Work, tenfold
from benchmarks.workload import conversation
from checks.presidio.offline import pattern_search
from tests.core.text import corpus

_serial = count()


def figures() -> Iterator[Figure]:
    presidio = pattern_search()
    samples = [sample.text for sample in corpus.made(300)]
    prose = _prose(100)
    # One value in each kilobyte.
    mixed = "".join(f"{prose[index * 1000 :][:1000]}\n{text}\n" for index, text in enumerate(samples[::18]))
    texts = {
        "prose": mixed,
        "log records": "\n".join(corpus.log_records(1000)),
        "values": "\n".join(samples * 3),
    }
    for name, text in texts.items():
        text = text[:100_000]
        rounds = Rounds(5, ours=_once(partial(_scan, text)), theirs=_once(partial(presidio, text)))
        yield rounds.figure(
            f"100 KB of {name}, over Presidio", Target(0.25), lambda ours, theirs: (ours, theirs)
        )
    messages = [message["content"] for message in conversation(200)]
    yield _next_turn("1 KB more on 200 KB of prose", messages)
    with_values = [f"{text[:950]} {samples[index * 9]}" for index, text in enumerate(messages)]
    yield _next_turn("the same, with a value in each KB", with_values)
    yield tenfold("ten times 20 KB of prose", lambda size: partial(_scan, _prose(size)), 20)
    yield tenfold("ten times 100 matches", lambda size: _matches(samples, size), 100)


def _prose(kilobytes: int) -> str:
    return "".join(message["content"] for message in conversation(kilobytes))


def _unseen(text: str) -> str:
    """A text that the cache does not have."""
    return f"{text} n{next(_serial)}"


def _scan(text: str) -> None:
    find_spans(BUILT_IN.values(), _unseen(text))


def _matches(samples: list[str], size: int) -> Work:
    # The same mix of kinds at each size.
    return partial(_scan, "\n".join(samples[::18] * (size // 100)))


def _once(work: Callable[[], object]) -> Side:
    return partial(timed, work, 1, PROCESSOR_TIME)


def _next_turn(label: str, messages: list[str]) -> Figure:
    def scan(texts: Callable[[], list[str]]) -> list[float]:
        search = Search([passage((index,), text, Holds.STRINGS) for index, text in enumerate(texts())])
        return timed(partial(search.matches, BUILT_IN.values()), 1, PROCESSOR_TIME)

    first = partial(scan, lambda: [_unseen(text) for text in messages])
    later = partial(scan, lambda: [*messages, _unseen(messages[0])])
    return Rounds(15, first=first, later=later).figure(
        label, Target(0.2), lambda first, later: (later, first)
    )
