"""The text of a stream at the seam gate, or its reasoning, on its way through the text filter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from acs_harness.filtering.text_filter import Rewriter, TextFilter


class LiveText:
    """Keeps what came from the model and what the caller was shown, so that the verdict can be met."""

    def __init__(self, kind: str, rewriters: Sequence[Rewriter]) -> None:
        # The type of the answer's parts that hold this text.
        self.kind = kind
        self.received: list[str] = []
        self.shown: list[str] = []
        # The last item that had some of the current part's text. A copy of it carries what was kept back.
        self.last_item: Any = None
        self._rewriters = rewriters
        self._filter = TextFilter(rewriters)

    def pass_on(self, piece: str, item: Any) -> str:
        """What may be shown now that this piece has come."""
        if piece:
            self.last_item = item
            piece = "".join(self._filter.feed(piece)) if self._rewriters else piece
            self.shown.append(piece)
        return piece

    def end_part(self) -> str:
        """What the filter had kept back. Another part may follow."""
        if self.last_item is None or not self._rewriters:
            return ""
        self.shown.append(rest := "".join(self._filter.finish()))
        self.last_item, self._filter = None, TextFilter(self._rewriters)
        return rest

    def not_shown_of(self, allowed: list[str]) -> list[str] | None:
        """What the caller lacks of each allowed piece. None if the verdict removes text that was shown."""
        shown, judged = "".join(self.shown), "".join(allowed)
        # The filter may have removed more than the verdict, which spares an answer that calls a tool.
        forms = (self._rewritten(judged, start) for start in range(len(self._rewriters), -1, -1))
        whole = next((form for form in forms if form.startswith(shown)), None)
        if whole is None:
            return None
        pieces, end = [""] * len(allowed), len(whole)
        places = [index for index, piece in enumerate(allowed) if piece]
        for index in reversed(places):
            fits = index != places[0] and whole.endswith(allowed[index], len(shown), end)
            start = end - len(allowed[index]) if fits else len(shown)
            pieces[index], end = whole[start:end], start
        return pieces

    def _rewritten(self, text: str, start: int) -> str:
        for rewriter in self._rewriters[start:]:
            text = rewriter.rewrite(text)
        return text
