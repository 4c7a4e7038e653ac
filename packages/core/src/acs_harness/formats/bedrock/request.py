"""What all Bedrock calls share: the model is in the path, and a stream is in binary frames.

The body is read by the codec of its own format, which `BedrockRequest` wraps.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Callable
from urllib.parse import quote, unquote

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats import blocks
from acs_harness.formats.bedrock.event_stream import Frame, FrameSplitter
from acs_harness.formats.codec import StreamReader, WireAnswer, WireRequest
from acs_harness.formats.content import Content
from acs_harness.formats.json_body import JsonObject, JsonRequest, as_object, dump, parse_object
from acs_harness.formats.model import NothingGenerated
from acs_harness.formats.pieces import EventText
from acs_harness.formats.sse import Event, EventReader, Flow

MODEL_PATH = re.compile(
    r"/model/(?P<name>.+)/(?P<verb>converse|converse-stream|count-tokens|invoke|invoke-with-response-stream"
    r"|invoke-with-bidirectional-stream)/*$"
)
# Such as the `anthropic` in `us.anthropic.claude-sonnet-4-5-20250929-v1:0`, also at the end of an ARN.
_VENDOR = re.compile(r"(?:^|/)(?:(?:[a-z]{2}|us-gov|apac|global)\.)?([a-z0-9]+)\.[^/]+$")


class BedrockRequest(WireRequest):
    def __init__(self, inner: JsonRequest, path: str, found: re.Match[str]) -> None:
        self.inner = inner
        self._prefix, self._name, self._verb = path[: found.start()], found["name"], found["verb"]
        self.path = path
        self.operation = inner.operation
        self.model = inner.model = unquote(self._name)
        self.max_tokens = inner.max_tokens
        self.temperature = inner.temperature
        self.stream = self._verb.endswith("stream")
        self.is_converse = self._verb.startswith("converse")

    def content(self) -> Content | None:
        return self.inner.content()

    def set_model(self, name: str) -> None:
        if self._is_managed_prompt():
            raise CannotApply("the provider holds this call's prompt, under the name that would be replaced")
        vendors = {found[1] for model in (unquote(self._name), name) if (found := _VENDOR.search(model))}
        if len(vendors) > 1 and self._verb.startswith("invoke"):
            raise CannotApply("an InvokeModel body does not suit another vendor's model")
        self._name = quote(name, safe="")
        self.path = self._prefix + self._own_path()
        self.inner.model = name
        if "model" in self.inner.body:
            self.inner.set_model(name)

    def set_max_tokens(self, limit: int) -> None:
        self._check_own_settings()
        self.inner.set_max_tokens(limit)

    def set_temperature(self, temperature: float) -> None:
        self._check_own_settings()
        self.inner.set_temperature(temperature)

    def takes_temperature(self, model: str | None) -> bool:
        return self.inner.takes_temperature(model)

    def suit_model(self, name: str) -> None:
        self.inner.suit_model(name)

    def text_changed(self, model: str | None) -> None:
        self.inner.text_changed(model)

    def check_movable(self) -> None:
        if self._is_managed_prompt():
            raise CannotApply("the first provider holds this call's prompt")
        self.inner.check_movable()

    def will_be_translated(self) -> None:
        self.inner.will_be_translated()

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        return self._own_path(), {"authorization": f"Bearer {api_key}"} if api_key else {}

    def encode(self) -> bytes:
        return self.inner.encode()

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return self.inner.read_answer("application/json", body)

    def stream_reader(self, content_type: str) -> StreamReader | None:
        if not self.stream:
            return None
        events = self.inner.stream_reader("text/event-stream")
        if not isinstance(events, EventReader):
            raise Unreadable("a model that does not stream was answered with a stream")
        return _FrameReader(events)

    def _is_managed_prompt(self) -> bool:
        return ":prompt/" in unquote(self._name)

    def _check_own_settings(self) -> None:
        if self._is_managed_prompt():
            raise CannotApply(
                "Bedrock takes the output limit and the temperature of a managed prompt only from the prompt"
            )

    def _own_path(self) -> str:
        return f"/model/{self._name}/{self._verb}"


class CountTokensRequest(NothingGenerated, BedrockRequest):
    """Holds a Converse request, or an InvokeModel body in base64, as `wrapper["body"]`."""

    def __init__(
        self, inner: JsonRequest, path: str, found: re.Match[str], body: JsonObject, wrapper: JsonObject
    ) -> None:
        super().__init__(inner, path, found)
        self.operation = "count_tokens"
        self.max_tokens = self.temperature = None
        self._body = body
        self._wrapper = wrapper

    def encode(self) -> bytes:
        if self._wrapper:
            self._wrapper["body"] = base64.b64encode(self.inner.encode()).decode()
        return dump(self._body)

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return blocks.ParsedAnswer(parse_object(body, "the answer"))


class _FrameReader(EventReader):
    """Cuts and keeps the frames, and leaves what is in them to the reader of the model's format."""

    def __init__(self, events: EventReader) -> None:
        super().__init__(FrameSplitter())
        self._reader = events
        self._error_type: str | None = None
        self._metrics: JsonObject = {}

    def read(self, event: Event) -> Flow:
        if isinstance(event, Frame) and event.failed:
            self._error_type = event.name
            return Flow.WITHHOLD
        if event.data != b"[DONE]":
            self._metrics |= as_object(event.json().get("amazon-bedrock-invocationMetrics"))
        return self._reader.read(event)

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        return self._reader.text_in(data, name)

    def answer(self) -> WireAnswer:
        answer = _FramedAnswer(self._reader.answer(), self.rebuilt)
        answer.error_type = self._error_type or answer.error_type
        read, written = (self._metrics.get(f"cache{kind}InputTokenCount") for kind in ("Read", "Write"))
        metered = blocks.usage_of(
            input_tokens=blocks.total(self._metrics.get("inputTokenCount"), read, written),
            output_tokens=self._metrics.get("outputTokenCount"),
            cache_read_input_tokens=read,
            cache_write_input_tokens=written,
        )
        if metered:
            answer.usage = metered | (answer.usage or {})
        return answer


class _FramedAnswer(WireAnswer):
    def __init__(self, inner: WireAnswer, rebuild: Callable[[], bytes]) -> None:
        self._inner = inner
        self._rebuild = rebuild
        self.model = inner.model
        self.response_id = inner.response_id
        self.finish_reasons = inner.finish_reasons
        self.usage, self.billing = inner.usage, inner.billing
        self.error_type = inner.error_type

    def content(self) -> Content | None:
        return self._inner.content()

    def encode(self) -> bytes:
        # Some formats write their edits back to the events only when they are encoded.
        self._inner.encode()
        return self._rebuild()
