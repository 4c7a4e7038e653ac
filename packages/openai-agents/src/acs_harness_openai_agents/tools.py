"""Both tool hooks around a function tool, which is also what MCP tools and `Agent.as_tool()` are."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents import AgentsException, ItemHelpers

from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    Media,
    Run,
    call_tool,
    is_timeout,
    run_async,
    setting,
    to_json,
)
from acs_harness_openai_agents import hooks
from acs_harness_openai_agents.content import source_of
from acs_harness_openai_agents.invocation import current_invocation
from acs_harness_openai_agents.tool_arguments import JsonArguments, UnfitArguments, status_if_unfit

_SHOWN_DEPTH = 32


@dataclass(repr=False)
class _Attempt:
    """The SDK turns a tool's failure into an ordinary result, so it is noted here as it happens."""

    tool: Any
    status: str | None = None


_ATTEMPT: ContextVar[_Attempt | None] = ContextVar("acs_harness_openai_agents_tool", default=None)


class _FunctionCall:
    def __init__(self, invoke: Callable[..., Any], tool: Any, context: Any, arguments: str) -> None:
        self._invoke, self._tool, self._context, self._text = invoke, tool, context, arguments
        self._arguments = JsonArguments(arguments)
        self._attempt = _Attempt(tool)
        self._parts: list[dict[str, Any]] = []

    async def judged(self, run: Run) -> Any:
        flow = call_tool(
            run,
            self._tool.qualified_name,
            self._arguments.shown,
            self._execute,
            outputs_of=self._outputs_of,
            status_of=self._status_of,
            schema=self._tool.params_json_schema,
        )
        try:
            outcome = await run_async(flow)
        except UnfitArguments:
            return _result(NEUTRAL_SENTENCE, is_error=True)
        if outcome.replacement is None:
            return outcome.value
        # What an MCP server's extractor took from the result, for the application.
        self._context._custom_data = None
        if outcome.value is None:
            return _result(outcome.replacement[0], is_error=True)
        output = self._redacted(outcome.replacement)
        return _result(output, is_error=outcome.value.is_sdk_generated_error or self._as_sent(output) is None)

    async def _execute(self, approved: dict[str, Any]) -> Any:
        tool, context, attempt = self._tool, self._context, self._attempt
        text = self._arguments.text_for(approved)
        if text is not self._text:
            # A `needs_approval` function has had the model's arguments parsed already.
            context.tool_arguments, context._function_tool_arguments = text, None
        clock = asyncio.get_running_loop().time
        started = clock()
        with setting(_ATTEMPT, attempt):
            result = await self._invoke(function_tool=tool, context=context, arguments=text)
        overdue = tool.timeout_seconds is not None and clock() - started >= tool.timeout_seconds
        if overdue and (result.is_sdk_generated_error or tool.timeout_error_function is not None):
            attempt.status = "timeout"
        return result

    def _status_of(self, value_or_error: Any) -> str | None:
        return status_if_unfit(value_or_error) or self._attempt.status

    def _as_sent(self, output: Any) -> Any:
        """The text or the parts that the model would read. None if the output breaks the tool's schema."""
        try:
            item = ItemHelpers.tool_call_output_item(
                self._context.tool_call,
                output,
                output_json_schema=self._tool.output_json_schema,
                output_type_adapter=self._tool._output_type_adapter,
            )
        except (AgentsException, ValueError):
            return None
        return item["output"]

    def _outputs_of(self, result: Any) -> list[Any]:
        sent = self._as_sent(result.output)
        if isinstance(sent, list):
            self._parts = sent
            return [_shown_part(part) for part in sent]
        # An object's text can hold more than its fields do, or less.
        return [result.output if sent is None or _is_json(result.output, _SHOWN_DEPTH) else sent]

    def _redacted(self, outputs: list[Any]) -> Any:
        if len(outputs) != len(self._parts):
            return outputs[0]
        return [
            {**part, "type": part["type"].removeprefix("input_")}
            if output == _shown_part(part)
            else {"type": "text", "text": str(output)}
            for part, output in zip(self._parts, outputs, strict=True)
        ]


def _result(output: Any, *, is_error: bool) -> Any:
    """An error is not held to the tool's output schema."""
    return hooks.FUNCTION_RESULT.check()(output, is_sdk_generated_error=is_error)


def _shown_part(part: dict[str, Any]) -> Any:
    if "text" in part:
        return part["text"]
    source = source_of(part)
    shown = source.describe() if isinstance(source, Media) else {"type": "uri", "uri": source}
    return {**shown, "filename": to_json(part["filename"])} if part.get("filename") else shown


def _is_json(value: Any, depth: int) -> bool:
    if type(value) is dict:
        return depth > 0 and all(
            type(key) is str and _is_json(item, depth - 1) for key, item in value.items()
        )
    if type(value) is list:
        return depth > 0 and all(_is_json(item, depth - 1) for item in value)
    return value is None or type(value) in (str, int, float, bool)


def _around_the_call(original: Callable[..., Any]) -> Callable[..., Any]:
    async def invoke(*, function_tool: Any, context: Any, arguments: str) -> Any:
        if invocation := current_invocation():
            return await _FunctionCall(original, function_tool, context, arguments).judged(invocation.run)
        return await original(function_tool=function_tool, context=context, arguments=arguments)

    return invoke


def _noting_failures(original: Callable[..., Any]) -> Callable[..., Any]:
    async def handle(**arguments: Any) -> Any:
        attempt = _ATTEMPT.get()
        if attempt is not None and attempt.tool is arguments["function_tool"]:
            attempt.status = "timeout" if is_timeout(arguments["error"]) else "failure"
        return await original(**arguments)

    return handle


def _noting_mcp_errors(original: Callable[..., Any]) -> Callable[..., Any]:
    is_error = hooks.MCP_FAILED.check()

    async def extract(**arguments: Any) -> Any:
        if (attempt := _ATTEMPT.get()) is not None and is_error(arguments["result"]):
            attempt.status = "failure"
        return await original(**arguments)

    return extract


def install() -> None:
    hooks.FUNCTION_TOOL.wrap(_around_the_call)
    hooks.FUNCTION_FAILURE.wrap(_noting_failures)
    hooks.MCP_RESULT.wrap(_noting_mcp_errors)
