"""OpenAI's Decisions API: Responses items go in with questions, and scores come out."""

from __future__ import annotations

from typing import Any

from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, text_part
from acs_harness.formats.json_body import JsonObject, dump, objects_at
from acs_harness.formats.model import NothingGenerated
from acs_harness.formats.openai.base import SETTINGS, JsonAnswer, parse_answer
from acs_harness.formats.openai.parts import content_parts, setting_parts
from acs_harness.formats.openai.responses import ResponsesRequest

_ANSWER_FACTS = frozenset({"id", "object", "model", "usage", "error"})


class DecisionRequest(NothingGenerated, ResponsesRequest):
    route_path = "/decisions"

    def _text_outside_the_input(self) -> list[Any]:
        parts = setting_parts(self.body, SETTINGS | {"input", "instructions", "tools", "questions"})
        for question in objects_at(self.body, "questions"):
            parts += content_parts(question, "instructions") + setting_parts(question, ("instructions",))
        return parts

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return DecisionAnswer(parse_answer(body))

    def stream_reader(self, content_type: str) -> StreamReader | None:
        return None


class DecisionAnswer(JsonAnswer):
    def content(self) -> Content:
        return scores_in(self.body)


def scores_in(answer: JsonObject) -> Content:
    """One JSON text. It refuses a redaction, since a changed label would be another decision."""
    scores = {key: value for key, value in answer.items() if key not in _ANSWER_FACTS}
    message = {"role": "assistant", "parts": [text_part(dump(scores).decode())], "finish_reason": "stop"}
    return Content(output_messages=[message] if scores else [])
