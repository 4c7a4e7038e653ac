"""Squares what a stream has shown with the verdict on its whole answer. Both gates use this."""

from __future__ import annotations

from collections.abc import Sequence

from acs_harness.errors import CannotApply
from acs_harness.filtering.text_filter import Rewriter, rewritten

ALREADY_SHOWN = "the verdict removes text that the stream has already shown"


def remainder(judged: str, shown: str, carriers: Sequence[str], rewriters: Sequence[Rewriter]) -> list[str]:
    """What the caller still lacks of the `judged` text, as one piece for each of the `carriers`.

    The carriers are the pieces that can still be sent.
    Raises `CannotApply` if the judged text does not begin with what was shown.
    """
    # The filter may have removed more than the verdict, which spares an answer that calls a tool.
    forms = (rewritten(judged, rewriters[start:]) for start in range(len(rewriters), -1, -1))
    whole = next((form for form in forms if form.startswith(shown)), None)
    if whole is None or (not carriers and whole != shown):
        raise CannotApply(ALREADY_SHOWN)
    return spread(whole[len(shown) :], carriers)


def spread(text: str, carriers: Sequence[str]) -> list[str]:
    """`text` as one piece for each carrier. Those at the end keep their own text, as far as it fits."""
    pieces, end = [], len(text)
    for index in reversed(range(len(carriers))):
        fits = index > 0 and text.endswith(carriers[index], 0, end)
        start = end - len(carriers[index]) if fits else 0
        pieces.append(text[start:end])
        end = start
    return pieces[::-1]
