"""An answer or a stream in a format that has no codec."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content
from acs_harness.formats.generic.documents import Split, split, splitter_for
from acs_harness.formats.generic.figures import Figures
from acs_harness.formats.generic.texts import text_parts, tool_call_marks
from acs_harness.formats.json_body import as_object, as_text
from acs_harness.formats.model import UNMETERED_OPERATIONS, WORDLESS_OPERATIONS
from acs_harness.formats.openai.base import error_type_of
from acs_harness.formats.openai.chat_messages import ChatAnswer
from acs_harness.formats.openai.chat_stream import ChunkAnswer
from acs_harness.formats.sse import Event, EventReader, Flow, Splitter

# These hold only the provider's own labels.
_NOT_WRITTEN = ("category_applied_input_types", "api_version")


class GenericAnswer(WireAnswer):
    def __init__(self, operation: str, content_type: str, body: bytes) -> None:
        self._split = split(content_type, body)
        self._values = [document.value for document in self._split.documents]
        self._chat = _as_chat(self._split)
        figures, tops = Figures(self._values), list(map(as_object, self._values))
        self.model = figures.model()
        self.response_id = next(filter(None, (as_text(top.get("id")) for top in tops)), None)
        self.error_type = next(filter(None, (error_type_of(top.get("error")) for top in tops)), None)
        if reason := figures.finish_reason():
            self.finish_reasons = [reason]
        if operation not in UNMETERED_OPERATIONS:
            self.usage = figures.usage(only_input=operation in WORDLESS_OPERATIONS)
        if self._chat:
            self.finish_reasons, self.billing = self._chat.finish_reasons, self._chat.billing

    def content(self) -> Content:
        if self._chat:
            with suppress(Unreadable):
                return self._chat.content()
        # Replicate gives a language model's output as the list of its tokens.
        is_prediction = any({"urls", "output"} <= as_object(value).keys() for value in self._values)
        parts = text_parts(
            ((document.name, document.box) for document in self._split.documents),
            hidden=_NOT_WRITTEN,
            token_lists=["output"] if is_prediction and not _lists_files(self._values[-1]) else [],
        )
        parts += tool_call_marks(self._values)
        reason = next(iter(self.finish_reasons), "error" if self.error_type else "unknown")
        message = {"role": "assistant", "parts": parts, "finish_reason": reason}
        return Content(output_messages=[message] if parts else [])

    def encode(self) -> bytes:
        if isinstance(self._chat, ChunkAnswer):
            self._chat.edited_chunks()
        return self._split.encode()


def _as_chat(body: Split) -> ChatAnswer | None:
    """Many APIs answer in OpenAI's chat format under a path of their own."""
    values = [document.value for document in body.documents]
    if all(isinstance(value, dict) for value in values) and any(value.get("choices") for value in values):
        with suppress(Unreadable):
            return ChunkAnswer(values) if body.is_stream else ChatAnswer(values[0])
    return None


def _lists_files(prediction: Any) -> bool:
    output = as_object(prediction).get("output")
    return isinstance(output, list) and all(str(item).startswith(("https://", "data:")) for item in output)


def reader_for(operation: str, content_type: str) -> StreamReader | None:
    splitter = splitter_for(content_type)
    return None if splitter is None else _GenericReader(operation, content_type, splitter)


class _GenericReader(EventReader):
    can_be_filtered = False

    def __init__(self, operation: str, content_type: str, splitter: Splitter) -> None:
        super().__init__(splitter)
        self._operation, self._content_type = operation, content_type
        self._withholding = False

    def read(self, event: Event) -> Flow:
        self._withholding = self._withholding or _must_wait(event)
        return Flow.WITHHOLD if self._withholding else Flow.PASS

    def answer(self) -> WireAnswer:
        body = b"".join(event.raw for event in self._events)
        return GenericAnswer(self._operation, self._content_type, body)


def _must_wait(event: Event) -> bool:
    if event.data == b"[DONE]" or event.name in ("done", "error"):
        return True
    body = split("", event.data)
    values = [document.value for document in body.documents]
    if Figures(values).finish_reason() or tool_call_marks(values):
        return True
    # The first piece of a call in the chat format may have neither a name nor arguments.
    chat = _as_chat(body._replace(is_stream=True))
    messages = [as_object(choice.get("message")) for choice in chat.choices] if chat else []
    return any(message.get("tool_calls") or message.get("function_call") for message in messages)
