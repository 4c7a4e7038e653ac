"""agentResponse for a final output that no model wrote: a tool's result, or an error handler's answer."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from agents import ModelBehaviorError, RunErrorHandlerResult, ToolCallOutputItem

from acs_harness import Denied
from acs_harness.adapter import NEUTRAL_SENTENCE, Function, Released, Run, run_async
from acs_harness_openai_agents.invocation import current_invocation
from acs_harness_openai_agents.patches import INTERNAL, PATCHES

_format_output = PATCHES.read(
    f"{INTERNAL}.error_handlers:format_final_output_text(agent, final_output, data_redacted)",
    why="Gives the text of a final output",
)
_output_schema = PATCHES.read(
    f"{INTERNAL}.turn_preparation:get_output_schema(agent)", why="Parses a redacted final output"
)


def judged_handlers(run: Run, handlers: Mapping[str, Any]) -> dict[str, Any]:
    return {kind: handler and partial(_handle, run, handler) for kind, handler in handlers.items()}


async def _handle(run: Run, handler: Callable[[Any], Any], given: Any) -> Any:
    result = handler(given)
    if inspect.isawaitable(result):
        result = await result
    if result is None:
        return None
    if isinstance(result, dict) and "final_output" in result:
        output, _ = await _judged(run, given.run_data.last_agent, result["final_output"])
        return {**result, "final_output": output}
    if not isinstance(result, RunErrorHandlerResult):
        result = RunErrorHandlerResult(result)
    output, _ = await _judged(run, given.run_data.last_agent, result.final_output)
    return replace(result, final_output=output)


def _text_of(agent: Any, output: Any) -> str:
    return str(_format_output(agent, output, data_redacted=True))


async def _judged(run: Run, agent: Any, output: Any) -> tuple[Any, str | None]:
    """The output to use, and its text if a redaction changed it."""
    original = _text_of(agent, output)
    [text] = await run_async(Released(run).judge([original]))
    if text == original:
        return output, None
    schema = _output_schema(agent)
    if schema is None or schema.is_plain_text():
        return text, text
    try:
        return schema.validate_json(text), text
    except ModelBehaviorError:
        run.refuse_response("the redacted response no longer fits the agent's output_type")


def _rewrite_tool_outputs(items: list[Any], agent: Any, output: Any, released: str | None) -> None:
    """The tool outputs that the response was made of are streamed and stored too. None withholds them."""
    original = _text_of(agent, output)
    for item in items:
        if not isinstance(item, ToolCallOutputItem) or not isinstance(item.raw_item, dict):
            continue
        raw: Any = item.raw_item
        text = str(item.output)
        if raw.get("type") != "function_call_output":
            continue
        if item.output is output or text == original:
            item.output = raw["output"] = NEUTRAL_SENTENCE if released is None else released
        elif text in original and text not in (released or ""):
            item.output = raw["output"] = NEUTRAL_SENTENCE


@PATCHES.wrap(
    f"{INTERNAL}.turn_resolution:execute_final_output_step"
    "(public_agent, new_response, new_step_items, final_output)",
    why="Judges a tool's result that ends the run, before it is streamed or stored",
)
async def _final_step(execute: Function, /, **step: Any) -> Any:
    if (invocation := current_invocation()) is None:
        return await execute(**step)
    run, agent, output = invocation.run, step["public_agent"], step["final_output"]
    run.raise_if_refused()
    # Any other answer had its agentResponse with the model call.
    if Released(run).last_answer is None or any(
        i.type == "function_call" for i in step["new_response"].output
    ):
        rewrite = partial(_rewrite_tool_outputs, step["new_step_items"], agent, output)
        try:
            step["final_output"], redacted = await _judged(run, agent, output)
        except Denied:
            rewrite(None)
            raise
        if redacted is not None:
            rewrite(redacted)
    return await execute(**step)
