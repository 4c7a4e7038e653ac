"""Bedrock: Converse, and InvokeModel for Anthropic's models. Streams are AWS event frames."""

import base64
import json
import struct
import zlib

from tests.support.provider import anthropic
from tests.support.provider.script import PAUSE, argument_pieces, text_events

STREAM_TYPE = "application/vnd.amazon.eventstream"
_VERBS = ("converse", "converse-stream", "invoke", "invoke-with-response-stream")


def matches(path):
    return path.startswith("/model/") and path.rpartition("/")[2] in _VERBS


def plain(request, answer):
    if request.path.endswith("/invoke"):
        return anthropic.plain(request, answer)
    blocks = [{"text": answer.text}] if answer.text else []
    blocks += [{"toolUse": _tool_use(call) | {"input": call.arguments}} for call in answer.tool_calls]
    return {
        "output": {"message": {"role": "assistant", "content": blocks}},
        **_stop(answer),
        **_meter(answer),
    }


def stream(request, answer):
    if "/invoke" in request.path:
        for event in anthropic.stream(request, answer):
            data = b"" if event is PAUSE else event.partition(b"data: ")[2].strip()
            yield _frame("chunk", bytes=base64.b64encode(data).decode()) if data else PAUSE
        return
    yield _frame("messageStart", role="assistant")
    yield from text_events(answer, lambda piece: _delta(0, text=piece))
    yield _frame("contentBlockStop", contentBlockIndex=0)
    for index, call in enumerate(answer.tool_calls, start=1):
        yield _frame("contentBlockStart", contentBlockIndex=index, start={"toolUse": _tool_use(call)})
        for piece in argument_pieces(call):
            yield _delta(index, toolUse={"input": piece})
        yield _frame("contentBlockStop", contentBlockIndex=index)
    yield _frame("messageStop", **_stop(answer))
    yield _frame("metadata", **_meter(answer))


def _tool_use(call):
    return {"toolUseId": call.id, "name": call.name}


def _stop(answer):
    return {"stopReason": "tool_use" if answer.tool_calls else "end_turn"}


def _meter(answer):
    usage = answer.usage
    counts = {
        "inputTokens": usage.input - usage.cached,
        "cacheReadInputTokens": usage.cached,
        "outputTokens": usage.output,
        "totalTokens": usage.input + usage.output,
    }
    return {"usage": counts, "metrics": {"latencyMs": 1}}


def _delta(index, **delta):
    return _frame("contentBlockDelta", contentBlockIndex=index, delta=delta)


def _frame(name, **payload):
    fields = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    head = b"".join(
        struct.pack(f">B{len(key)}sBH{len(value)}s", len(key), key.encode(), 7, len(value), value.encode())
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(head) + len(body), len(head))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + head + body
    return message + struct.pack(">I", zlib.crc32(message))
