"""What filtering a stream costs, with all built-in detectors on."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean

import openai

from acs_harness import Guard
from acs_harness.filtering.redactions import redactions_of
from acs_harness.filtering.stream_filter import Rewriters, StreamFilter
from acs_harness.filtering.text_filter import TextFilter
from acs_harness.formats.openai.chat_stream import chunk_text
from acs_harness.text.detectors import BUILT_IN
from benchmarks import prose, servers
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Target, timed
from benchmarks.workload import NO_RULES, chat_request

_ALL_DETECTORS = Path(__file__).with_name("filtered_answers.yaml")
_REDACTIONS = redactions_of(tuple(BUILT_IN.values()))


def figures() -> Iterator[Figure]:
    waits = [_chunks_before_text(prose.tokens(sentence)) for sentence in prose.SENTENCES]
    yield Figure("chunks that the first token waits", max(waits), Target(2), f"mean {mean(waits):.2f}")
    yield _added_to_a_chunk()
    yield _growth("prose", [], prose.long_answer())
    yield _growth("an open match", ["Key: ", "-----BEGIN PRIVATE KEY-----\n"], ["MIIE"] * prose.CHUNKS)


def _chunks_before_text(pieces: list[str]) -> int:
    text_filter = TextFilter([_REDACTIONS])
    return next(number for number, piece in enumerate(pieces) if any(text_filter.feed(piece)))


def _added_to_a_chunk() -> Figure:
    """A filtered stream less a live one, over the SDK's time with no Guard. The last verdict is counted."""
    with (
        servers.app("provider", module="prose") as provider,
        openai.OpenAI(base_url=f"{provider}/v1", api_key="unused") as sdk,
    ):

        def bare() -> list[float]:
            read = lambda: list(sdk.chat.completions.create(**chat_request(1), stream=True))  # noqa: E731
            return [time / prose.CHUNKS for time in timed(read, 1, PROCESSOR_TIME)]

        def under(guard: Guard) -> list[float]:
            with guard.scope():
                return bare()

        live, filtered = (partial(under, Guard(policy_file=file)) for file in (NO_RULES, _ALL_DETECTORS))
        rounds = Rounds(30, bare=bare, live=live, filtered=filtered)
    return rounds.figure(
        "added to a chunk", Target(0.5), lambda bare, live, filtered: (filtered - live, bare)
    )


def _growth(label: str, start: list[str], rest: list[str]) -> Figure:
    rounds = Rounds(10, few=partial(_filtering, start + rest), many=partial(_filtering, start + rest * 10))
    return rounds.figure(f"10x the chunks, {label}", Target(12), lambda few, many: (many, few))


def _filtering(pieces: list[str]) -> list[float]:
    chunks = [prose.chunk(piece) for piece in pieces]

    def run() -> None:
        stream = StreamFilter(Rewriters(of_result=[_REDACTIONS]), lambda chunk, changed: chunk)
        for chunk in chunks:
            stream.add(chunk, chunk_text(chunk))
        stream.finish()

    # Full collections would fall only in the long runs, and cost by all else that the process holds.
    gc.disable()
    try:
        return timed(run, 1, PROCESSOR_TIME)
    finally:
        gc.enable()
