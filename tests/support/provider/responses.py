"""OpenAI Responses, with compaction and token counting."""

import itertools
import json

from tests.support.provider.script import argument_pieces, sse, text_events


def matches(path):
    return path.endswith(("/responses", "/responses/compact", "/responses/input_tokens"))


def plain(request, answer):
    if request.path.endswith("/input_tokens"):
        return {"object": "response.input_tokens", "input_tokens": answer.usage.input}
    if request.path.endswith("/compact"):
        return {
            "id": answer.id,
            "object": "response.compaction",
            "created_at": 1,
            "output": [{"id": f"cmp_{answer.id}", "type": "compaction", "encrypted_content": "b3BhcXVl"}],
            "usage": _usage(answer.usage),
        }
    return {
        "id": answer.id,
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": answer.model,
        "output": ([_message(answer)] if answer.text else []) + [_call(call) for call in answer.tool_calls],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": _usage(answer.usage),
    }


def stream(request, answer):
    sequence = itertools.count()

    def event(name, /, **fields):
        kind = f"response.{name}"
        return sse({"type": kind, "sequence_number": next(sequence), **fields}, kind)

    final = plain(request, answer)
    opening = final | {"status": "in_progress", "output": [], "usage": None}
    yield event("created", response=opening)
    yield event("in_progress", response=opening)
    if answer.text:
        item = _message(answer)
        (part,) = item["content"]
        at = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        yield event("output_item.added", output_index=0, item=item | {"status": "in_progress", "content": []})
        yield event("content_part.added", **at, part=part | {"text": ""})
        yield from text_events(
            answer, lambda piece: event("output_text.delta", **at, delta=piece, logprobs=[])
        )
        yield event("output_text.done", **at, text=answer.text, logprobs=[])
        yield event("content_part.done", **at, part=part)
        yield event("output_item.done", output_index=0, item=item)
    for index, call in enumerate(answer.tool_calls, start=1 if answer.text else 0):
        item = _call(call)
        at = {"item_id": item["id"], "output_index": index}
        opened = item | {"status": "in_progress", "arguments": ""}
        yield event("output_item.added", output_index=index, item=opened)
        for piece in argument_pieces(call):
            yield event("function_call_arguments.delta", **at, delta=piece)
        yield event("function_call_arguments.done", **at, name=call.name, arguments=item["arguments"])
        yield event("output_item.done", output_index=index, item=item)
    yield event("completed", response=final)


def _message(answer):
    return {
        "id": f"msg_{answer.id}",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": answer.text, "annotations": []}],
    }


def _call(call):
    return {
        "id": f"fc_{call.id}",
        "type": "function_call",
        "status": "completed",
        "call_id": call.id,
        "name": call.name,
        "arguments": json.dumps(call.arguments),
    }


def _usage(usage):
    return {
        "input_tokens": usage.input,
        "output_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
