"""Puts masked values back in text as it comes."""

from __future__ import annotations

import re
from collections.abc import Callable

from acs_harness.filtering.text_filter import Edit, Settled, may_be_a_document
from acs_harness.protocol.placeholders import PLACEHOLDER_OR_BARE

_PLACEHOLDER = re.compile(PLACEHOLDER_OR_BARE, re.ASCII)
_PLACEHOLDER_SO_FAR = re.compile(r"(?:<|(?:<|\b)[A-Z][A-Z0-9_]{0,40}(?:_[a-z0-9]{1,8})?)\Z", re.ASCII)
_FENCES = ("```\n", "```json\n")


class Restoring:
    def __init__(self, restore: Callable[[str], str]) -> None:
        self._restore = restore

    def rewrite(self, text: str) -> str:
        return self._restore(text)

    def settle(self, context: tuple[str, ...] | None, text: str, *, complete: bool) -> Settled:
        if context is None and (may_be_a_document(text) or _may_be_fenced_json(text.lstrip())):
            return Settled(0)
        # The last character that was released says whether a word starts here.
        before = context[0] if context else ""
        joined, skip = before + text, len(before)
        begun = None if complete else _PLACEHOLDER_SO_FAR.search(joined, skip)
        end = begun.start() if begun else len(joined)
        edits = [
            Edit(found.start() - skip, found.end() - skip, value)
            for found in _PLACEHOLDER.finditer(joined, skip)
            if found.end() <= end and (value := self._restore(found[0])) != found[0]
        ]
        return Settled(end - skip, edits, (joined[end - 1 : end],))


def _may_be_fenced_json(text: str) -> bool:
    """A value is escaped where the whole answer is JSON in a Markdown fence."""
    return any(
        may_be_a_document(text[len(fence) :].rstrip().rstrip("`"))
        for fence in _FENCES
        if text[: len(fence)] == fence[: len(text)]
    )
