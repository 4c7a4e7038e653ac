"""The tool hooks, around the innermost tool handler."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.runnables.config import run_in_executor, var_child_runnable_config
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command
from pydantic import PydanticUserError

from acs_harness import Denied
from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    Flow,
    Function,
    Invoke,
    Run,
    ToolOutcome,
    call_tool,
    is_async,
    run_within,
    setting,
)
from acs_harness_langchain.patches import PATCHES
from acs_harness_langchain.pauses import interrupt_for, pausing_of, use_up_resume
from acs_harness_langchain.responses import judge_response
from acs_harness_langchain.runs import FRAMEWORK
from acs_harness_langchain.updates import messages_in, with_messages


class _HeldEnd:
    """A tool's closing callback, which would put its result into event streams before the verdict."""

    def __init__(self, in_loop: bool) -> None:
        # A tool's body runs under another config, so the tools that it calls itself are told apart by this.
        self._config = var_child_runnable_config.get()
        self._in_loop = in_loop
        self._held: tuple[Any, bool, Callable[[], Any]] | None = None
        self._open = True

    def takes(self, manager: Any, awaited: bool, send: Callable[[], Any]) -> bool:
        if not self._open or self._held is not None or var_child_runnable_config.get() is not self._config:
            return False
        self._held = (manager, awaited, send)
        return True

    def release(self, *, output: Any = None, error: BaseException | None = None) -> Flow[None]:
        """Send the callback as it was, or with another output or error."""
        self._open = False
        if self._held is None:
            return
        manager, awaited, send = self._held
        if output is not None:
            send = partial(manager.on_tool_end, output)
        elif error is not None:
            send = partial(manager.on_tool_error, error)
        if manager.handlers:
            yield Invoke(partial(run_in_executor, None, send) if self._in_loop and not awaited else send)


_HELD_END: ContextVar[_HeldEnd | None] = ContextVar("acs_harness_langchain_tool_end", default=None)
_APPROVED: ContextVar[object] = ContextVar("acs_harness_langchain_approved", default=None)


@PATCHES.wrap_flow(
    "langchain_core.callbacks.manager:{,Async}CallbackManagerForToolRun.on_tool_{end,error}",
    why="Keeps a tool's result out of event streams until its verdict",
)
def _hold_end(send: Function, manager: Any, /, *args: Any, **kwargs: Any) -> Flow[None]:
    later, held = partial(send, manager, *args, **kwargs), _HELD_END.get()
    if held is None or not held.takes(manager, is_async(send), later):
        yield Invoke(later)


@PATCHES.wrap_flow(
    "langgraph.prebuilt:ToolNode._execute_tool_{sync,async}(request)",
    why="Judges the tools of an agent or a `ToolNode` without the line that runs inside a guarded agent",
)
def _judge_inner_tool(execute: Function, node: Any, request: Any, *args: Any, **kwargs: Any) -> Flow[Any]:
    def handler(approved: Any) -> Any:
        return execute(node, approved, *args, **kwargs)

    if _APPROVED.get() is request or (run := run_within(FRAMEWORK)) is None:
        return (yield Invoke(partial(handler, request)))
    return (yield from judge_tool(request, handler, is_async(execute), run, inner=True))


def judge_tool(
    request: ToolCallRequest, handler: Callable[..., Any], in_loop: bool, run: Run, *, inner: bool = False
) -> Flow[Any]:
    """`inner` says that the tool is another agent's, so that its result is not this Run's response."""
    call, tool = request.tool_call, request.tool
    raised: list[BaseException] = []
    pauses: list[GraphBubbleUp] = []
    pausing = pausing_of(call)

    def as_approved(arguments: dict[str, Any]) -> ToolCallRequest:
        use_up_resume(pausing)
        return request.override(tool_call={**call, "args": arguments})

    def execute(arguments: dict[str, Any]) -> Any:
        try:
            with setting(_APPROVED, approved := as_approved(arguments)):
                return handler(approved)
        except BaseException as error:
            return signal_in(error)

    async def aexecute(arguments: dict[str, Any]) -> Any:
        try:
            with setting(_APPROVED, approved := as_approved(arguments)):
                return await handler(approved)
        except BaseException as error:
            return signal_in(error)

    def signal_in(error: BaseException) -> BaseException:
        """An interrupt or a handoff is how the tool ended, not an error whose text a verdict can replace."""
        if isinstance(error, GraphBubbleUp) and not isinstance(error, Denied):
            if not isinstance(error, ParentCommand):
                pauses.append(error)
            return error
        raised.append(error)
        raise error

    held = _HeldEnd(in_loop)
    try:
        with setting(_HELD_END, held):
            outcome = yield from call_tool(
                run,
                # Other middleware may have put another tool behind the name that the model used.
                call["name"] if tool is None else tool.name,
                call["args"],
                aexecute if in_loop else execute,
                outputs_of=_outputs_of,
                status_of=_status_of,
                schema=_schema_of(tool),
                pausing=pausing,
            )
        if outcome.pause:
            pauses.append(interrupt_for(outcome.pause, call))
        elif outcome.blocked:
            use_up_resume(pausing)
        if pauses:
            raised.append(pauses[0])
            raise pauses[0]
        result = _result_of(outcome, request)
        is_response = tool is not None and tool.return_direct and run.responds and not inner
        if is_response and isinstance(result, ToolMessage):
            result = yield from judge_response(run, result)
    except GeneratorExit:
        raise
    except BaseException as error:
        yield from held.release(error=None if error in raised else error)
        raise
    if isinstance(result, ParentCommand):
        yield from held.release(error=None if result is outcome.value else result)
        raise result
    yield from held.release(output=None if result is outcome.value else result)
    return result


def _schema_of(tool: BaseTool | None) -> Any:
    try:
        return tool and convert_to_openai_tool(tool).get("function", {}).get("parameters")
    except (PydanticUserError, ValueError):
        # No model can be offered such a tool, but code can still call it through a `ToolNode`.
        return None


def _pieces(result: Any) -> list[Any]:
    """A tool gives a message, a command, or a list of them."""
    if isinstance(result, GraphBubbleUp):
        return [result.args[0]] if isinstance(result, ParentCommand) else []
    return result if isinstance(result, list) else [result]


def _messages(piece: Any) -> list[BaseMessage]:
    return convert_to_messages(messages_in(piece) or []) if isinstance(piece, Command) else [piece]


def _other_state(piece: Any) -> dict[str, Any]:
    """What else a command writes. Middleware and other tools can put it before the model."""
    if not isinstance(piece, Command) or not isinstance(piece.update, dict):
        return {}
    return {name: value for name, value in piece.update.items() if name != "messages"}


def _outputs_of(result: Any) -> list[Any]:
    outputs: list[Any] = []
    for piece in _pieces(result):
        for message in _messages(piece):
            outputs.append(message.content)
            if (artifact := getattr(message, "artifact", None)) is not None:
                outputs.append(artifact)
        outputs.extend(_other_state(piece).values())
    return outputs


def _status_of(result: Any) -> str | None:
    if isinstance(result, BaseException) and not isinstance(result, ParentCommand):
        return "failure" if isinstance(result, GraphBubbleUp) else None
    messages = (message for piece in _pieces(result) for message in _messages(piece))
    return "failure" if any(getattr(message, "status", None) == "error" for message in messages) else None


def _result_of(outcome: ToolOutcome, request: ToolCallRequest) -> Any:
    value, outputs = outcome.value, outcome.replacement
    if outputs is None:
        return value
    if outcome.blocked or outcome.failed or len(outputs) != len(_outputs_of(value)):
        call = request.tool_call
        failed = outcome.blocked or outcome.failed or _status_of(value) is not None
        return ToolMessage(
            _as_content(outputs[0]) if outputs else NEUTRAL_SENTENCE,
            name=call["name"],
            tool_call_id=call["id"],
            status="error" if failed else "success",
        )
    pieces = [_redacted(piece, outputs) for piece in _pieces(value)]
    if isinstance(value, ParentCommand):
        return ParentCommand(pieces[0])
    return pieces if isinstance(value, list) else pieces[0]


def _redacted(piece: Any, outputs: list[Any]) -> Any:
    """Takes this piece's outputs from the front of the list, in the order of `_outputs_of`."""
    messages = []
    for message in _messages(piece):
        update = {"content": _as_content(outputs.pop(0))}
        if getattr(message, "artifact", None) is not None:
            update["artifact"] = outputs.pop(0)
        messages.append(message.model_copy(update=update))
    if not isinstance(piece, Command):
        return messages[0]
    if state := {name: outputs.pop(0) for name in _other_state(piece)}:
        piece = replace(piece, update={**(piece.update or {}), **state})
    return with_messages(piece, messages) if messages else piece


def _as_content(output: Any) -> Any:
    return output if isinstance(output, str | list) else str(output)
