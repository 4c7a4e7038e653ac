"""Turns spans in a step's passages into the redactions of a verdict."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

from acs_harness.protocol.pointer import format_pointer
from acs_harness.text.spans import Span, replace
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.text.passages import Holds, Passage, Path


def is_stuck(passage: Passage, span: Span) -> bool:
    """Whether the span is in a key that must stay, since no pointer can name a key and a tool needs it."""
    return span.in_key and span.depth == 1 and passage.is_json and passage.holds is not Holds.OUTPUT


def rewrite(
    passage: Passage, spans: Sequence[Span], new: Callable[[Span, str], str] | None = None
) -> list[Json]:
    """The redactions that replace resolved spans, as `spans.replace` does. Stuck spans are left."""
    if not passage.is_json:
        text = replace(passage.text, spans, new)
        return [_redaction(passage.path, text)] if text != passage.text else []
    spans = [span for span in spans if not is_stuck(passage, span)]
    text = replace(passage.text, spans, new)
    if text == passage.text:
        return []
    if any(span.in_key and span.depth == 1 for span in spans):
        # As text, two keys can become the same and neither value is lost.
        return [_redaction(passage.path, text[1:-1])]
    redactions = []
    pending: list[tuple[Path, Any, Any]] = [
        (passage.path, passage.value, json.loads(text)[0 if passage.label is None else passage.label])
    ]
    while pending:
        path, before, after = pending.pop()
        if isinstance(before, dict):
            pending += [((*path, key), before[key], after[key]) for key in reversed(before)]
        elif isinstance(before, list | tuple):
            pending += [
                ((*path, index), before[index], after[index]) for index in reversed(range(len(before)))
            ]
        elif isinstance(after, str) and after != before:
            redactions.append(_redaction(path, after))
    return redactions


def _redaction(path: Path, replacement: str) -> Json:
    return {"path": format_pointer(path), "replacement": replacement}
