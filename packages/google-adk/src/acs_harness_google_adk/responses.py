"""The two ends of a turn: the user's message and the final response."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

from google.adk.events.event import Event
from google.adk.flows.llm_flows.functions import REQUEST_EUC_FUNCTION_CALL_NAME
from google.genai import types

from acs_harness.adapter import (
    CannotApply,
    Editable,
    Flow,
    Media,
    MessageItem,
    Run,
    judge_final_response,
    judge_user_message,
    to_json,
)
from acs_harness_google_adk.invocation import INVOCATIONS


def text_of(content: types.Content | None) -> str:
    return "".join(part.text for part in _parts_of(content) if _is_text(part) and part.text)


def judged_user_message(run: Run, message: types.Content) -> Flow[types.Content]:
    return (yield from _judged_content(run, message, judge_user_message))


def judged_event(run: Run, event: Event) -> Flow[Event]:
    """A model's own answer has had its verdict. This is for what callbacks, tools and other agents say."""
    if event.partial or event.author == "user":
        return event
    text = text_of(event.content)
    if event.is_final_response() and event.content is not None:
        if _ends_with_a_tool(event):
            content = yield from _judged_content(run, event.content, judge_final_response)
            event = event if content is event.content else _changed(event, content)
        elif text and (released := (yield from _released(run, text))) != text:
            event = _changed(event, _with_text(event.content, released))
    # Where there is text, the output was made from it.
    return event if text or not _is_roots_output(event) else (yield from _judged_output(run, event))


def _judged_output(run: Run, event: Event) -> Flow[Event]:
    output = event.output
    text = output if isinstance(output, str) else _json_text(output)
    if (released := (yield from _released(run, text))) == text:
        return event
    new = _like(output, released)
    return _with_values(event, lambda value: new if value is output else value)


class HeldPartials:
    """Keeps back streamed text that no model call's verdict covers, until the whole of it has one."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._held: dict[tuple[str, str | None], list[Event]] = {}

    def pass_on(self, event: Event) -> Flow[list[Event]]:
        speaker = (event.author, event.branch)
        if not event.partial:
            return [*(yield from self._release(speaker)), event]
        text = text_of(event.content)
        unjudged = bool(text) and text not in INVOCATIONS[self._run].streamed
        if speaker in self._held or (unjudged and self._run.holds_response):
            self._held.setdefault(speaker, []).append(event)
            return []
        return [event]

    def flush(self) -> Flow[list[Event]]:
        events = []
        for speaker in list(self._held):
            events += yield from self._release(speaker)
        return events

    def _release(self, speaker: tuple[str, str | None]) -> Flow[list[Event]]:
        held = self._held.pop(speaker, [])
        text = "".join(text_of(event.content) for event in held)
        if not text or (released := (yield from _released(self._run, text))) == text:
            return held
        return [_changed(held[0], _with_text(held[0].content, released))]


def _released(run: Run, text: str) -> Flow[str]:
    run.raise_if_ended()
    known = INVOCATIONS[run].released
    if text not in known:
        changed = yield from judge_final_response(run, [text])
        known[text] = str(changed[0]) if changed else text
    return known[text]


def _judged_content(
    run: Run,
    content: types.Content,
    judge: Callable[[Run, Sequence[MessageItem]], Flow[list[MessageItem] | None]],
) -> Flow[types.Content]:
    parts = [part.model_copy() for part in _parts_of(content)]
    shown = [(part, item) for part in parts if (item := _item_for(part)) is not None]
    changed = yield from judge(run, [item for _, item in shown])
    if changed is None:
        return content
    for (part, _), item in zip(shown, changed, strict=True):
        if isinstance(item, str):
            part.text = item
    return content.model_copy(update={"parts": parts})


def _item_for(part: types.Part) -> MessageItem | None:
    if part.text:
        return part.text
    if part.inline_data is not None:
        return Media(part.inline_data.data or b"", part.inline_data.mime_type)
    if part.file_data is not None:
        return {"type": "file", "value": part.file_data.file_uri or ""}
    # Credentials go to ADK's own store and never to a model, so they are no one else's business.
    if (result := part.function_response) is None or result.name == REQUEST_EUC_FUNCTION_CALL_NAME:
        return None

    def write(text: str) -> None:
        response = _like({}, text)
        if not isinstance(response, dict):
            if (result.name or "").startswith("adk_"):
                raise CannotApply("the answer to a request of ADK's would no longer be a JSON object")
            response = {"result": response}
        part.function_response = result.model_copy(update={"response": response})

    return {"type": "text", "value": Editable(_json_text(result.response), write)}


def _ends_with_a_tool(event: Event) -> bool:
    """`skip_summarization` also marks a pause for the user's consent, and a tool with nothing to say."""
    if event.actions.requested_tool_confirmations or event.actions.requested_auth_configs:
        return False
    return any(
        result.response not in (None, {}, {"result": None}) for result in event.get_function_responses()
    )


def _is_roots_output(event: Event) -> bool:
    """The root node's path is the only one with no slash."""
    return event.output is not None and any("/" not in path for path in event.node_info.output_for or ())


def _changed(event: Event, content: types.Content) -> Event:
    """With new content, also where `output_key` and the node's output have kept the old text."""
    old, new = text_of(event.content), text_of(content)

    def swapped(value: Any) -> Any:
        if old == new:
            return value
        if isinstance(value, str):
            return value.replace(old, new)
        return _like(value, new) if _was_parsed_from(value, old) else value

    # The last two quote the text.
    changes = {"content": content, "logprobs_result": None, "grounding_metadata": None}
    return _with_values(event, swapped).model_copy(update=changes)


def _with_values(event: Event, swapped: Callable[[Any], Any]) -> Event:
    state = {key: swapped(value) for key, value in event.actions.state_delta.items()}
    actions = event.actions.model_copy(update={"state_delta": state})
    return event.model_copy(update={"output": swapped(event.output), "actions": actions})


def _was_parsed_from(value: Any, text: str) -> bool:
    """An output schema may have added, dropped or converted members."""
    parsed = _like({}, text)
    if isinstance(value, dict) and isinstance(parsed, dict):
        return not value.keys().isdisjoint(parsed)
    return isinstance(value, list) and isinstance(parsed, list) and len(value) == len(parsed)


def _like(value: Any, text: str) -> Any:
    """The text as JSON, if that is what `value` is and what the text still spells."""
    try:
        return text if isinstance(value, str) else json.loads(text)
    except ValueError:
        return text


def _json_text(value: Any) -> str:
    return json.dumps(to_json(value), ensure_ascii=False)


def _with_text(content: types.Content | None, text: str) -> types.Content:
    others = [part for part in _parts_of(content) if not _is_text(part)]
    return types.Content(role=content.role if content else "model", parts=[*others, types.Part(text=text)])


def _parts_of(content: types.Content | None) -> list[types.Part]:
    return content.parts or [] if content else []


def _is_text(part: types.Part) -> bool:
    return part.text is not None and not part.thought
