"""What an adapter tells the seam gate about one model call."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic, NamedTuple, TypeVar

from acs_harness.adapter.methods import MethodCall
from acs_harness.errors import CannotApply, Denied
from acs_harness.formats.model import ModelAnswer, ModelRequest
from acs_harness.routes import Server

T = TypeVar("T")


class Chunk(NamedTuple):
    """What one item of a stream says."""

    # What the item adds to the answer's text and to its reasoning.
    text: str = ""
    reasoning: str = ""
    # The item has a tool call, ends the answer, or is of an unknown kind. It waits for the verdict, as does
    # all that follows it.
    waits: bool = False
    # The item ends a part of the answer, so no later text continues the text before it.
    ends_part: bool = False
    # The item has text that `with_text` cannot reach or must not change: a repeat, a citation, or reasoning
    # that may be signed. It waits if the stream's text is being rewritten.
    fixed: bool = False
    # Where items name their block or message: that name. Another name ends the part before it.
    part: Hashable = None


class SeamCall(ABC, Generic[T]):
    """An adapter's translation of one model call. `T` is the answer, or the list of a stream's items.

    Only `send` is called if the wire gate judges the call. An error in any other method is a refusal.
    """

    # "main", "compaction" or "helper". None keeps the purpose of the code around the call.
    purpose: str | None = "main"
    # True only if this exact class, provider and settings are known to reach the wire gate.
    reaches_wire: bool = False
    # The framework's word for the provider, and the server, where known.
    provider: str | None = None
    server: Server | None = None
    # Tools whose call is the structured final response, not something to run.
    output_tools: frozenset[str] = frozenset()
    # The type to raise a refusal as, if not the Run's.
    denied: type[Denied] | None = None

    @abstractmethod
    def describe(self) -> ModelRequest:
        """The request, over a copy: its setters and redactions must not reach the caller's history."""

    def prepare(self, edited: Any) -> Any:
        """After a modify: turns what `describe` gave into what `send` gets. Nothing may be sent here."""
        return edited

    @abstractmethod
    def send(self, edited: Any) -> Any:
        """Call the model with what `prepare` gave, or with the caller's own arguments if that is None.

        Returns the answer or a stream. An async caller may get an awaitable of either.
        """

    @abstractmethod
    def read(self, result: T) -> ModelAnswer:
        """The answer, over a copy. A stream may have been cut short."""

    @abstractmethod
    def rebuild(self, result: T, answer: Any) -> T:
        """The result after a redaction of what `read` gave, with no copy of the original text left in it."""

    def read_chunk(self, item: Any) -> Chunk:
        """For a stream. Without this it is held until its verdict."""
        return Chunk(waits=True)

    def with_text(self, item: Any, text: str, reasoning: str, *, alone: bool) -> Any:
        """A copy of a stream's item that adds this text and reasoning in place of its own.

        With `alone`, the item has been delivered already, so the copy must add nothing else.
        """
        raise CannotApply("the text of this stream cannot be rewritten")

    def as_judged(self, items: T) -> T:
        """For a stream whose items may not add up to what `read` showed: items that do."""
        return items

    def sending(self) -> AbstractContextManager[object]:
        """Entered around `send`, and around each read of its stream."""
        return nullcontext()

    def is_cache_hit(self, result: T) -> bool:
        """True where a call that was left to the wire gate is known to have used no model at all."""
        return False

    def timed_out(self) -> bool:
        """Asked as the call is cancelled: True if the framework's own time limit is the cause."""
        return False


class MethodSeamCall(SeamCall[Any]):
    """The call of a gated method. `describe` gives a `SeamRequest`, and `read` a `SeamAnswer`."""

    purpose: str | None = None

    def __init__(self, method: MethodCall) -> None:
        # The call as it came, and as it will be made.
        self.method = self.outgoing = method

    def prepare(self, edited: Any) -> Any:
        self.outgoing = self.method.changed(edited.arguments())
        return edited

    def sending(self) -> AbstractContextManager[object]:
        return self.outgoing.sending()

    def send(self, edited: Any) -> Any:
        return self.outgoing()

    def rebuild(self, result: Any, answer: Any) -> Any:
        return answer.rebuilt()
