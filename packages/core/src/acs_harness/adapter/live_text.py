"""The text of a stream at the seam gate, or its reasoning, on its way through the text filter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from acs_harness.filtering.remainder import remainder
from acs_harness.filtering.text_filter import Rewriter, TextFilter
from acs_harness.formats.sse import join_text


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

    def not_shown_of(self, allowed: list[str]) -> list[str]:
        """What the caller lacks of each allowed piece. Raises `CannotApply` if it was shown too much."""
        # Only an item that has text can be given other text.
        carriers = list(filter(None, allowed))
        pieces = iter(remainder(join_text(allowed), "".join(self.shown), carriers, self._rewriters))
        return [piece and next(pieces) for piece in allowed]
