"""Ordinary answers, cut into pieces as a model streams them, and a provider that sends a long one."""

from __future__ import annotations

import itertools
import re
from collections.abc import AsyncIterator

import orjson
from starlette.applications import Starlette
from starlette.responses import StreamingResponse
from starlette.routing import Route

from benchmarks.workload import CHAT_PATH

SENTENCES = [
    "Thanks for waiting. I looked at your order, and it left the warehouse this morning.",
    "The short answer is yes, although there are a few things to check first.",
    "Sure! Here is a summary of the three proposals that the committee discussed.",
    "A hash table keeps its entries in an array, and finds them by a function of the key.",
    "I'm sorry to hear that. Could you tell me when the problem began?",
    "Paris is the capital of France, and has been for most of the last thousand years.",
    "To reset the device, hold the button for 10 seconds until the light turns blue.",
    "Certainly. First, open the settings page and choose the second tab.",
]
CHUNKS = 2000


def tokens(text: str) -> list[str]:
    """A common word is one token, and so is an ending or a mark."""
    return re.findall(r"[ ']?\w+| ?[^\w ]", text)


def long_answer() -> list[str]:
    return list(itertools.islice(itertools.cycle(tokens(" " + " ".join(SENTENCES))), CHUNKS))


def chunk(piece: str) -> dict:
    choice = {"index": 0, "delta": {"content": piece}, "finish_reason": None}
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}


async def _events() -> AsyncIterator[bytes]:
    for piece in long_answer():
        yield b"data: %s\n\n" % orjson.dumps(chunk(piece))
    yield b"data: [DONE]\n\n"


_answer = Route(
    CHAT_PATH, lambda _: StreamingResponse(_events(), media_type="text/event-stream"), methods=["POST"]
)
provider = Starlette(routes=[_answer])
