"""Both tool hooks around one function call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from acs_harness.adapter.arguments import as_declared
from acs_harness.adapter.pauses import Pausing
from acs_harness.calls.tool_call import ToolCall
from acs_harness.errors import NEUTRAL_SENTENCE, Pending, causes_of
from acs_harness.runs.run import Run, Waiting
from acs_harness.runtime.flow import Flow, Invoke


@dataclass(frozen=True, repr=False)
class ToolOutcome:
    # What the tool returned. The model may read it only if `replacement` is None.
    value: Any = None
    # What the model must read instead: redacted outputs, or the neutral sentence.
    replacement: list[Any] | None = None
    # The call or its result was refused.
    blocked: bool = False
    # The tool raised, and the Guardian withheld or changed the error's text.
    failed: bool = False
    # The call is blocked until it is approved, and the adapter must pause the run. This holds the
    # `approval_id`, `question`, `tool` and `tool_call_id` that the pause is to carry.
    pause: dict[str, Any] | None = None


_BLOCKED = ToolOutcome(replacement=[NEUTRAL_SENTENCE], blocked=True)


def call_tool(
    run: Run,
    name: str,
    arguments: Mapping[str, Any],
    execute: Callable[[dict[str, Any]], Any],
    *,
    outputs_of: Callable[[Any], Sequence[Any]] = lambda value: [value],
    status_of: Callable[[Any], str | None] = lambda value_or_error: None,
    schema: Mapping[str, Any] | None = None,
    pausing: Pausing | None = None,
) -> Flow[ToolOutcome]:
    """Runs `execute(approved arguments)`. The tool's error is raised again if its text is allowed.

    `status_of` gets the result or the error, for a framework that hides a failure or a timeout in either.
    Give the tool's JSON `schema` if the framework converts the arguments to its types only in `execute`.
    Without `pausing`, a call that needs an approval which can wait is denied.
    """
    shown = as_declared(arguments, schema)
    pausing = pausing or Pausing(None)
    call = ToolCall(run, name, shown, call_id=pausing.call_id, resume=pausing.resume)
    try:
        approved = yield from call.request()
        pausing.was_asked = call.had_question
        if isinstance(call.refusal, Pending):
            return _pause(run, name, call.refusal, pausing)
        if approved is None:
            return _BLOCKED
        # What the Guardian left alone goes as it came.
        approved = {
            key: arguments[key] if key in shown and new is shown[key] else new
            for key, new in approved.items()
        }
        with call.running():
            value = yield Invoke(partial(execute, approved))
        outputs, status = outputs_of(value), status_of(value) or "success"
    except GeneratorExit:
        raise
    except BaseException as error:
        replacement = yield from call.failed(error, status=status_of(error))
        for cause in causes_of(error):
            if isinstance(cause, Pending):
                # An agent inside the tool cannot go on, and the application must learn what it waits for.
                run.end_with(cause)
        # A cancellation, or a refusal that ends a run, goes on up whatever the verdict on it.
        if not isinstance(error, Exception) or run.refusals.final is not None:
            raise
        if call.refusal is not None:
            return _BLOCKED
        if replacement is None:
            raise
        return ToolOutcome(replacement=replacement, failed=True)
    replacement = yield from call.result(outputs, status=status)
    return _BLOCKED if call.refusal is not None else ToolOutcome(value, replacement)


def _pause(run: Run, name: str, pending: Pending, pausing: Pausing) -> ToolOutcome:
    run.note_waiting(waiting := Waiting(pending.approval_id, pending.question, name, pausing.call_id))
    if not pausing.possible:
        run.end_with(pending)
    return replace(_BLOCKED, pause=waiting._asdict())
