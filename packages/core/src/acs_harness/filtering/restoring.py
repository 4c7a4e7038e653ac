"""Puts masked values back in text as it comes."""

from __future__ import annotations

import re
from collections.abc import Callable

from acs_harness.filtering.text_filter import Edit, Settled, may_be_a_document
from acs_harness.protocol.placeholders import PLACEHOLDER

_PLACEHOLDER = re.compile(PLACEHOLDER)
_PLACEHOLDER_SO_FAR = re.compile(r"<(?:[A-Z][A-Za-z0-9_]{0,40})?\Z")
_FENCES = ("```\n", "```json\n")


class Restoring:
    def __init__(self, restore: Callable[[str], str]) -> None:
        self._restore = restore

    def rewrite(self, text: str) -> str:
        return self._restore(text)

    def settle(self, context: tuple[str, ...] | None, text: str, *, complete: bool) -> Settled:
        if context is None and (may_be_a_document(text) or _may_be_fenced_json(text.lstrip())):
            return Settled(0)
        if "<" not in text:
            return Settled(len(text))
        begun = None if complete else _PLACEHOLDER_SO_FAR.search(text)
        restored = ((found, self._restore(found[0])) for found in _PLACEHOLDER.finditer(text))
        edits = [Edit(*found.span(), value) for found, value in restored if value != found[0]]
        return Settled(begun.start() if begun else len(text), edits)


def _may_be_fenced_json(text: str) -> bool:
    """A value is escaped where the whole answer is JSON in a Markdown fence."""
    return any(
        may_be_a_document(text[len(fence) :].rstrip().rstrip("`"))
        for fence in _FENCES
        if text[: len(fence)] == fence[: len(text)]
    )
