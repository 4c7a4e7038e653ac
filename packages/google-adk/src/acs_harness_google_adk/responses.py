"""agentResponse for what callbacks, tools and custom agents say. A model's own answer has had its verdict."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from google.adk.events.event import Event
from google.genai import types

from acs_harness.adapter import (
    Flow,
    Function,
    Released,
    Run,
    as_text,
    current_run,
    judge_final_response,
    run_async,
)
from acs_harness_google_adk.content import like, parts_of, text_of
from acs_harness_google_adk.patches import FRAMEWORK, PATCHES
from acs_harness_google_adk.user_messages import judged_content


@PATCHES.wrap(
    "google.adk.runners:Runner._process_event_with_plugin_callbacks(invocation_context, event)",
    why="Judges a response after every plugin has had its turn, and before it is stored",
)
async def _judge_event(process: Function, /, *args: Any, **kwargs: Any) -> Event:
    event: Event = await process(*args, **kwargs)
    run = current_run()
    return await run_async(_judged_event(run, event)) if run and run.framework == FRAMEWORK else event


def _judged_event(run: Run, event: Event) -> Flow[Event]:
    if event.partial or event.author == "user":
        return event
    text = text_of(event.content)
    if event.is_final_response() and event.content is not None:
        if _ends_with_a_tool(event):
            content = yield from judged_content(run, event.content, judge_final_response)
            event = event if content is event.content else _changed(event, content)
        elif text and (released := (yield from _released(run, text))) != text:
            event = _changed(event, _with_text(event.content, released))
    # Where there is text, the output was made from it.
    return event if text or not _is_roots_output(event) else (yield from _judged_output(run, event))


def _judged_output(run: Run, event: Event) -> Flow[Event]:
    output = event.output
    text = as_text(output)
    if (released := (yield from _released(run, text))) == text:
        return event
    new = like(output, released)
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
        unjudged = bool(text) and not Released(self._run).was_streamed(text)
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
    return (yield from Released(run).judge([text]))[0]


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
        return like(value, new) if _was_parsed_from(value, old) else value

    # The last two quote the text.
    changes = {"content": content, "logprobs_result": None, "grounding_metadata": None}
    return _with_values(event, swapped).model_copy(update=changes)


def _with_values(event: Event, swapped: Callable[[Any], Any]) -> Event:
    state = {key: swapped(value) for key, value in event.actions.state_delta.items()}
    actions = event.actions.model_copy(update={"state_delta": state})
    return event.model_copy(update={"output": swapped(event.output), "actions": actions})


def _was_parsed_from(value: Any, text: str) -> bool:
    """An output schema may have added, dropped or converted members."""
    parsed = like({}, text)
    if isinstance(value, dict) and isinstance(parsed, dict):
        return not value.keys().isdisjoint(parsed)
    return isinstance(value, list) and isinstance(parsed, list) and len(value) == len(parsed)


def _with_text(content: types.Content | None, text: str) -> types.Content:
    others = [part for part in parts_of(content) if part.text is None or part.thought]
    return types.Content(role=content.role if content else "model", parts=[*others, types.Part(text=text)])
