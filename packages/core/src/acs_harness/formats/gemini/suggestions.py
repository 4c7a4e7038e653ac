"""Google's search suggestions: HTML for an app to show, which repeats the model's search queries."""

from __future__ import annotations

from collections.abc import Callable
from html.parser import HTMLParser

from acs_harness.formats.content import Editable


def suggestions_in(html: object, remove: Callable[[], object]) -> list[Editable]:
    """The texts that a person would see. Links spell them again, so a redaction removes the whole."""
    if not isinstance(html, str):
        return []
    page = _VisibleText()
    page.feed(html)
    page.close()
    return [Editable(text, lambda _: remove()) for text in page.texts]


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.texts: list[str] = []

    def handle_data(self, data: str) -> None:
        if data.strip() and self.cdata_elem is None:
            self.texts.append(data.strip())

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        # The base class raises on a section that it does not know. A browser reads one as a comment.
        return self.parse_bogus_comment(i)
