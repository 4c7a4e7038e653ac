"""Processor time for ten times the input, over that for the input. The Guardian is embedded."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import orjson

from acs_harness import Guard, cli
from acs_harness.protocol.envelope import new_id
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Target
from benchmarks.workload import (
    CHAT_PATH,
    MODEL,
    TEN_RULES,
    chat_request,
    client_without_network,
    conversation,
    stream_events,
)
from tests.support.provider import anthropic, chat, gemini, responses

Work = Callable[[], object]

ROUNDS = 15
_STREAMED = chat_request(1) | {"stream": True}
_STREAMS = {
    "OpenAI chat": (chat, CHAT_PATH, _STREAMED),
    "OpenAI Responses": (responses, "/v1/responses", {"model": MODEL, "input": "Hello", "stream": True}),
    "Anthropic": (anthropic, "/v1/messages", _STREAMED | {"max_tokens": 20_000}),
    "Gemini": (
        gemini,
        f"/v1beta/models/{MODEL}:streamGenerateContent?alt=sse",
        {"contents": [{"role": "user", "parts": [{"text": "Hello"}]}]},
    ),
}


def figures() -> Iterator[Figure]:
    guard = Guard(policy_file=TEN_RULES)
    yield tenfold("prompt, 1,000 messages", lambda size: _call(guard, conversation(size)), 1000)
    yield tenfold("prompt, one message of 1 MB", partial(_long_message, guard), 1000)
    for streaming in ("hold", "live"):
        streaming_guard = Guard(policy_file=TEN_RULES, streaming=streaming)
        for name, api in _STREAMS.items():
            yield tenfold(f"300 chunks, {name}, {streaming}", partial(_stream, streaming_guard, *api), 300)
    yield tenfold("20 turns of a session", partial(_turns, guard), 20)
    with tempfile.TemporaryDirectory() as folder:
        yield tenfold("report on an audit file of 200 runs", partial(_report, Path(folder)), 200)


def tenfold(label: str, work_of_size: Callable[[int], Work], size: int) -> Figure:
    def mean_time(work: Work, count: int) -> list[float]:
        started = PROCESSOR_TIME()
        for _ in range(count):
            work()
        return [(PROCESSOR_TIME() - started) / count]

    # The small one runs ten times, so that both meet as many garbage collections and interruptions.
    small, large = partial(mean_time, work_of_size(size), 10), partial(mean_time, work_of_size(10 * size), 1)
    return Rounds(ROUNDS, small=small, large=large).figure(
        label, Target(12), lambda small, large: (large, small)
    )


def _call(guard: Guard, messages: list[dict]) -> Callable[..., None]:
    client, body = client_without_network(), orjson.dumps({"model": MODEL, "messages": messages})

    def work(session: str | None = None) -> None:
        with guard.scope(session=session):
            client.post(CHAT_PATH, content=body).raise_for_status()

    return work


def _long_message(guard: Guard, kilobytes: int) -> Work:
    text = "".join(message["content"] for message in conversation(kilobytes))
    return _call(guard, [{"role": "user", "content": text}])


def _stream(guard: Guard, api, path: str, request: dict, chunks: int) -> Work:
    body = orjson.dumps(request)
    client = client_without_network(stream_events(api, body, " word" * chunks))

    def work() -> None:
        with guard.scope():
            client.post(path, content=body).raise_for_status()

    return work


def _turns(guard: Guard, turns: int) -> Work:
    turn = _call(guard, conversation(1))

    def work() -> None:
        session = new_id()
        for _ in range(turns):
            turn(session)
        guard.end_session(session)

    return work


def _report(folder: Path, runs: int) -> Work:
    audit_file = folder / f"{runs}.jsonl"
    run = _call(Guard(policy_file=TEN_RULES, audit_file=audit_file), conversation(1))
    for _ in range(runs):
        run()

    def work() -> None:
        with redirect_stdout(io.StringIO()):
            if cli.main(["report", str(audit_file), "--json"]):
                raise RuntimeError("acs-harness report failed.")

    return work
