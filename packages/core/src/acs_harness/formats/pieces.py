"""Where the text is in one event of a stream, so that a filter can rewrite it before the event goes on."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from acs_harness.formats.leftovers import TAGS, Slot

_SIGNATURES = frozenset({"signature", "thought_signature", "thoughtSignature", "encrypted_content"})
# These spell the answer out again, in tokens, sound or quotations, which no filter can follow.
_ECHOES = frozenset({"logprobs", "logprobsResult", "token_ids", "token_likelihoods", "groundingSupports"})
# These hold a hosted tool's own JSON, where numbers and keys are text too.
_TOOL_DATA = frozenset({"input", "args", "arguments", "result", "json"})


class Kind(Enum):
    TEXT = auto()
    REASONING = auto()
    # Reasoning that the provider may sign once it is complete.
    SIGNABLE = auto()
    # The arguments of a tool that the provider runs.
    DATA = auto()


@dataclass(slots=True, repr=False)
class Piece:
    """The string at `container[key]`, which continues the text called `name`.

    A `lane` is a choice or a block. Its texts come one after the other, while lanes may interleave.
    """

    container: Any
    key: str | int
    name: Hashable
    kind: Kind = Kind.TEXT
    lane: Hashable = 0


@dataclass(slots=True, repr=False)
class EventText:
    """All the text of one event."""

    pieces: Sequence[Piece] = ()
    # Values that are complete in this event, such as a citation or a repeat of a finished text.
    wholes: list[Slot] = field(default_factory=list)
    # The lanes whose texts are complete after this event.
    closes: Sequence[Hashable] = ()
    # The event cannot be filtered, so it waits for the verdict, and so does all that follows.
    waits: bool = False
    # The event points into the text by position, which is wrong once the text has changed.
    points: bool = False
    signed: bool = False

    def add_wholes(self, node: Any, labels: Collection[str]) -> EventText:
        """Add each string in `node` that is neither a piece nor under one of the `labels`, at any depth."""
        is_object = isinstance(node, dict)
        for key, value in node.items() if is_object else enumerate(node):
            if key in labels or not value:
                continue
            if key in _SIGNATURES:
                self.signed = True
            elif key in _ECHOES:
                self.waits = True
            elif isinstance(value, str):
                if key not in TAGS and not self._is_piece(node, key):
                    self.wholes.append((node, key))
            elif isinstance(value, (dict, list)):
                self.points |= key in ("annotation", "annotations")
                if key in _TOOL_DATA:
                    self.wholes.append((node, key))
                else:
                    self.add_wholes(value, labels)
        return self

    def _is_piece(self, container: Any, key: str | int) -> bool:
        return any(piece.container is container and piece.key == key for piece in self.pieces)


def pieces_at(container: Any, keys: Iterable[str], kind: Kind = Kind.TEXT, lane: Hashable = 0) -> list[Piece]:
    """A piece for each of these members that holds text, named after the member and the kind."""
    return [
        Piece(container, key, (key, kind), kind, lane)
        for key in keys
        if container.get(key) and isinstance(container[key], str)
    ]
