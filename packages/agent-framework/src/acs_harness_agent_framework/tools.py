"""The tool seam: `FunctionTool.invoke`, which comes after all function middleware. MCP tools use it too."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeGuard

from agent_framework import SKIP_PARSING, Content, FunctionTool, MiddlewareFailure, MiddlewareTermination
from agent_framework.exceptions import ToolExecutionException

from acs_harness import Denied
from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    MethodCall,
    as_text,
    call_tool,
    run_async,
    run_within,
    to_json,
)
from acs_harness_agent_framework.content import media_of, with_text
from acs_harness_agent_framework.patches import FRAMEWORK, PATCHES
from acs_harness_agent_framework.pauses import Paused, pausing_of

_OWN_KEYWORDS = frozenset({"arguments", "context", "tool_call_id", "skip_parsing"})
_HOST_PAYLOAD_KEY = PATCHES.read(
    "agent_framework._tools:_FUNCTION_RESULT_CARRIER_CONTEXT_KEY",
    why="A copy of an MCP result, which is dropped on a redaction",
)
PATCHES.read(
    "agent_framework:FunctionTool._prepare_{,context_}arguments(arguments)",
    why="Shows the validated arguments that the tool runs with",
)


@PATCHES.gate(
    "agent_framework:FunctionTool.invoke(arguments, context, skip_parsing)",
    why="The tool hooks, after all function middleware",
    position="last",
)
async def _invoke(method: MethodCall) -> Any:
    if (run := run_within(FRAMEWORK)) is None:
        return await method()
    tool, named = method.instance, dict(zip(method.parameters, method.args, strict=False)) | method.kwargs
    context = named.get("context")
    named["arguments"] = given = _given_arguments(tool, named)
    shown = dict(
        tool._prepare_arguments(given) if context is None else tool._prepare_context_arguments(context, given)
    )
    raised: list[Exception] = []

    async def execute(approved: dict[str, Any]) -> Any:
        changes = {name: value for name, value in approved.items() if value is not shown.get(name, shown)}
        if changes:
            # Validators have to see the other arguments as they were given, not their own output.
            named["arguments"] = {**(given if isinstance(given, Mapping) else shown), **changes}
        try:
            return await replace(method, args=(), kwargs=named)()
        except Exception as error:
            raised.append(error)
            raise

    pausing = pausing_of(named.get("tool_call_id"))
    try:
        outcome = await run_async(
            call_tool(run, tool.name, shown, execute, outputs_of=_outputs_of, pausing=pausing)
        )
    except Denied:
        # A helper or a subagent was refused. That fails this tool, as any error would, and not the run.
        run.raise_if_ended()
        value, replacement, failed = None, [NEUTRAL_SENTENCE], False
    else:
        if outcome.pause:
            raise Paused(outcome.pause)
        if outcome.replacement is None:
            return outcome.value
        value, replacement, failed = outcome.value, outcome.replacement, outcome.failed
    if context is not None:
        # An MCP tool leaves its whole result here, for the application.
        context.metadata.pop(_HOST_PAYLOAD_KEY.value, None)
    text = "\n".join(map(as_text, replacement))
    for error in raised:
        # The error's text was withheld, but the tool still means to stop the run.
        for kind in (MiddlewareFailure, MiddlewareTermination):
            if isinstance(error, kind) and not isinstance(error, Denied):
                raise kind(text)
    if failed:
        raise ToolExecutionException(text)
    if _is_parsed(value) and len(value) == len(replacement):
        return [_redacted(content, new) for content, new in zip(value, replacement, strict=True)]
    if named.get("skip_parsing") or tool.result_parser is SKIP_PARSING:
        return replacement[0]
    return [Content.from_text(text)]


def _given_arguments(tool: FunctionTool, named: dict[str, Any]) -> Any:
    """From wherever `invoke` would take them: `arguments`, keywords, or the context."""
    if named.get("arguments") is not None:
        return named["arguments"]
    keywords = tool.parameters().get("properties", {}).keys() - _OWN_KEYWORDS
    if direct := {name: named.pop(name) for name in list(named) if name in keywords}:
        return direct
    return None if named.get("context") is None else named["context"].arguments


def _is_parsed(value: Any) -> TypeGuard[list[Content]]:
    return isinstance(value, list) and all(isinstance(item, Content) for item in value)


def _outputs_of(value: Any) -> list[Any]:
    return [_output_of(content) for content in value] if _is_parsed(value) else [value]


def _output_of(content: Content) -> Any:
    if content.type == "text":
        return content.text
    return media.describe() if (media := media_of(content)) else content.to_dict()


def _redacted(content: Content, output: Any) -> Content:
    if to_json(output) == to_json(_output_of(content)):
        return content
    text = as_text(output)
    return with_text(content, text) if content.type == "text" else Content.from_text(text)
