"""Gemini's Decisions API: an interaction's input goes in with named questions, and scores come out."""

from __future__ import annotations

from typing import Any

from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, text_part
from acs_harness.formats.gemini.interaction_answer import InteractionAnswer
from acs_harness.formats.gemini.interaction_steps import SETTINGS, parts_at
from acs_harness.formats.gemini.interactions import InteractionRequest
from acs_harness.formats.json_body import as_object, object_at, parse_object
from acs_harness.formats.leftovers import leftover_parts
from acs_harness.formats.model import NothingGenerated
from acs_harness.formats.openai.decisions import scores_in
from acs_harness.formats.openai.parts import json_text_part


class DecisionRequest(NothingGenerated, InteractionRequest):
    route_path = "/decisions"
    known_members = SETTINGS | {"questions"}

    def content(self) -> Content:
        content = super().content()
        parts: list[Any] = []
        for name, question in object_at(self.body, "questions").items():
            parts.append(text_part(name))
            if not as_object(question):
                parts.append(json_text_part(self.body["questions"], name))
                continue
            parts += parts_at(question, "instructions") + leftover_parts(
                question, ("instructions", "criteria")
            )
            # The caller chooses the keys of `criteria`, so they are shown as text too.
            parts += [json_text_part(question, "criteria")] if "criteria" in question else []
        if parts:
            content.tree["input_messages"].append({"role": "request", "parts": parts})
        return content

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return DecisionAnswer([parse_object(body, "the answer")])

    def stream_reader(self, content_type: str) -> StreamReader | None:
        return None


class DecisionAnswer(InteractionAnswer):
    def content(self) -> Content:
        return scores_in(self.body)
