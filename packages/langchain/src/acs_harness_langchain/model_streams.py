"""A model's streams: the chunks that it yields, and the tokens that it gives to its callbacks."""

from __future__ import annotations

import copy
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk

from acs_harness.adapter import Chunk, Editable, Flow, Invoke, spread
from acs_harness_langchain.content import MessageView, is_call
from acs_harness_langchain.model_answers import finish_reason_in

_KINDS = ("text", "reasoning")


def read_chat_chunk(item: ChatGenerationChunk) -> Chunk:
    message: Any = item.message
    view = MessageView(message)
    parts, texts = view.parts(), _texts_of(view)
    calls = message.additional_kwargs.get("function_call") or getattr(message, "tool_call_chunks", None)
    closes = finish_reason_in(item.generation_info) or finish_reason_in(message.response_metadata)
    # Reasoning in a block may get a signature, which must then still fit it.
    may_be_signed = bool(texts["reasoning"]) and "reasoning_content" not in message.additional_kwargs
    text, reasoning = ("".join(each.value for each in texts[kind]) for kind in _KINDS)
    # LangChain joins the blocks that have one index.
    indexes = {block.get("index") for block in view.blocks if isinstance(block, dict)}
    return Chunk(
        text,
        reasoning,
        waits=bool(calls or closes or message.chunk_position or any(map(is_call, view.blocks))),
        fixed=may_be_signed or len(indexes) > 1 or len(parts) > sum(map(len, texts.values())),
        part=next(iter(indexes), None),
    )


def chat_chunk_with(item: ChatGenerationChunk, text: str, reasoning: str, alone: bool) -> ChatGenerationChunk:
    view = MessageView(item.message)
    for new, olds in zip((text, reasoning), _texts_of(view).values(), strict=True):
        for old, piece in zip(olds, spread(new, [old.value for old in olds]), strict=True):
            old.write(piece)
    message = view.result()
    if alone:
        side = {"reasoning_content": reasoning} if "reasoning_content" in message.additional_kwargs else {}
        return ChatGenerationChunk(
            message=AIMessageChunk(content=message.content, id=message.id, additional_kwargs=side)
        )
    info = {name: value for name, value in (item.generation_info or {}).items() if name != "logprobs"}
    return ChatGenerationChunk(message=message, generation_info=info or None)


def read_event(event: Any) -> Chunk:
    """For a model that streams LangChain's protocol events."""
    delta, block = event.get("delta") or {}, event.get("content") or {}
    if delta.get("type") in ("text-delta", "reasoning-delta"):
        return Chunk(delta.get("text", ""), delta.get("reasoning", ""), fixed="reasoning" in delta)
    if block.get("type") in _KINDS:
        return Chunk(ends_part=True, fixed=bool(block.get(block["type"])))
    return Chunk(waits=event["event"] != "message-start")


def _texts_of(view: MessageView) -> dict[str, list[Editable]]:
    parts = [
        part for part in view.parts() if isinstance(part, dict) and type(part.get("content")) is Editable
    ]
    return {kind: [part["content"] for part in parts if part["type"] == kind] for kind in _KINDS}


class HeldTokens(BaseCallbackHandler):
    """Keeps a model's callbacks back, since they put its tokens into a graph's streams."""

    run_inline = True

    def __init__(self, manager: Any) -> None:
        self._manager = manager
        self._events: list[tuple[str, Any, dict[str, Any]]] = []
        self._sends_tokens = self._follows_chunks = False
        # For the model. Its handlers are replaced, not its methods, because `get_sync()` copies only those.
        self.manager = copy.copy(manager)
        self.manager.handlers = [self]

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **_: Any) -> None:
        self._sends_tokens = True
        self._events.append(("on_llm_new_token", token, {"chunk": chunk}))

    def on_text(self, text: str, **_: Any) -> None:
        self._events.append(("on_text", text, {}))

    def on_stream_event(self, event: Any, **_: Any) -> None:
        self._events.append(("on_stream_event", event, {}))

    def release(self, item: Any, *, edited: bool) -> Flow[None]:
        """Called as a result or a chunk is delivered. After an edit, only a chunk's new text is sent."""
        events, self._events = self._events, []
        # A model's callbacks can run ahead of its chunks, to text that the filter has yet to see.
        is_ahead = hasattr(item, "text") and sum(name == "on_llm_new_token" for name, _, _ in events) > 1
        self._follows_chunks |= edited or is_ahead
        if self._follows_chunks:
            text = getattr(item, "text", None) if self._sends_tokens else None
            events = [] if text is None else [("on_llm_new_token", text, {"chunk": item})]
        for name, value, kwargs in events:
            yield Invoke(lambda: getattr(self._manager, name)(value, **kwargs))  # noqa: B023
