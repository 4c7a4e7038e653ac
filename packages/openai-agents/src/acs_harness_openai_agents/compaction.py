"""`responses.compact`, which a compaction session calls on a client of its own and not through a `Model`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from acs_harness.adapter import SeamCall, call_model, current_run, run_async, server_of, with_purpose
from acs_harness.adapter.codecs import ResponsesAnswer, ResponsesRequest
from acs_harness_openai_agents import hooks
from acs_harness_openai_agents.content import plain_copy
from acs_harness_openai_agents.destinations import is_stock_client
from acs_harness_openai_agents.errors import OpenAIAgentsDenied
from acs_harness_openai_agents.invocation import current_invocation
from acs_harness_openai_agents.model_answers import rebuilt_items

_SESSION_ARGUMENTS = frozenset({"model", "input", "previous_response_id", "instructions"})


class _CompactRequest(ResponsesRequest):
    """The endpoint takes neither a limit nor a temperature."""

    operation = "compaction"

    def set_max_tokens(self, limit: int) -> None:
        pass

    def set_temperature(self, temperature: float) -> None:
        pass


class _Compaction(SeamCall[Any]):
    purpose = "compaction"
    denied = OpenAIAgentsDenied

    def __init__(self, client: Any, compact: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self._compact, self._arguments = compact, arguments
        self.reaches_wire = is_stock_client(client)
        self.server = server_of(client.base_url)

    def describe(self) -> _CompactRequest:
        return _CompactRequest(plain_copy(self._arguments))

    def send(self, edited: _CompactRequest | None) -> Any:
        return self._compact(**(self._arguments if edited is None else edited.body))

    def read(self, result: Any) -> ResponsesAnswer:
        return ResponsesAnswer(plain_copy(result))

    def rebuild(self, result: Any, answer: ResponsesAnswer) -> Any:
        return result.model_copy(update={"output": rebuilt_items(result.output, answer)})


def _gated(original: Callable[..., Any]) -> Callable[..., Any]:
    async def compact(self: Any, **arguments: Any) -> Any:
        if current_invocation() is None or current_run() is None:
            return await original(self, **arguments)
        if arguments.keys() <= _SESSION_ARGUMENTS:
            return await run_async(call_model(_Compaction(self._client, partial(original, self), arguments)))
        # Request options can change what is sent and what comes back, which only the wire gate sees.
        with with_purpose("compaction"):
            return await original(self, **arguments)

    return compact


def install() -> None:
    hooks.COMPACT.wrap(_gated)
