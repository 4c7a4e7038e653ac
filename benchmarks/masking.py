"""Processor time of a whole masked call for ten times the input, over that for the input."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import httpx
import orjson

from acs_harness import Guard
from acs_harness.protocol.placeholders import PLACEHOLDER
from benchmarks.measure import Figure
from benchmarks.scaling import Work, tenfold
from benchmarks.workload import CHAT_PATH, JSON_TYPE, MODEL, conversation
from tests.support.provider import Answer, ToolCall, chat

POLICY = "version: 2\nrules: [{id: personal, mask: {detect: [email], keys: [customer_name]}}]"


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        policy = Path(folder, "policy.yaml")
        policy.write_text(POLICY, encoding="utf-8")
        guard = Guard(policy_file=policy)
    yield tenfold("100 addresses in one message", partial(_call, guard, _addresses), 100)
    yield tenfold("100 names in a tool's result, and in prose", partial(_call, guard, _names), 100)
    yield tenfold("20 KB of prose with one address", partial(_call, guard, _prose), 20)


def _addresses(size: int) -> list[str]:
    return [", ".join(f"user{number}@example.com" for number in range(size))]


def _names(size: int) -> list[str]:
    names = [f"Ada No{number}" for number in range(size)]
    return [orjson.dumps([{"customer_name": name} for name in names]).decode(), " and ".join(names)]


def _prose(kilobytes: int) -> list[str]:
    return ["".join(message["content"] for message in conversation(kilobytes)) + " ada@example.com"]


def _call(guard: Guard, texts_of_size: Callable[[int], list[str]], size: int) -> Work:
    client = httpx.Client(
        transport=httpx.MockTransport(_repeat), base_url="http://127.0.0.1", headers=JSON_TYPE
    )
    texts, serial = texts_of_size(size), count()

    def work() -> None:
        # Blanks that differ each time keep the text out of the Guardian's cache, and leave JSON valid.
        blanks = f"{next(serial):b}".translate(str.maketrans("01", " \n"))
        messages = [{"role": "user", "content": text + blanks} for text in texts]
        with guard.scope():
            client.post(
                CHAT_PATH, content=orjson.dumps({"model": MODEL, "messages": messages})
            ).raise_for_status()

    return work


def _repeat(request: httpx.Request) -> httpx.Response:
    """The model repeats each placeholder, in its text and in a tool call."""
    placeholders = re.findall(PLACEHOLDER, request.content.decode())
    answer = Answer(" ".join(placeholders), [ToolCall("send", {"to": placeholders})], model=MODEL)
    return httpx.Response(200, headers=JSON_TYPE, content=iter([orjson.dumps(chat.plain(None, answer))]))
