"""Both tool hooks around a function tool, which is also what MCP tools and `Agent.as_tool()` are."""

from __future__ import annotations

import asyncio
import copy
from typing import Any

from agents import AgentsException, ItemHelpers

from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    Function,
    Media,
    Pausing,
    call_tool,
    is_timeout,
    run_async,
    to_json,
)
from acs_harness_openai_agents.content import source_of
from acs_harness_openai_agents.invocation import Invocation, current_invocation
from acs_harness_openai_agents.patches import INTERNAL, PATCHES
from acs_harness_openai_agents.pauses import Paused
from acs_harness_openai_agents.tool_arguments import JsonArguments, UnfitArguments, status_if_unfit

_SHOWN_DEPTH = 32
_result = PATCHES.read(
    "agents.tool:_FunctionToolInvocationResult(output, is_sdk_generated_error)",
    why="Replaces a tool's result. One that is marked as an error is not held to the tool's output schema",
)


@PATCHES.wrap(
    f"{INTERNAL}.tool_execution:_invoke_function_tool_with_metadata(function_tool, context, arguments)",
    why="The tool hooks of a function tool. The SDK's public hooks cannot change arguments",
)
def _invoke(invoke: Function, /, *, function_tool: Any, context: Any, arguments: str) -> Any:
    if invocation := current_invocation():
        return _FunctionCall(invoke, function_tool, context, arguments).judged(invocation)
    return invoke(function_tool=function_tool, context=context, arguments=arguments)


class _FunctionCall:
    def __init__(self, invoke: Function, tool: Any, context: Any, arguments: str) -> None:
        self._invoke, self._tool, self._context, self._text = invoke, tool, context, arguments
        self._arguments = JsonArguments(arguments)
        self._status: str | None = None
        self._parts: list[dict[str, Any]] = []

    async def judged(self, invocation: Invocation) -> Any:
        call_id = self._context.tool_call_id
        flow = call_tool(
            invocation.run,
            self._tool.qualified_name,
            self._arguments.shown,
            self._execute,
            outputs_of=self._outputs_of,
            status_of=self._status_of,
            schema=self._tool.params_json_schema,
            pausing=Pausing(call_id, resumed=call_id in invocation.resumed_calls),
        )
        try:
            outcome = await run_async(flow)
        except UnfitArguments:
            return _result(NEUTRAL_SENTENCE, is_sdk_generated_error=True)
        if outcome.pause:
            raise Paused(outcome.pause)
        if outcome.replacement is None:
            return outcome.value
        # What an MCP server's extractor took from the result, for the application.
        self._context._custom_data = None
        if outcome.value is None:
            return _result(outcome.replacement[0], is_sdk_generated_error=True)
        output = self._redacted(outcome.replacement)
        return _result(
            output,
            is_sdk_generated_error=outcome.value.is_sdk_generated_error or self._as_sent(output) is None,
        )

    async def _execute(self, approved: dict[str, Any]) -> Any:
        tool, context, config = self._tool, self._context, self._context.run_config
        text = self._arguments.text_for(approved)
        if text is not self._text:
            # A `needs_approval` function has had the model's arguments parsed already.
            context.tool_arguments, context._function_tool_arguments = text, None
        clock = asyncio.get_running_loop().time
        started = clock()
        context.run_config = config and self._noting_errors(config)
        try:
            result = await self._invoke(function_tool=tool, context=context, arguments=text)
        finally:
            context.run_config = config
        overdue = tool.timeout_seconds is not None and clock() - started >= tool.timeout_seconds
        if overdue and (result.is_sdk_generated_error or tool.timeout_error_function is not None):
            self._status = "timeout"
        return result

    def _noting_errors(self, config: Any) -> Any:
        """The SDK turns a tool's error into an ordinary result, and shows it only to the error formatter."""

        def note(failure: Any) -> Any:
            if failure.call_id == self._context.tool_call_id:
                self._status = "timeout" if is_timeout(failure.error) else "failure"
            return config.tool_error_formatter and config.tool_error_formatter(failure)

        noting = copy.copy(config)
        noting.tool_error_formatter = note
        return noting

    def _status_of(self, value_or_error: Any) -> str | None:
        return status_if_unfit(value_or_error) or self._status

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
