"""agentResponse for a final output that no model wrote: a tool's result, or an error handler's answer."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from agents import ModelBehaviorError, RunErrorHandlerResult, ToolCallOutputItem

from acs_harness import Denied
from acs_harness.adapter import NEUTRAL_SENTENCE, Run, judge_final_response, run_async
from acs_harness_openai_agents import hooks
from acs_harness_openai_agents.invocation import current_invocation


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
    return str(hooks.FINAL_TEXT.check()(agent, output, data_redacted=True))


async def _judged(run: Run, agent: Any, output: Any) -> tuple[Any, str | None]:
    """The output to use, and its text if a redaction changed it."""
    changed = await run_async(judge_final_response(run, [_text_of(agent, output)]))
    if changed is None:
        return output, None
    text, schema = str(changed[0]), hooks.OUTPUT_SCHEMA.check()(agent)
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


def _before_the_final_step(original: Callable[..., Any]) -> Callable[..., Any]:
    async def final_step(**step: Any) -> Any:
        if invocation := current_invocation():
            run = invocation.run
            run.raise_if_refused()
            # Any other answer had its agentResponse with the model call.
            if run.response is None or any(
                item.type == "function_call" for item in step["new_response"].output
            ):
                agent, output = step["public_agent"], step["final_output"]
                rewrite = partial(_rewrite_tool_outputs, step["new_step_items"], agent, output)
                try:
                    step["final_output"], redacted = await _judged(run, agent, output)
                except Denied:
                    rewrite(None)
                    raise
                if redacted is not None:
                    rewrite(redacted)
        return await original(**step)

    return final_step


def install() -> None:
    hooks.FINAL_OUTPUT.wrap(_before_the_final_step)
