"""Remembers refusals, so that no retry, fallback or error hook can undo one."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from acs_harness.errors import NEUTRAL_SENTENCE, Denied, causes_of
from acs_harness.runs.turn import Turn

# The wire gate sets this attribute, to the `Denied`, on the 403 response that it makes.
REFUSAL_ATTRIBUTE = "acs_refusal"


class Refusals:
    """The refusals of one Run's main calls, or those below one call at a model seam."""

    __slots__ = ("by_request", "final", "unanswered")

    def __init__(self) -> None:
        # The refusal of an answer, a user message or a final response. Nothing goes on after it.
        self.final: Denied | None = None
        # A refused request that no fallback has yet made up for.
        self.unanswered: Denied | None = None
        # Each refused request by its fingerprint, so that a retry is refused without asking again.
        self.by_request: dict[bytes, Denied] = {}

    @property
    def standing(self) -> Denied | None:
        """The refusal that the caller must get in place of an answer."""
        return self.final or self.unanswered

    def answered(self) -> None:
        self.unanswered = None
        self.by_request.clear()


class SeamMark:
    """What happened below one call at a model seam."""

    __slots__ = ("approvals", "exchanges", "output_tools", "parent", "refusals", "request_ids", "timed_out")

    def __init__(
        self, parent: SeamMark | None, output_tools: frozenset[str], timed_out: Callable[[], bool]
    ) -> None:
        self.parent = parent
        self.timed_out = timed_out
        self.output_tools: frozenset[str] = output_tools | parent.output_tools if parent else output_tools
        # How many model calls a gate below this seam has judged.
        self.exchanges = 0
        self.refusals = Refusals()
        # The id under which each Guard judged the call at this seam. A gate below names it as superseded.
        self.request_ids: dict[Turn, str] = {}
        # The model that each Guard allowed at this seam, if known, and the questions approved for it.
        self.approvals: dict[Turn, tuple[str | None, set[str]]] = {}

    def take_approvals(self, turn: Turn, model: str | None) -> set[str]:
        """What a person approved at this seam. It covers one call below, and only one to the same model."""
        allowed, questions = self.approvals.pop(turn, (None, set()))
        # One gate may give the name with a prefix, such as `models/` or a provider's.
        is_same = allowed is None or allowed.rpartition("/")[2] == (model or "").rpartition("/")[2]
        return questions if is_same else set()

    def chain(self) -> Iterator[SeamMark]:
        mark: SeamMark | None = self
        while mark is not None:
            yield mark
            mark = mark.parent


def refusal_behind(error: BaseException, latest: Denied | None) -> Denied | None:
    """The refusal that an SDK or a framework made this error of, if it did."""
    causes = list(causes_of(error))
    for cause in causes:
        found = cause if isinstance(cause, Denied) else getattr(_response_of(cause), REFUSAL_ATTRIBUTE, None)
        if isinstance(found, Denied):
            return found
    # Many frameworks' errors keep only the text of the error behind them, and not the error itself.
    return latest if any(NEUTRAL_SENTENCE in _text_of(cause) for cause in causes) else None


def _response_of(error: BaseException) -> object:
    try:
        return getattr(error, "response", None)
    except Exception:
        return None


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""
