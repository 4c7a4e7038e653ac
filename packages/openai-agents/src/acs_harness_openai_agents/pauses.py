"""A function tool's call that waits for an approval, as an interruption."""

from __future__ import annotations

from typing import Any

from agents import FunctionToolResult, ToolApprovalItem

from acs_harness.adapter import NEUTRAL_SENTENCE, Function, drop_tool_call, run_async
from acs_harness_openai_agents.invocation import current_invocation
from acs_harness_openai_agents.patches import INTERNAL, PATCHES

_STOCK_REJECTION = PATCHES.read(
    f"{INTERNAL}.items:REJECTION_MESSAGE", why="Tells the SDK's words for a rejection from the application's"
)
PATCHES.read_attributes(
    "agents:RunContextWrapper._tool_invocations", None, why="A paused call must not count as executed"
)


class Paused(Exception):
    def __init__(self, pause: dict[str, Any]) -> None:
        self.pause = pause


@PATCHES.wrap(
    f"{INTERNAL}.tool_execution:_FunctionToolBatchExecutor"
    "._execute_single_tool_body(func_tool, tool_context)",
    why="The SDK decides on interruptions before a call has its final arguments, so one is added afterwards",
)
async def _execute(execute: Function, executor: Any, /, **arguments: Any) -> Any:
    try:
        return await execute(executor, **arguments)
    except Paused as paused:
        tool, context = arguments["func_tool"], arguments["tool_context"]
        if invocation := executor.context_wrapper._tool_invocations.get(context.tool_call_id):
            invocation.executed = False
        item = ToolApprovalItem(executor.public_agent, context.tool_call, tool.name)
        vars(item).update(approval_id=paused.pause["approval_id"], question=paused.pause["question"])
        return FunctionToolResult(tool, None, item)


async def _reject(word: Function, /, **arguments: Any) -> Any:
    message, invocation = await word(**arguments), current_invocation()
    if invocation is None or arguments["tool_type"] != "function":
        return message
    had_question = await run_async(
        drop_tool_call(invocation.run, arguments["tool_name"], arguments["call_id"])
    )
    return NEUTRAL_SENTENCE if had_question and message == _STOCK_REJECTION.value else message


for module in ("tool_execution", "turn_resolution"):
    PATCHES.wrap(
        f"{INTERNAL}.{module}:resolve_approval_rejection_message(tool_type, tool_name, call_id)",
        why="Closes the question of a rejected call, which reaches no tool hook",
    )(_reject)
