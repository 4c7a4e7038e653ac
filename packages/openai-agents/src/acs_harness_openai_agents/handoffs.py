"""Both tool hooks around a handoff, which the model asks for as it does for a tool."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any

from acs_harness.adapter import Function, Run, call_tool, run_async
from acs_harness_openai_agents.invocation import current_invocation
from acs_harness_openai_agents.patches import INTERNAL, PATCHES
from acs_harness_openai_agents.tool_arguments import JsonArguments, UnfitArguments, Withheld, status_if_unfit


def _judged(run: Run, handoff: Any) -> Any:
    """A copy that fails, in the SDK's way, when it is refused: the agent that asked reads why and goes on."""
    judged = copy.copy(handoff)

    async def invoke(context: Any, text: str) -> Any:
        arguments = JsonArguments(text)
        flow = call_tool(
            run,
            handoff.tool_name,
            arguments.shown,
            lambda approved: handoff.on_invoke_handoff(context, arguments.text_for(approved)),
            outputs_of=lambda agent: [handoff.get_transfer_message(agent)],
            status_of=status_if_unfit,
            schema=handoff.input_json_schema,
        )
        outcome = await run_async(flow)
        if outcome.replacement is not None:
            message = str(outcome.replacement[0])
            if outcome.value is None:
                raise Withheld(message)
            judged.get_transfer_message = lambda agent: message
        return outcome.value

    def on_failure(context: Any, error: Exception) -> Any:
        if isinstance(error, Withheld | UnfitArguments):
            return str(error)
        if handoff.failure_error_function is None:
            raise error
        return handoff.failure_error_function(context, error)

    judged.on_invoke_handoff, judged.failure_error_function = invoke, on_failure
    return judged


@PATCHES.wrap(f"{INTERNAL}.turn_resolution:execute_handoffs(run_handoffs)", why="The tool hooks of a handoff")
def _execute(execute: Function, /, *, run_handoffs: list[Any], **arguments: Any) -> Any:
    if invocation := current_invocation():
        run_handoffs = [replace(each, handoff=_judged(invocation.run, each.handoff)) for each in run_handoffs]
    return execute(run_handoffs=run_handoffs, **arguments)
