"""Answers in each block-structured format, made from the pieces of a text. Most also call a tool with it."""

import json

from tests.core.formats.sdk_bench import (
    FRAMES,
    JSON,
    NDJSON,
    SSE,
    as_chunks,
    as_events,
    as_frames,
    as_json,
    as_lines,
)

GEMINI_USAGE = {
    "promptTokenCount": 100,
    "cachedContentTokenCount": 60,
    "candidatesTokenCount": 20,
    "thoughtsTokenCount": 5,
    "totalTokenCount": 125,
}
ANTHROPIC_USAGE = {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}
CONVERSE_USAGE = {
    "inputTokens": 30,
    "outputTokens": 25,
    "totalTokens": 125,
    "cacheReadInputTokens": 60,
    "cacheWriteInputTokens": 10,
}
METRICS = {"amazon-bedrock-invocationMetrics": {"inputTokenCount": 100, "outputTokenCount": 25}}


def arguments(pieces):
    return {"note": "".join(pieces)}


def argument_pieces(pieces):
    return ["", '{"note": "', *(json.dumps(piece)[1:-1] for piece in pieces), '"}']


def gemini_chunks(pieces):
    def chunk(part, **more):
        candidate = {"content": {"role": "model", "parts": [part]}, **more}
        return {"candidates": [candidate], "modelVersion": "gemini-x-001", "responseId": "r1"}

    call = {"functionCall": {"name": "save", "args": arguments(pieces)}, "thoughtSignature": "c2ln"}
    closing = chunk(
        call,
        finishReason="STOP",
        groundingMetadata={"groundingSupports": [{"segment": {"text": "".join(pieces)}}]},
        logprobsResult={"chosenCandidates": [{"token": piece} for piece in pieces]},
    )
    return [
        *(chunk({"text": piece}) for piece in pieces),
        closing | {"usageMetadata": GEMINI_USAGE, "later": 7},
    ]


def gemini_whole(pieces):
    *opening, whole = gemini_chunks(pieces)
    whole["candidates"][0]["content"]["parts"][:0] = [
        c["candidates"][0]["content"]["parts"][0] for c in opening
    ]
    return whole


def interaction(pieces):
    return {
        "id": "r1",
        "model": "gemini-x-001",
        "status": "requires_action",
        "steps": [
            {"type": "model_output", "content": [{"type": "text", "text": "".join(pieces)}]},
            {"type": "function_call", "id": "c1", "name": "save", "arguments": arguments(pieces)},
        ],
        "usage": {"total_input_tokens": 100, "total_output_tokens": 20, "total_thought_tokens": 5},
        "later": 7,
    }


def interaction_events(pieces):
    def step(index, opening, deltas):
        yield {"event_type": "step.start", "index": index, "step": opening}
        yield from ({"event_type": "step.delta", "index": index, "delta": delta} for delta in deltas)
        yield {"event_type": "step.stop", "index": index}

    return [
        {"event_type": "interaction.created", "interaction": {"id": "r1", "status": "in_progress"}},
        *step(0, {"type": "model_output"}, [{"type": "text", "text": piece} for piece in pieces]),
        *step(
            1,
            {"type": "function_call", "id": "c1", "name": "save", "arguments": {}},
            [{"type": "arguments_delta", "arguments": piece} for piece in argument_pieces(pieces)],
        ),
        {"event_type": "interaction.completed", "interaction": interaction(pieces)},
    ]


def anthropic_message(content, **more):
    opening = {"id": "r1", "type": "message", "role": "assistant", "model": "claude-x-1", "later": 7}
    return {**opening, "content": content, "usage": ANTHROPIC_USAGE | {"output_tokens": 25}, **more}


def anthropic_whole(pieces):
    call = {"type": "tool_use", "id": "c1", "name": "save", "input": arguments(pieces)}
    return anthropic_message([{"type": "text", "text": "".join(pieces)}, call], stop_reason="tool_use")


def anthropic_stream(*blocks, stop_reason="end_turn"):
    """`blocks` are pairs of an opening and its deltas."""
    opening = anthropic_message([], usage=ANTHROPIC_USAGE | {"output_tokens": 1})
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    usage = {"output_tokens": 25, "input_tokens": None}
    closing = {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}
    return [*events, closing, {"type": "message_stop"}]


def input_deltas(pieces):
    return [{"type": "input_json_delta", "partial_json": piece} for piece in argument_pieces(pieces)]


def anthropic_events(pieces):
    return anthropic_stream(
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces]),
        ({"type": "tool_use", "id": "c1", "name": "save", "input": {}}, input_deltas(pieces)),
        stop_reason="tool_use",
    )


def converse_whole(pieces):
    call = {"toolUse": {"toolUseId": "c1", "name": "save", "input": arguments(pieces)}}
    message = {"role": "assistant", "content": [{"text": "".join(pieces)}, call]}
    return {"output": {"message": message}, "stopReason": "tool_use", "usage": CONVERSE_USAGE, "later": 7}


def converse_delta(index, delta):
    return {"contentBlockDelta": {"contentBlockIndex": index, "delta": delta}}


def converse_events(pieces):
    start = {"toolUse": {"toolUseId": "c1", "name": "save"}}
    return [
        {"messageStart": {"role": "assistant"}},
        *(converse_delta(0, {"text": piece}) for piece in pieces),
        {"contentBlockStop": {"contentBlockIndex": 0}},
        {"contentBlockStart": {"contentBlockIndex": 1, "start": start}},
        *(converse_delta(1, {"toolUse": {"input": piece}}) for piece in argument_pieces(pieces)),
        {"contentBlockStop": {"contentBlockIndex": 1}},
        {"messageStop": {"stopReason": "tool_use"}},
        {"metadata": {"usage": CONVERSE_USAGE, "metrics": {"latencyMs": 5}, "later": 7}},
    ]


def chat_chunks(pieces):
    call = {"index": 0, "id": "c1", "function": {"name": "save", "arguments": json.dumps(arguments(pieces))}}
    closing = {"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
    opening = [{"choices": [{"index": 0, "delta": {"content": piece}}]} for piece in pieces]
    return [*opening, {"choices": [closing], "later": 7, **METRICS}]


def llama_chunks(pieces):
    closing = {"generation": "", "stop_reason": "stop", "later": 7, **METRICS}
    return [*({"generation": piece, "stop_reason": None} for piece in pieces), closing]


def ollama_lines(pieces):
    def line(**message):
        return {
            "model": "llama:8b",
            "message": {"role": "assistant", "content": "", **message},
            "done": False,
        }

    call = line(tool_calls=[{"function": {"name": "save", "arguments": arguments(pieces)}}])
    closing = {"done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 25, "later": 7}
    texts = [line(content=piece) | {"logprobs": [{"token": piece, "logprob": -1}]} for piece in pieces]
    return [*texts, call, line() | closing]


def ollama_whole(pieces):
    *_, call, closing = ollama_lines(pieces)
    return closing | {"message": call["message"] | {"content": "".join(pieces)}}


_GEMINI = "/v1beta/models/g:"
_CHAT = {"model": "m", "messages": []}
_INVOKE = "/invoke-with-response-stream"

# The request's target and body, the answer's type, and how to make the answer from pieces of text.
STREAMS = {
    "gemini": (_GEMINI + "streamGenerateContent?alt=sse", {}, SSE, lambda p: as_events(gemini_chunks(p))),
    "gemini array": (
        _GEMINI + "streamGenerateContent",
        {},
        JSON,
        lambda p: json.dumps(gemini_chunks(p), indent=2, ensure_ascii=False).encode(),
    ),
    "interactions": (
        "/v1beta/interactions",
        {"model": "g", "input": "hi", "stream": True},
        SSE,
        lambda p: as_events(interaction_events(p), "event_type") + b"data: [DONE]\n\n",
    ),
    "anthropic": ("/v1/messages", _CHAT, SSE, lambda p: as_events(anthropic_events(p), "type")),
    "converse": ("/model/m/converse-stream", {}, FRAMES, lambda p: as_frames(converse_events(p))),
    "bedrock anthropic": (
        "/model/anthropic.c" + _INVOKE,
        _CHAT,
        FRAMES,
        lambda p: as_chunks(anthropic_events(p)),
    ),
    "bedrock nova": (
        "/model/amazon.nova" + _INVOKE,
        {"messages": [], "inferenceConfig": {}},
        FRAMES,
        lambda p: as_chunks(converse_events(p)),
    ),
    "bedrock chat": ("/model/openai.gpt-oss" + _INVOKE, _CHAT, FRAMES, lambda p: as_chunks(chat_chunks(p))),
    "bedrock llama": (
        "/model/meta.llama3" + _INVOKE,
        {"prompt": "hi"},
        FRAMES,
        lambda p: as_chunks(llama_chunks(p)),
    ),
    "ollama": ("/api/chat", _CHAT, NDJSON, lambda p: as_lines(ollama_lines(p))),
}
WHOLE_ANSWERS = {
    "gemini whole": (_GEMINI + "generateContent", {}, JSON, lambda p: as_json(gemini_whole(p))),
    "interactions whole": (
        "/v1beta/interactions",
        {"model": "g", "input": "hi"},
        JSON,
        lambda p: as_json(interaction(p) | {"output_text": "".join(p)}),
    ),
    "anthropic whole": ("/v1/messages", _CHAT, JSON, lambda p: as_json(anthropic_whole(p))),
    "converse whole": ("/model/m/converse", {}, JSON, lambda p: as_json(converse_whole(p))),
    "ollama whole": ("/api/chat", _CHAT | {"stream": False}, JSON, lambda p: as_json(ollama_whole(p))),
}
ANSWERS = STREAMS | WHOLE_ANSWERS
