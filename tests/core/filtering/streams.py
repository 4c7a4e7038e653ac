"""Each streamed format: a stream of reasoning and then text, and how to read the two back."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass

from botocore.eventstream import EventStreamBuffer

from tests.support.provider.bedrock import STREAM_TYPE, _frame
from tests.support.provider.script import sse

PROMPT = "Write to ada@example.com."
_MESSAGES = [{"role": "user", "content": PROMPT}]


@dataclass(frozen=True)
class Format:
    path: str
    request: dict
    # events(thoughts, pieces, signed) gives the JSON of each event.
    events: Callable
    # Paths to an event's reasoning and to its text.
    thought_at: tuple
    text_at: tuple
    framing: str = "sse"

    @property
    def content_type(self):
        others = {"lines": "application/x-ndjson", "array": "application/json", "sse": "text/event-stream"}
        return others.get(self.framing, STREAM_TYPE)

    def frames(self, events):
        if self.framing == "sse":
            return [sse(event) for event in events]
        if self.framing == "lines":
            return [json.dumps(event).encode() + b"\n" for event in events]
        if self.framing == "array":
            return [
                (b",\r\n" if n else b"[") + json.dumps(each).encode() for n, each in enumerate(events)
            ] + [b"]"]
        if self.framing == "chunks":
            return [_frame("chunk", bytes=base64.b64encode(json.dumps(e).encode()).decode()) for e in events]
        return [_frame(name, **value) for event in events for name, value in event.items()]

    def parse(self, body):
        """The events in a whole body, or in the start of one."""
        if self.framing in ("sse", "lines"):
            return [json.loads(line.removeprefix(b"data: ")) for line in body.split(b"\n") if line]
        if self.framing == "array":
            return json.loads(body.rstrip(b"]") + b"]") if body else []
        frames = EventStreamBuffer()
        frames.add_data(body)
        named = [(frame.headers[":event-type"], json.loads(frame.payload)) for frame in frames]
        if self.framing == "chunks":
            return [json.loads(base64.b64decode(value["bytes"])) for _, value in named]
        return [{name: value} for name, value in named]

    def texts(self, events):
        return [text for event in events if (text := _at(event, self.text_at)) is not None]

    def thoughts(self, events):
        return [text for event in events if (text := _at(event, self.thought_at)) is not None]


def _at(node, path):
    """A step that is a dict is a condition on the node."""
    for step in path:
        if isinstance(step, dict):
            node = node if all(node.get(key) == value for key, value in step.items()) else None
        else:
            node = (node[step] if step < len(node) else None) if isinstance(step, int) else node.get(step)
        if node is None:
            return None
    return node if path else None


def _chat(thoughts, pieces, signed):
    def chunk(delta, **more):
        return {
            "id": "c1",
            "object": "chat.completion.chunk",
            "choices": [{"index": 0, "delta": delta, **more}],
        }

    yield chunk({"role": "assistant"})
    for thought in thoughts:
        details = [{"type": "reasoning.text", "index": 0, "text": thought}]
        yield chunk({"reasoning": thought, "reasoning_details": details})
    if signed:
        yield chunk({"reasoning_details": [{"type": "reasoning.text", "index": 0, "signature": "c2ln"}]})
    yield from (chunk({"content": piece}) for piece in pieces)
    yield chunk({}, finish_reason="stop")


def _completions(thoughts, pieces, signed):
    yield from ({"choices": [{"index": 0, "text": piece}]} for piece in pieces)
    yield {"choices": [{"index": 0, "finish_reason": "stop"}]}


def _responses(thoughts, pieces, signed):
    def event(name, **members):
        return {"type": f"response.{name}", **members}

    summary = {"type": "summary_text", "text": "".join(thoughts)}
    part = {"type": "output_text", "text": "".join(pieces), "annotations": []}
    reasoning = {"type": "reasoning", "id": "rs", "summary": [summary]}
    reasoning |= {"encrypted_content": "c2ln"} if signed else {}
    message = {"type": "message", "id": "m", "role": "assistant", "content": [part]}
    yield event("created", response={"id": "r", "instructions": PROMPT, "output": []})
    at = {"item_id": "rs", "output_index": 0, "summary_index": 0}
    yield event("output_item.added", output_index=0, item={"type": "reasoning", "id": "rs", "summary": []})
    yield from (event("reasoning_summary_text.delta", **at, delta=thought) for thought in thoughts)
    yield event("reasoning_summary_text.done", **at, text=summary["text"])
    yield event("reasoning_summary_part.done", **at, part=summary)
    yield event("output_item.done", output_index=0, item=reasoning)
    at = {"item_id": "m", "output_index": 1, "content_index": 0}
    yield event("output_item.added", output_index=1, item=message | {"content": []})
    yield event("content_part.added", **at, part=part | {"text": ""})
    yield from (event("output_text.delta", **at, delta=piece, logprobs=[]) for piece in pieces)
    yield event("output_text.done", **at, text=part["text"])
    yield event("content_part.done", **at, part=part)
    yield event("output_item.done", output_index=1, item=message)
    yield event("completed", response={"id": "r", "status": "completed", "output": [reasoning, message]})


def _anthropic(thoughts, pieces, signed):
    def delta(index, kind, **members):
        return {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", **members}}

    yield {"type": "message_start", "message": {"id": "m", "model": "claude", "content": []}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}}
    yield from (delta(0, "thinking", thinking=thought) for thought in thoughts)
    if signed:
        yield delta(0, "signature", signature="c2ln")
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}}
    yield from (delta(1, "text", text=piece) for piece in pieces)
    yield {"type": "content_block_stop", "index": 1}
    yield {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
    yield {"type": "message_stop"}


def _gemini(thoughts, pieces, signed):
    def chunk(part, **more):
        return {"candidates": [{"content": {"role": "model", "parts": [part]}, **more}], "modelVersion": "g"}

    signature = {"thoughtSignature": "c2ln"} if signed else {}
    yield from (chunk({"text": thought, "thought": True}) for thought in thoughts[:-1])
    yield from (chunk({"text": thought, "thought": True, **signature}) for thought in thoughts[-1:])
    yield from (chunk({"text": piece}) for piece in pieces[:-1])
    yield chunk({"text": pieces[-1]}, finishReason="STOP")


def _interactions(thoughts, pieces, signed):
    def delta(index, **members):
        return {"event_type": "step.delta", "index": index, "delta": members}

    yield {"event_type": "interaction.created", "interaction": {"id": "i", "status": "in_progress"}}
    yield {"event_type": "step.start", "index": 0, "step": {"type": "thought"}}
    yield from (delta(0, type="thought_summary", content={"type": "text", "text": each}) for each in thoughts)
    if signed:
        yield delta(0, type="thought_signature", signature="c2ln")
    yield {"event_type": "step.stop", "index": 0}
    yield {"event_type": "step.start", "index": 1, "step": {"type": "model_output"}}
    yield from (delta(1, type="text", text=piece) for piece in pieces)
    yield {"event_type": "step.stop", "index": 1}
    yield {"event_type": "interaction.completed", "interaction": {"id": "i", "status": "completed"}}


def _ollama(thoughts, pieces, signed):
    yield from ({"message": {"role": "assistant", "thinking": each}, "done": False} for each in thoughts)
    yield from ({"message": {"role": "assistant", "content": each}, "done": False} for each in pieces)
    yield {"message": {"role": "assistant"}, "done": True}


def _converse(thoughts, pieces, signed):
    def delta(index, **members):
        return {"contentBlockDelta": {"contentBlockIndex": index, "delta": members}}

    yield {"messageStart": {"role": "assistant"}}
    yield from (delta(0, reasoningContent={"text": thought}) for thought in thoughts)
    if signed:
        yield delta(0, reasoningContent={"signature": "c2ln"})
    yield {"contentBlockStop": {"contentBlockIndex": 0}}
    yield from (delta(1, text=piece) for piece in pieces)
    yield {"contentBlockStop": {"contentBlockIndex": 1}}
    yield {"messageStop": {"stopReason": "end_turn"}}


def _llama(thoughts, pieces, signed):
    yield from ({"generation": piece, "stop_reason": None} for piece in pieces)
    yield {"stop_reason": "stop"}


_CHAT = {"model": "m", "messages": _MESSAGES, "stream": True}
_GEMINI = {"contents": [{"role": "user", "parts": [{"text": PROMPT}]}]}
_GEMINI_PART = ("candidates", 0, "content", "parts", 0)
_GEMINI_AT = ((*_GEMINI_PART, {"thought": True}, "text"), (*_GEMINI_PART, {"thought": None}, "text"))
_BLOCK = ("contentBlockDelta", "delta")
_CONVERSE_AT = ((*_BLOCK, "reasoningContent", "text"), (*_BLOCK, "text"))
_CONVERSE = {"messages": [{"role": "user", "content": [{"text": PROMPT}]}]}
_INVOKE = "/model/{}/invoke-with-response-stream"
_DELTA = ("choices", 0, "delta")

FORMATS = {
    "chat": Format("/v1/chat/completions", _CHAT, _chat, (*_DELTA, "reasoning"), (*_DELTA, "content")),
    "completions": Format(
        "/v1/completions",
        {"model": "m", "prompt": PROMPT, "stream": True},
        _completions,
        (),
        ("choices", 0, "text"),
    ),
    "responses": Format(
        "/v1/responses",
        {"model": "m", "input": PROMPT, "stream": True},
        _responses,
        ({"type": "response.reasoning_summary_text.delta"}, "delta"),
        ({"type": "response.output_text.delta"}, "delta"),
    ),
    "anthropic": Format(
        "/v1/messages", _CHAT | {"max_tokens": 99}, _anthropic, ("delta", "thinking"), ("delta", "text")
    ),
    "gemini": Format("/v1beta/models/g:streamGenerateContent?alt=sse", _GEMINI, _gemini, *_GEMINI_AT),
    "gemini-array": Format("/v1beta/models/g:streamGenerateContent", _GEMINI, _gemini, *_GEMINI_AT, "array"),
    "interactions": Format(
        "/v1beta/interactions",
        {"model": "g", "input": PROMPT, "stream": True},
        _interactions,
        ("delta", "content", "text"),
        ("delta", "text"),
    ),
    "ollama": Format("/api/chat", _CHAT, _ollama, ("message", "thinking"), ("message", "content"), "lines"),
    "converse": Format("/model/m/converse-stream", _CONVERSE, _converse, *_CONVERSE_AT, "frames"),
    "nova": Format(_INVOKE.format("amazon.nova-pro-v1"), _CONVERSE, _converse, *_CONVERSE_AT, "chunks"),
    "llama": Format(_INVOKE.format("meta.llama3"), {"prompt": PROMPT}, _llama, (), ("generation",), "chunks"),
}
SIGNING = ("chat", "responses", "anthropic", "gemini", "interactions", "converse")
