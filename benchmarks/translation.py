"""Translating a request of 200 KB, over parsing and writing it with the standard `json` module."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial

from acs_harness.formats.recognition import recognise
from acs_harness.translation import Translation
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Target, timed
from benchmarks.workload import conversation

TARGET = Target(2)
_ARGUMENTS = {"order": "4711"}


def _anthropic(said: str, answered: str, call_id: str, found: str) -> list[dict]:
    call = {"type": "tool_use", "id": call_id, "name": "orders", "input": _ARGUMENTS}
    return [
        {"role": "user", "content": said},
        {"role": "assistant", "content": [{"type": "text", "text": answered}, call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": found}]},
    ]


def _gemini(said: str, answered: str, call_id: str, found: str) -> list[dict]:
    call = {"functionCall": {"name": "orders", "args": _ARGUMENTS}}
    return [
        {"role": "user", "parts": [{"text": said}]},
        {"role": "model", "parts": [{"text": answered}, call]},
        {"role": "user", "parts": [{"functionResponse": {"name": "orders", "response": {"result": found}}}]},
    ]


def _responses(said: str, answered: str, call_id: str, found: str) -> list[dict]:
    return [
        {"role": "user", "content": said},
        {"role": "assistant", "content": [{"type": "output_text", "text": answered}]},
        {"type": "function_call", "call_id": call_id, "name": "orders", "arguments": json.dumps(_ARGUMENTS)},
        {"type": "function_call_output", "call_id": call_id, "output": found},
    ]


def _converse(said: str, answered: str, call_id: str, found: str) -> list[dict]:
    call = {"toolUse": {"toolUseId": call_id, "name": "orders", "input": _ARGUMENTS}}
    return [
        {"role": "user", "content": [{"text": said}]},
        {"role": "assistant", "content": [{"text": answered}, call]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": call_id, "content": [{"text": found}]}}]},
    ]


def _ollama(said: str, answered: str, call_id: str, found: str) -> list[dict]:
    call = {"function": {"name": "orders", "arguments": _ARGUMENTS}}
    return [
        {"role": "user", "content": said},
        {"role": "assistant", "content": answered, "tool_calls": [call]},
        {"role": "tool", "tool_name": "orders", "content": found},
    ]


# Each format's path, the member that holds its history, its other members, and one round of a tool loop.
FORMATS = {
    "Anthropic": ("/v1/messages", "messages", {"model": "m", "max_tokens": 99}, _anthropic),
    "Gemini": ("/v1beta/models/m:generateContent", "contents", {}, _gemini),
    "Responses": ("/v1/responses", "input", {"model": "m"}, _responses),
    "Converse": ("/model/m/converse", "messages", {}, _converse),
    "Ollama": ("/api/chat", "messages", {"model": "m"}, _ollama),
}


def _translate(path: str, body: bytes) -> bytes:
    return Translation(recognise("POST", path, "", "application/json", lambda: body), "local").encode()


def _parse_and_write(body: bytes) -> bytes:
    return json.dumps(json.loads(body)).encode()


def figures() -> Iterator[Figure]:
    texts = [message["content"] for message in conversation(201)]
    for name, (path, member, rest, one_round) in FORMATS.items():
        rounds = (one_round(*texts[at : at + 2], f"call_{at}", texts[at + 2]) for at in range(0, 201, 3))
        body = json.dumps({**rest, member: [item for items in rounds for item in items]}).encode()
        yield Rounds(
            20,
            ours=partial(timed, partial(_translate, path, body), 5, PROCESSOR_TIME),
            standard=partial(timed, partial(_parse_and_write, body), 5, PROCESSOR_TIME),
        ).figure(f"{name}, 200 KB", TARGET, lambda ours, standard: (ours, standard))
