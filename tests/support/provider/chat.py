"""OpenAI chat completions."""

import json

from tests.support.provider.script import argument_pieces, sse, text_events


def matches(path):
    return path.endswith("/chat/completions")


def plain(request, answer):
    message = {"role": "assistant", "content": answer.text}
    if answer.tool_calls:
        message["tool_calls"] = [_tool_call(call, json.dumps(call.arguments)) for call in answer.tool_calls]
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(answer)}
    return _head(answer, "chat.completion") | {"choices": [choice], "usage": _usage(answer.usage)}


def stream(request, answer):
    head = _head(answer, "chat.completion.chunk")

    def chunk(delta, finish_reason=None):
        return sse(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})

    yield chunk({"role": "assistant", "content": "" if answer.text else None})
    yield from text_events(answer, lambda piece: chunk({"content": piece}))
    for index, call in enumerate(answer.tool_calls):
        yield chunk({"tool_calls": [{"index": index, **_tool_call(call, "")}]})
        for piece in argument_pieces(call):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, _finish_reason(answer))
    if (request.json.get("stream_options") or {}).get("include_usage"):
        yield sse(head | {"choices": [], "usage": _usage(answer.usage)})
    yield sse("[DONE]")


def _head(answer, kind):
    return {"id": answer.id, "object": kind, "created": 1, "model": answer.model}


def _tool_call(call, arguments):
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _finish_reason(answer):
    return "tool_calls" if answer.tool_calls else "stop"


def _usage(usage):
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
