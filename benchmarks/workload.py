"""The prompts, answers and policies that the benchmarks share."""

from __future__ import annotations

import itertools
import logging
import random
from collections.abc import Iterable
from pathlib import Path

import httpx

from tests.support.provider import PAUSE, Answer, Received, chat

NO_RULES = Path(__file__).with_name("no_rules.yaml")
TEN_RULES = Path(__file__).with_name("ten_rules.yaml")
CARDS = Path(__file__).with_name("cards.yaml")
BOTH_WAIT = Path(__file__).with_name("both_wait.yaml")
MODEL = "gpt-4.1-mini"
ANSWER = "Order 17 left the warehouse today and arrives on Friday."
CHAT_PATH = "/v1/chat/completions"
JSON_TYPE = {"content-type": "application/json"}

# It warns that budgets are kept in memory.
logging.getLogger("acs_harness.guardian").setLevel(logging.ERROR)

_SENTENCES = [
    "The customer asked where order 4711 is and when it will arrive. ",
    'She wrote: "Please send it to the office, not to my home."\n',
    "Our warehouse ships on weekdays, and the carrier needs two days. ",
    "A refund goes back to the card that paid, within a week.\n",
    "The invoice lists three items, a discount and the tax. ",
]
_tickets = itertools.count(1)


def conversation(kilobytes: int) -> list[dict[str, str]]:
    """One message for each kilobyte. The last is the user's."""
    choose = random.Random(kilobytes).choices
    return [
        {"role": "user" if left % 2 else "assistant", "content": "".join(choose(_SENTENCES, k=20))[:1000]}
        for left in range(kilobytes, 0, -1)
    ]


def new_conversation(kilobytes: int) -> list[dict[str, str]]:
    """The same, but no message was seen before, so that nothing remembered can stand in for a search."""
    return [
        message | {"content": f"Ticket {next(_tickets)}. {message['content']}"}
        for message in conversation(kilobytes)
    ]


def chat_request(kilobytes: int) -> dict:
    return {"model": MODEL, "messages": conversation(kilobytes)}


def chat_answer() -> dict:
    return chat.plain(None, Answer(ANSWER, model=MODEL))


def stream_events(api, request: bytes, text: str) -> list:
    """One event for each word, and `PAUSE` after the first. `api` is a module of the test provider."""
    return list(api.stream(Received("POST", "", "", {}, request), Answer(text, model=MODEL)))


def client_without_network(events: Iterable | None = None) -> httpx.Client:
    """Answers at once from memory, so that a call's time is nearly all the harness's."""
    if events is None:
        headers, chunks = JSON_TYPE, [httpx.Response(200, json=chat_answer()).content]
    else:
        headers = {"content-type": "text/event-stream"}
        chunks = [event for event in events if event is not PAUSE]
    transport = httpx.MockTransport(lambda _: httpx.Response(200, headers=headers, content=iter(chunks)))
    return httpx.Client(transport=transport, base_url="http://127.0.0.1", headers=JSON_TYPE)
