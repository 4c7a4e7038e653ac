"""userMessage and agentResponse."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import partial

from acs_harness.errors import CannotApply, Denied
from acs_harness.formats.content import (
    Content,
    Editable,
    Media,
    Part,
    item_of,
    plain,
    redact_all,
    redact_tree,
)
from acs_harness.judging.step import Step
from acs_harness.protocol import methods
from acs_harness.protocol.modifications import Modifications
from acs_harness.runs.run import Run
from acs_harness.runtime.flow import Flow

# Text, inline media, or a ready part such as {"type": "image", "value": url}.
MessageItem = str | Media | Part


def judge_user_message(run: Run, items: Sequence[MessageItem]) -> Flow[list[MessageItem] | None]:
    """Returns the items with their redactions, or None if nothing changed. A refusal ends the Run."""
    # What a subagent is told was written by a model, and was judged as its answer.
    if run.is_subagent:
        return None
    return (yield from _judge_items(run, methods.USER_MESSAGE, items))


def judge_final_response(run: Run, items: Sequence[MessageItem]) -> Flow[list[MessageItem] | None]:
    """For a response that may not be the last main answer: a tool's own result, or text that a hook changed.

    Does nothing if this very text had its verdict with the model call.
    """
    if all(isinstance(item, str) for item in items) and "".join(map(str, items)) == run.response:
        return None
    changed = yield from _judge_items(run, methods.AGENT_RESPONSE, items)
    run.response = "".join(item for item in changed or items if isinstance(item, str))
    return changed


def response_parts(content: Content, output_tools: frozenset[str]) -> list[Part]:
    """The final response in a main answer. Empty if the answer calls a tool, and so is not the last."""
    calls = content.parts("output_messages", "tool_call")
    outputs = [call for call in calls if call["name"] in output_tools]
    if calls and not outputs:
        return []
    values = [part["content"] for part in content.parts("output_messages", "text")]
    values += [_as_json_text(call.get("arguments")) for call in outputs]
    return [{"type": "text", "value": value} for value in values if plain(value)]


def text_of(parts: list[Part]) -> str:
    return "".join(str(plain(part["value"])) for part in parts if part["type"] == "text")


def judge_message(run: Run, method: str, parts: list[Part], frozen: str | None = None) -> Flow[bool]:
    """True if a redaction changed a part. `frozen` says why none can."""
    edited = False

    def apply(change: Modifications) -> None:
        nonlocal edited
        if frozen:
            raise CannotApply(frozen)
        if change.overrides:
            raise CannotApply("a message has no parameters to override")
        redact_all({"content": parts}, change.redactions)
        if change.content is not None:
            if len(parts) != 1:
                raise CannotApply("modified_content can replace only a message of one part")
            redact_tree(parts[0], ["value"], change.content)
        edited = True

    try:
        for turn in run.turns:
            yield from turn.ask(Step(method, {"content": plain(parts)}, apply=apply))
    except Denied as refusal:
        run.note_refusal(refusal)
        run.refusals.final = refusal
        raise
    return edited


def _judge_items(run: Run, method: str, items: Sequence[MessageItem]) -> Flow[list[MessageItem] | None]:
    copy = list(items)
    if not any(copy):
        return None
    try:
        edited = yield from judge_message(run, method, [_part_of(copy, index) for index in range(len(copy))])
    except Denied as refusal:
        raise refusal.as_type(run.denied) from None
    return copy if edited else None


def _part_of(items: list[MessageItem], index: int) -> Part:
    item = items[index]
    if isinstance(item, str):
        return {"type": "text", "value": item_of(items, index)}
    if isinstance(item, Media):
        kind = (item.mime_type or "").partition("/")[0]
        return {"type": kind if kind in ("image", "audio") else "file", "value": item}
    return item


def _as_json_text(arguments: object) -> Editable | str:
    value = plain(arguments)
    if isinstance(value, str):
        return arguments if isinstance(arguments, Editable) else value
    text = json.dumps(value, ensure_ascii=False, default=str)
    return Editable(text, partial(_write_json, arguments)) if isinstance(arguments, Editable) else text


def _write_json(arguments: Editable, text: str) -> None:
    try:
        value = json.loads(text)
    except ValueError:
        raise CannotApply("the structured response would no longer be JSON") from None
    arguments.write(value)
    arguments.value = value
