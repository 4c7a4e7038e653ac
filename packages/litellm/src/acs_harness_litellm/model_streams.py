"""Takes one attempt through the seam gate, whether it gives an answer or a stream."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

from litellm.exceptions import MidStreamFallbackError

from acs_harness.adapter import Flow, SeamGate, SeamStream, is_timeout
from acs_harness.adapter.codecs import SseSplitter
from acs_harness_litellm.brackets import Bracket
from acs_harness_litellm.model_answers import BYTE_STREAMS
from acs_harness_litellm.model_calls import Attempt


class Gate(Bracket):
    def __init__(self, call: Attempt, *, stored: bool = False) -> None:
        self._call, self._gate = call, SeamGate(call, stored=stored)
        self.edited: Any = None
        self._stream: Any = None
        self._splitter: SseSplitter | None = None
        # What the caller has been given. None where this gate keeps nothing from it.
        self._delivered: list[Any] | None = None

    def begin(self) -> Flow[None]:
        self.edited = yield from self._gate.before()
        self._items = SeamStream(self._gate)

    def active(self) -> AbstractContextManager[object]:
        return self._gate.active()

    def answered(self, result: Any) -> Flow[Any]:
        return self._gate.after(result)

    def streaming(self, stream: Any) -> None:
        if self._gate.judged is not None and not self._gate.passes_through:
            self._stream, self._delivered = stream, []
            self._splitter = SseSplitter() if self._call.shape in BYTE_STREAMS else None
            if (logging := self._call.arguments.get("litellm_logging_obj")) is not None:
                # The stream would put its text in the cache before the verdict.
                logging.llm_caching_handler = None

    def take(self, item: Any) -> list[Any]:
        items = [item]
        if self._splitter is not None and isinstance(item, bytes):
            items = [event.raw for event in self._splitter.feed(item)]
        return self._deliver([ready for each in items for ready in self._items.take(each)])

    def ended(self, error: Exception | None) -> Flow[list[Any]]:
        last = self._splitter.finish() if self._splitter else None
        rest = self._items.take(last.raw) if last else []
        rest = self._deliver([*rest, *(yield from self._items.end(error))])
        self._forget_undelivered(error)
        return rest

    def failed(self, error: BaseException) -> Flow[None]:
        self._forget_undelivered(error)
        # LiteLLM's clients raise errors of their own in a timeout's place, and name no cause.
        if isinstance(error, Exception) and error.__context__ and is_timeout(error.__context__):
            error = TimeoutError()
        return self._gate.failed(error) if self._stream is None else self._items.failed(error)

    def _deliver(self, items: list[Any]) -> list[Any]:
        if self._delivered is not None:
            self._delivered += items
        return items

    def _forget_undelivered(self, error: BaseException | None) -> None:
        """A stream and its error keep what was read, where the caller and the Router can find it."""
        if self._delivered is None or (error is None and not self._call.answer_changed):
            return
        kept = getattr(self._stream, "__dict__", {})
        if isinstance(kept.get("chunks"), list):
            kept["chunks"][:] = self._delivered
        kept |= dict.fromkeys(
            kept.keys() & {"response_uptil_now", "complete_response", "thinking_content"}, ""
        )
        if kept.get("completed_response") is not None:
            kept["completed_response"] = None if error else self._delivered[-1]
        if isinstance(error, MidStreamFallbackError):
            error.generated_content = "".join(self._call.read_chunk(item).text for item in self._delivered)
            error.is_pre_first_chunk = not self._delivered
