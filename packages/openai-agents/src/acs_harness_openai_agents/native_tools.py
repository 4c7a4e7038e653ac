"""Both tool hooks around the shell, patch, custom and computer tools, which have executors of their own.

The SDK gets a copy of the tool whose executor asks first. So its approvals and hooks come before the verdict,
and nothing comes between the verdict and the tool.
"""

from __future__ import annotations

import base64
import copy
import inspect
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from importlib.resources import files
from types import SimpleNamespace
from typing import Any, Literal

from agents import ApplyPatchResult, ShellActionRequest, ShellResult

from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    Function,
    Media,
    Run,
    ToolOutcome,
    call_tool,
    plain_copy,
    run_async,
)
from acs_harness_openai_agents.invocation import current_invocation
from acs_harness_openai_agents.patches import INTERNAL, PATCHES
from acs_harness_openai_agents.tool_arguments import UnfitArguments, Withheld, fitted, only, status_if_unfit

_PATCH_METHODS = ("create_file", "update_file", "delete_file")
_WHY = "The tool hooks of a tool that has an executor of its own"
_shell_entry, _patch_result = (
    PATCHES.read(f"{INTERNAL}.tool_execution:{name}", why="Reads a result as the SDK will")
    for name in ("normalize_shell_output(entry)", "normalize_apply_patch_result(result)")
)


async def _judge(
    run: Run,
    name: str,
    shown: dict[str, Any],
    execute: Callable[[dict[str, Any] | None], Any],
    outputs_of: Callable[[Any], list[Any]] = lambda value: [str(value)],
    status_of: Callable[[Any], str | None] = lambda value: None,
) -> ToolOutcome:
    """`execute` gets the arguments if the Guardian changed them, and else None."""
    flow = call_tool(
        run,
        name,
        shown,
        lambda approved: execute(None if approved == shown else only(approved, shown)),
        outputs_of=outputs_of,
        status_of=lambda value: status_if_unfit(value) or status_of(value),
    )
    try:
        return await run_async(flow)
    except UnfitArguments:
        return ToolOutcome(replacement=[NEUTRAL_SENTENCE], blocked=True)


def _raise_if_withheld(outcome: ToolOutcome) -> None:
    if outcome.replacement is not None and (outcome.blocked or outcome.failed):
        raise Withheld(outcome.replacement[0])


def _text_or_value(outcome: ToolOutcome) -> Any:
    return outcome.value if outcome.replacement is None else str(outcome.replacement[0])


def _with(item: Any, **changes: Any) -> Any:
    return {**item, **changes} if isinstance(item, dict) else item.model_copy(update=changes)


async def _shell(run: Run, tool: Any, request: Any) -> Any:
    def execute(changed: dict[str, Any] | None) -> Any:
        if changed is None:
            return tool.executor(request)
        action, raw = fitted(ShellActionRequest, changed), request.data.raw
        raw = _with(
            raw, action=asdict(action) if isinstance(raw, dict) else _with(raw.action, **asdict(action))
        )
        return tool.executor(replace(request, data=replace(request.data, action=action, raw=raw)))

    outcome = await _judge(
        run, tool.name, asdict(request.data.action), execute, _shell_outputs, _shell_status
    )
    _raise_if_withheld(outcome)
    result, outputs = outcome.value, outcome.replacement
    if (
        outputs is None
        or not isinstance(result, ShellResult)
        or not all(isinstance(o, dict) for o in outputs)
    ):
        return _text_or_value(outcome)
    # The provider's own data may repeat what was redacted.
    entries = [
        replace(entry, provider_data=None, **{key: output[key] for key in ("command", "stdout", "stderr")})
        for entry, output in zip(_shell_entries(result), outputs, strict=True)
    ]
    return replace(result, output=entries, provider_data=None)


def _shell_entries(result: Any) -> list[Any]:
    return list(map(_shell_entry, result.output)) if isinstance(result, ShellResult) else []


def _shell_outputs(result: Any) -> list[Any]:
    if not isinstance(result, ShellResult):
        return [str(result)]
    shown = ("command", "stdout", "stderr", "exit_code")
    return [{key: getattr(entry, key) for key in shown} for entry in _shell_entries(result)]


def _shell_status(result: Any) -> str | None:
    entries = _shell_entries(result)
    if any(entry.status == "timeout" for entry in entries):
        return "timeout"
    return "failure" if any(entry.exit_code for entry in entries) else None


async def _local_shell(run: Run, tool: Any, request: Any) -> Any:
    action = request.data.action

    def execute(changed: dict[str, Any] | None) -> Any:
        if changed is None:
            return tool.executor(request)
        return tool.executor(replace(request, data=_with(request.data, action=fitted(type(action), changed))))

    return _text_or_value(await _judge(run, tool.name, action.model_dump(warnings=False), execute))


async def _custom(run: Run, tool: Any, context: Any, text: str) -> Any:
    def execute(changed: dict[str, Any] | None) -> Any:
        context.tool_arguments = text if changed is None else fitted(str, changed["input"])
        return tool.on_invoke_tool(context, context.tool_arguments)

    return _text_or_value(await _judge(run, tool.name, {"input": text}, execute))


async def _patch(run: Run, tool: Any, operation: Any) -> Any:
    """One operation. A refusal is raised, which keeps the call's later operations from running."""
    kinds: dict[str, Any] = {
        "type": Literal[_PATCH_METHODS],
        "path": str,
        "diff": str | None,
        "move_to": str | None,
    }

    async def execute(changed: dict[str, Any] | None) -> Any:
        approved = operation
        if changed is not None:
            approved = replace(
                operation, **{name: fitted(kinds[name], value) for name, value in changed.items()}
            )
        result = getattr(tool.editor, approved.type)(approved)
        return _patch_result(await result if inspect.isawaitable(result) else result) or ApplyPatchResult()

    outcome = await _judge(
        run,
        tool.name,
        {name: getattr(operation, name) for name in kinds},
        execute,
        lambda result: [result.output or ""],
        lambda result: (
            "failure" if isinstance(result, ApplyPatchResult) and result.status == "failed" else None
        ),
    )
    _raise_if_withheld(outcome)
    return (
        outcome.value
        if outcome.replacement is None
        else replace(outcome.value, output=_text_or_value(outcome))
    )


def _editor(run: Run, tool: Any) -> Any:
    return SimpleNamespace(**dict.fromkeys(_PATCH_METHODS, partial(_patch, run, tool)))


def _substitute(action: str, holder: str, attribute: str, make: Callable[[Run, Any], Any]) -> None:
    @PATCHES.wrap(f"{INTERNAL}.tool_actions:{action}.execute(call)", why=_WHY)
    def execute(original: Function, /, *, call: Any, **arguments: Any) -> Any:
        tool = getattr(call, holder)
        # A hosted shell has no executor, and the SDK has its own error for that.
        if (invocation := current_invocation()) and getattr(tool, attribute) is not None:
            call, judged = copy.copy(call), copy.copy(tool)
            setattr(judged, attribute, make(invocation.run, tool))
            setattr(call, holder, judged)
        return original(call=call, **arguments)


_substitute("ShellAction", "shell_tool", "executor", partial(partial, _shell))
_substitute("LocalShellAction", "local_shell_tool", "executor", partial(partial, _local_shell))
_substitute("CustomToolAction", "custom_tool", "on_invoke_tool", partial(partial, _custom))
_substitute("ApplyPatchAction", "apply_patch_tool", "editor", _editor)


@PATCHES.wrap(
    f"{INTERNAL}.tool_actions:ComputerAction._execute_action_and_capture(computer, tool_call)", why=_WHY
)
async def _act(act: Function, computer: Any, tool_call: Any) -> Any:
    if (invocation := current_invocation()) is None:
        return await act(computer, tool_call)

    def execute(changed: dict[str, Any] | None) -> Any:
        if changed is None:
            return act(computer, tool_call)
        actions = fitted(list[dict[str, Any]], changed["actions"])
        return act(computer, _with(tool_call, action=None, actions=actions))

    actions = plain_copy(tool_call.actions or [tool_call.action] * (tool_call.action is not None))
    outcome = await _judge(invocation.run, "computer", {"actions": actions}, execute, _screenshot_outputs)
    if outcome.replacement is None:
        return outcome.value
    # A computer call can be answered only with a picture, so this one shows the neutral sentence.
    return base64.b64encode((files(__package__) / "blocked.png").read_bytes()).decode()


def _screenshot_outputs(screenshot: Any) -> list[Any]:
    return [Media(str(screenshot), "image/png").describe()] if screenshot else []
