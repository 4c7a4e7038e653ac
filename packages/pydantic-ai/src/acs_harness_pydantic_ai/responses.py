"""The final response. A model's answer has its verdict; what hooks and output functions write has none."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

from pydantic import TypeAdapter
from pydantic_ai import (
    AgentRunResult,
    BinaryContent,
    DeferredToolRequests,
    ModelMessage,
    ModelResponse,
    PendingModelResponse,
    TextPart,
)

from acs_harness import Denied
from acs_harness.adapter import Media, Released, as_text, run_async, with_edits
from acs_harness_pydantic_ai.invocation import Guarded

_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any)


def is_pause(output: object) -> bool:
    return isinstance(output, DeferredToolRequests | PendingModelResponse)


def text_of_response(response: ModelResponse) -> str:
    texts = [part.content for part in response.parts if isinstance(part, TextPart)]
    return "".join([*texts, *(call.args_as_json_str() for call in response.tool_calls)])


async def judge_result(guarded: Guarded, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
    """After the last hook, which can put any result in the run's place."""
    guarded.run.raise_if_refused()
    output = await judge_output(guarded, result.output, result.all_messages())
    if output is not result.output:
        result = copy(result)
        result.output = output
    return result


async def judge_supplied_response(guarded: Guarded, response: ModelResponse) -> None:
    """In place, since this very object is streamed and stored."""
    if not response.tool_calls:
        await judge_output(guarded, text_of_response(response), [response])


async def judge_output(
    guarded: Guarded, output: Any, history: Sequence[ModelMessage], streamed: str | None = None
) -> Any:
    """The output as it may be shown. `streamed` is the model's answer so far, which has its own verdict."""
    if output is None or is_pause(output):
        return output
    released = Released(guarded.run)
    if isinstance(output, BinaryContent):
        await run_async(released.judge_media(Media(output.data, output.media_type)))
        return output
    answer = (released.last_answer or "") if streamed is None else streamed
    if _is_taken_from(output, answer):
        return output
    text = as_text(output)
    try:
        [allowed] = await run_async(released.judge([text]))
    except Denied:
        _reword_last_response(history, text, "")
        raise
    if allowed == text:
        return output
    if isinstance(output, str):
        _reword_last_response(history, text, allowed)
        return allowed
    try:
        return with_edits(output, json.loads(allowed), _retyped)
    except Exception:
        guarded.run.refuse_response(f"the redacted response is no longer a valid {type(output).__name__}")


def _retyped(old: Any, new: Any) -> Any:
    return TypeAdapter(type(old)).validate_json(json.dumps(new), by_name=True)


def _is_taken_from(output: Any, answer: str) -> bool:
    """Whether it says nothing that the model's answer does not. Parsing adds defaults and drops wrappers."""
    if isinstance(output, str):
        quoted = (json.dumps(output, ensure_ascii=escaped) for escaped in (False, True))
        return output == answer or any(spelling in answer for spelling in quoted)
    try:
        # Dumping as JSON would read a generator, a cursor or a file to its end.
        lazy = _ANYTHING.dump_python(output, warnings=False)
        if any(isinstance(item, Iterator) for item in _scalars(lazy, with_keys=False)):
            return False
        value = _ANYTHING.dump_python(output, mode="json", exclude_defaults=True, warnings=False)
    except Exception:
        return False
    return all(
        any(json.dumps(item, ensure_ascii=escaped).strip('"') in answer for escaped in (False, True))
        for item in _scalars(value, with_keys=isinstance(output, dict))
    )


def _scalars(value: Any, *, with_keys: bool) -> Iterator[Any]:
    if isinstance(value, dict):
        value = [*(value if with_keys else ()), *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from _scalars(item, with_keys=with_keys)
    elif value is not None:
        yield int(value) if isinstance(value, float) and value.is_integer() else value


def _reword_last_response(history: Sequence[ModelMessage], old: str, new: str) -> None:
    """Where a hook wrote the text into the response, the history must hold what the user saw."""
    response = next((message for message in reversed(history) if isinstance(message, ModelResponse)), None)
    texts = [part for part in response.parts if isinstance(part, TextPart)] if response else []
    if response and texts and old in (glue.join(part.content for part in texts) for glue in ("", "\n\n")):
        response.parts = [
            TextPart(new) if part is texts[0] else part
            for part in response.parts
            if (new and part is texts[0]) or not isinstance(part, TextPart)
        ]
