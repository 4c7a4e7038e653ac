"""Ollama's own chat API, which streams JSON lines unless told not to."""

import json

from tests.support.provider.script import text_events

STREAM_TYPE = "application/x-ndjson"


def matches(path):
    return path == "/api/chat"


def is_stream(request):
    return request.json.get("stream", True)


def plain(request, answer):
    counts = {"prompt_eval_count": answer.usage.input, "eval_count": answer.usage.output}
    return _part(answer, answer.text or "", answer.tool_calls) | {
        "done": True,
        "done_reason": "stop",
        **counts,
    }


def stream(request, answer):
    yield from text_events(answer, lambda piece: _line(_part(answer, piece)))
    if answer.tool_calls:
        yield _line(_part(answer, "", answer.tool_calls))
    yield _line(plain(request, answer) | {"message": {"role": "assistant", "content": ""}})


def _part(answer, text, calls=()):
    message = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [
            {"function": {"name": call.name, "arguments": call.arguments}} for call in calls
        ]
    return {"model": answer.model, "created_at": "2026-01-01T00:00:00Z", "message": message, "done": False}


def _line(part):
    return json.dumps(part).encode() + b"\n"
