"""One call of a `Model`, or of `responses.compact`, for the seam gate."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acs_harness.adapter import Chunk, MethodCall, MethodSeamCall, SeamCall, plain_copy, server_of
from acs_harness.adapter.codecs import CompactRequest, ResponsesAnswer
from acs_harness_openai_agents import model_answers, model_streams
from acs_harness_openai_agents.destinations import destination_of, is_stock_client
from acs_harness_openai_agents.errors import OpenAIAgentsDenied
from acs_harness_openai_agents.model_requests import Request
from acs_harness_openai_agents.patches import PATCHES

_timeout_error = PATCHES.read(
    "agents.util._error_tracing:get_current_task_model_timeout_error",
    why="Tells the SDK's own time limit from a cancellation",
)


class ResponseCall(MethodSeamCall):
    denied = OpenAIAgentsDenied

    def __init__(self, method: MethodCall, purpose: str | None = None) -> None:
        super().__init__(method)
        found = destination_of(method.instance, method["model_settings"])
        self.reaches_wire, self.server, self.provider = found.reaches_wire, found.server, found.provider
        self.purpose = purpose

    def describe(self) -> Request:
        return Request(self.method)

    def read(self, result: Any) -> Any:
        return model_answers.read_response(self.method.instance, result)

    def rebuild(self, result: Any, answer: Any) -> Any:
        return model_answers.rebuilt_response(result, answer)

    def timed_out(self) -> bool:
        try:
            return _timeout_error() is not None
        except RuntimeError:  # in a thread with no event loop
            return False


class StreamCall(ResponseCall):
    def read(self, result: Any) -> Any:
        return model_answers.without_guesses(self.method.instance, model_streams.StreamedAnswer(result))

    def rebuild(self, result: Any, answer: Any) -> Any:
        return answer.rebuilt()

    def read_chunk(self, item: Any) -> Chunk:
        return model_streams.read_event(item)

    def with_text(self, item: Any, text: str, reasoning: str, *, alone: bool) -> Any:
        return model_streams.event_with(item, text, reasoning, alone)


class CompactionCall(SeamCall[Any]):
    purpose = "compaction"
    denied = OpenAIAgentsDenied

    def __init__(self, client: Any, compact: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self._compact, self._arguments = compact, arguments
        self.reaches_wire, self.server = is_stock_client(client), server_of(client.base_url)

    def describe(self) -> CompactRequest:
        return CompactRequest(plain_copy(self._arguments))

    def send(self, edited: CompactRequest | None) -> Any:
        return self._compact(**(self._arguments if edited is None else edited.body))

    def read(self, result: Any) -> ResponsesAnswer:
        return ResponsesAnswer(plain_copy(result))

    def rebuild(self, result: Any, answer: ResponsesAnswer) -> Any:
        return result.model_copy(update={"output": model_answers.rebuilt_items(result.output, answer)})
