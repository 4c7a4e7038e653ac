"""A tool call that waits for an approval, as a tool confirmation."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from google.adk.events.event import Event
from google.adk.flows.llm_flows import functions

from acs_harness.adapter import Function, Pausing, Run
from acs_harness_google_adk.patches import PATCHES


def pausing_of(run: Run, context: Any) -> Pausing:
    answer = getattr(context, "tool_confirmation", None)
    return Pausing(
        getattr(context, "function_call_id", None),
        # An `AgentTool` drops its agent's events, and a request for confirmation with them.
        possible=not run.is_subagent,
        resumed=answer is not None,
        rejected=answer is not None and not answer.confirmed,
    )


def request_confirmation(context: Any, pause: dict[str, Any]) -> None:
    context.request_confirmation(hint=pause["question"], payload=pause)
    context.actions.skip_summarization = True


@PATCHES.wrap(
    "google.adk.flows.llm_flows.tools._confirmation:_RequestConfirmationLlmRequestProcessor"
    ".run_async(invocation_context)",
    why="A resumed call that still waits for its approval pauses again, which ADK has no event for",
)
async def _resume(resume: Function, processor: Any, context: Any, *args: Any) -> AsyncGenerator[Event, None]:
    async with aclosing(resume(processor, context, *args)) as events:
        async for event in events:
            yield event
            waiting = event.actions.requested_tool_confirmations
            if any(
                isinstance(each.payload, dict) and "approval_id" in each.payload for each in waiting.values()
            ):
                calls = (
                    earlier
                    for earlier in context.session.events
                    if any(call.id in waiting for call in earlier.get_function_calls())
                )
                if request := functions.generate_request_confirmation_event(context, next(calls), event):
                    yield request
                context.end_invocation = True
