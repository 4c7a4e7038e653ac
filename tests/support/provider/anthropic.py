"""Anthropic Messages, with token counting."""

from tests.support.provider.script import argument_pieces, sse, text_events


def matches(path):
    return path.endswith(("/v1/messages", "/v1/messages/count_tokens"))


def plain(request, answer):
    usage = answer.usage
    if request.path.endswith("/count_tokens"):
        return {"input_tokens": usage.input}
    text = [{"type": "text", "text": answer.text}] if answer.text else []
    return {
        "id": answer.id,
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": text + [_tool_use(call) for call in answer.tool_calls],
        "stop_reason": "tool_use" if answer.tool_calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input - usage.cached,
            "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": 0,
            "output_tokens": usage.output,
        },
    }


def stream(request, answer):
    final = plain(request, answer)
    opening = final | {"content": [], "stop_reason": None, "usage": final["usage"] | {"output_tokens": 1}}
    yield _event("message_start", message=opening)
    if answer.text:
        yield _event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        yield from text_events(answer, lambda piece: _delta(0, type="text_delta", text=piece))
        yield _event("content_block_stop", index=0)
    for index, call in enumerate(answer.tool_calls, start=1 if answer.text else 0):
        yield _event("content_block_start", index=index, content_block=_tool_use(call) | {"input": {}})
        for piece in argument_pieces(call):
            yield _delta(index, type="input_json_delta", partial_json=piece)
        yield _event("content_block_stop", index=index)
    closing = {"stop_reason": final["stop_reason"], "stop_sequence": None}
    yield _event("message_delta", delta=closing, usage={"output_tokens": answer.usage.output})
    yield _event("message_stop")


def _tool_use(call):
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}


def _event(kind, **fields):
    return sse({"type": kind, **fields}, kind)


def _delta(index, **delta):
    return _event("content_block_delta", index=index, delta=delta)
