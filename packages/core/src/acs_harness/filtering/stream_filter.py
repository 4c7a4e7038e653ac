"""Lets the events of a stream go as their text becomes final, and squares what was shown with the verdict."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from acs_harness.errors import CannotApply
from acs_harness.filtering.remainder import ALREADY_SHOWN, remainder
from acs_harness.filtering.text_filter import Rewriter, TextFilter, rewritten
from acs_harness.formats.leftovers import Slot
from acs_harness.formats.pieces import EventText, Kind, Piece
from acs_harness.formats.sse import join_text

E = TypeVar("E")
T = TypeVar("T")


class _NeedsTheCodec(Exception):
    """Only the codec can edit this event, which it does with the verdict."""


@dataclass(frozen=True, slots=True)
class Rewriters:
    """What a verdict is expected to do to an answer, in this order."""

    restore: Sequence[Rewriter] = ()
    of_result: Sequence[Rewriter] = ()
    # The final response has no reasoning in it.
    of_response: Sequence[Rewriter] = ()

    def __bool__(self) -> bool:
        return bool(self.restore or self.of_result or self.of_response)

    def of(self, kind: Kind) -> list[Rewriter]:
        is_reasoning = kind in (Kind.REASONING, Kind.SIGNABLE)
        return [*self.restore, *self.of_result, *(() if is_reasoning else self.of_response)]


@dataclass(slots=True, repr=False, eq=False)
class _Text:
    """One text of the answer. `final` has what the filter made of the first of its `sources`."""

    kind: Kind
    rewriters: list[Rewriter]
    filter: TextFilter
    slots: list[Slot] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    final: list[str] = field(default_factory=list)
    shown: int = 0
    complete: bool = False
    # A placeholder in signed reasoning stays, so pieces wait until it is known whether this text is signed.
    undecided: bool = False


@dataclass(slots=True, repr=False)
class _Waiting(Generic[E]):
    event: E
    text: EventText
    owners: list[_Text]


class StreamFilter(Generic[E, T]):
    """The filter of one streamed answer, whose events are of type `E`.

    `render(event, changed)` makes what the caller gets. The filtered text stands in the event only during
    that call, so the Guardian still judges what the model wrote.
    """

    def __init__(self, rewriters: Rewriters, render: Callable[[E, bool], T]) -> None:
        self._rewriters = rewriters
        self._render = render
        self._queue: deque[_Waiting[E]] = deque()
        # How many events at the head of the queue may go before the verdict.
        self._free = 0
        self._stopped = False
        self._changed = False
        self._texts: list[_Text] = []
        self._lanes: dict[Hashable, dict[Hashable, _Text]] = {}
        self._signable: list[_Text] = []
        self._signed = False
        # What the filter makes of a whole value, for those that it has seen.
        self._whole_values: dict[str, str] = {}
        self._shown_wholes: list[tuple[Slot, str, str]] = []

    def add(self, event: E, text: EventText) -> list[T]:
        """Returns the events that may go now."""
        self._stopped |= text.waits
        owners = [self._owner_of(piece) for piece in text.pieces]
        self._queue.append(_Waiting(event, text, owners))
        if not self._stopped:
            self._free += 1
            self._filter(text, owners)
        for lane in text.closes:
            self._lanes.pop(lane, None)
        released = []
        try:
            while self._free and (changes := self._changes_to(self._queue[0])) is not None:
                self._free -= 1
                released.append(self._release(self._queue.popleft(), changes))
        except _NeedsTheCodec:
            self._stopped, self._free = True, 0
        return released

    def finish(self) -> list[T]:
        """The events that are left. Call it once the verdict's edits stand in the events.

        Raises `CannotApply` if the verdict removed something that was shown.
        """
        for (container, key), source, shown in self._shown_wholes:
            judged = _as_text(container[key]) if _has(container, key) else source
            if source == shown and judged not in (source, ""):
                raise CannotApply(ALREADY_SHOWN)
        stricter = dict(filter(None, map(_write_remainder, self._texts)))
        for waiting in self._queue if stricter else ():
            for container, key in waiting.text.wholes:
                if _has(container, key) and isinstance(container[key], str):
                    container[key] = stricter.get(container[key], container[key])
        return [self._render(waiting.event, True) for waiting in self._queue]

    def _owner_of(self, piece: Piece) -> _Text:
        lane = self._lanes.setdefault(piece.lane, {})
        text = lane.get(piece.name)
        if text is None:
            rewriters = self._rewriters.of(piece.kind)
            text = lane[piece.name] = _Text(piece.kind, rewriters, TextFilter(rewriters))
            self._texts.append(text)
            if piece.kind is Kind.SIGNABLE:
                self._signable.append(text)
        # A text that goes on after it seemed complete could go on with the rest of a match.
        self._stopped |= text.complete
        text.slots.append((piece.container, piece.key))
        text.sources.append(piece.container[piece.key])
        return text

    def _filter(self, event: EventText, owners: list[_Text]) -> None:
        for piece, text in zip(event.pieces, owners, strict=True):
            if text.kind is not Kind.DATA:
                self._note(text, text.filter.feed(piece.container[piece.key]))
            for other in self._lanes[piece.lane].values():
                if other not in owners:
                    self._complete(other)
        for lane in event.closes:
            for text in self._lanes.get(lane, {}).values():
                self._complete(text)
        if self._signable:
            if owners and all(text.complete for text in self._signable) and owners[-1].kind is Kind.TEXT:
                self._decide_on_reasoning()
            else:
                self._signed |= event.signed

    def _note(self, text: _Text, final: list[str]) -> None:
        text.final += final
        if text.kind is Kind.SIGNABLE:
            text.undecided = any(map(text.filter.changed_by, range(len(self._rewriters.restore))))

    def _complete(self, text: _Text) -> None:
        if text.complete:
            return
        text.complete = True
        source = "".join(text.sources)
        if text.kind is not Kind.DATA:
            self._note(text, text.filter.finish())
            self._whole_values[source] = "".join(text.final)
        elif rewritten(source, text.rewriters) == source:
            text.final = text.sources

    def _decide_on_reasoning(self) -> None:
        for text in self._signable:
            source = "".join(text.sources)
            if text.undecided and self._signed:
                if rewritten(source, self._rewriters.of_result) != source:
                    # Signed reasoning cannot be redacted, so the verdict will refuse this answer.
                    continue
                rest = source[sum(map(len, text.final[: text.shown])) :]
                text.final[text.shown :] = [rest, *[""] * (len(text.sources) - text.shown - 1)]
                self._whole_values[source] = source
            text.undecided = False
        self._signable, self._signed = [], False

    def _changes_to(self, waiting: _Waiting[E]) -> list[tuple[Slot, str]] | None:
        """The values that the event goes with, where they differ. None if it cannot go yet."""
        changes = []
        taken: dict[_Text, int] = {}
        for text in waiting.owners:
            position = taken[text] = taken.get(text, text.shown - 1) + 1
            if position >= len(text.final) or text.undecided:
                return None
            if text.final[position] != text.sources[position]:
                changes.append((text.slots[position], text.final[position]))
        for container, key in waiting.text.wholes:
            source = _as_text(container[key])
            if source not in self._whole_values:
                if rewritten(source, self._rewriters.of(Kind.TEXT)) != source:
                    raise _NeedsTheCodec
                self._whole_values[source] = source
            if self._whole_values[source] != source:
                if not isinstance(container[key], str):
                    raise _NeedsTheCodec
                changes.append(((container, key), self._whole_values[source]))
        if waiting.text.points and (self._changed or changes):
            raise _NeedsTheCodec
        return changes

    def _release(self, waiting: _Waiting[E], changes: list[tuple[Slot, str]]) -> T:
        for text in waiting.owners:
            text.shown += 1
        for container, key in waiting.text.wholes:
            source = _as_text(container[key])
            self._shown_wholes.append(((container, key), source, self._whole_values[source]))
        if not changes:
            return self._render(waiting.event, False)
        self._changed = True
        sources = [container[key] for (container, key), _ in changes]
        for (container, key), new in changes:
            container[key] = new
        try:
            return self._render(waiting.event, True)
        finally:
            for ((container, key), _), source in zip(changes, sources, strict=True):
                container[key] = source


def _write_remainder(text: _Text) -> tuple[str, str] | None:
    """Leave in the pieces that have not gone exactly what the caller still lacks of the judged text.

    If the filter removed more than the verdict, returns the judged text and the one that the caller gets.
    """
    if not text.shown:
        return None
    values = [container[key] for container, key in text.slots]
    judged, shown = join_text(values), "".join(text.final[: text.shown])
    pieces = remainder(judged, shown, values[text.shown :], text.rewriters)
    for (container, key), piece in zip(text.slots[text.shown :], pieces, strict=True):
        container[key] = piece
    whole = shown + "".join(pieces)
    return (judged, whole) if whole != judged else None


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _has(container: Any, key: str | int) -> bool:
    """An edit can remove a member, such as a citation that quotes the redacted text."""
    return key in container if isinstance(container, dict) else isinstance(key, int) and key < len(container)
