"""A `Model`'s stream as Responses events, and back again after a change."""

from __future__ import annotations

from typing import Any

from acs_harness.adapter import Chunk, plain_copy
from acs_harness.adapter.codecs import RESPONSES_EVENTS, EventsAnswer
from acs_harness_openai_agents.content import rebuilt, with_labels, without_labels


class StreamedAnswer(EventsAnswer):
    def __init__(self, events: list[Any]) -> None:
        dumps = without_labels(plain_copy(events))
        self._originals = {id(dump): event for dump, event in zip(dumps, events, strict=True)}
        super().__init__(dumps)

    def rebuilt(self) -> list[Any]:
        return [rebuilt(self._originals[id(dump)], with_labels(dump)) for dump in self.edited_events()]


def read_event(event: Any) -> Chunk:
    return RESPONSES_EVENTS.chunk_of(without_labels(plain_copy(event)))


def event_with(event: Any, text: str, reasoning: str, alone: bool) -> Any:
    return rebuilt(event, RESPONSES_EVENTS.rewrite(plain_copy(event), text, reasoning, alone=alone))
