"""Both tool hooks around one function call."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from acs_harness.adapter.arguments import as_declared
from acs_harness.calls.tool_call import ToolCall
from acs_harness.errors import NEUTRAL_SENTENCE
from acs_harness.runs.run import Run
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
) -> Flow[ToolOutcome]:
    """Runs `execute(approved arguments)`. The tool's error is raised again if its text is allowed.

    `status_of` gets the result or the error, for a framework that hides a failure or a timeout in either.
    Give the tool's JSON `schema` if the framework converts the arguments to its types only in `execute`.
    """
    shown = as_declared(arguments, schema)
    call = ToolCall(run, name, shown)
    try:
        approved = yield from call.request()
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
