"""One text that comes in pieces, passed through a chain of rewriters."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Protocol

from acs_harness.text.documents import opens_json

# Text that waits is scanned again with each piece up to this length, and beyond it once it has grown by an
# eighth. So a match that never closes costs linear time.
_ALWAYS_RESCANNED = 256
_JSON = json.JSONDecoder(parse_int=len)
_JSON_SPACE = " \t\r\n"
# Part of a number, an escape or a word such as `true`.
_TOKEN_SO_FAR = re.compile(r"[\\\w.+-]{0,12}")
_FILE_SO_FAR = re.compile(r"d(?:a(?:t(?:a(?::[^\s,]*(?:,[\w+/\r\n=-]*\s*)?)?)?)?)?")


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


class Settled(NamedTuple):
    """No more text can change anything before `end`. `context` is what later matches see to their left."""

    end: int
    edits: Sequence[Edit] = ()
    context: tuple[str, ...] = ()


class Rewriter(Protocol):
    """Restores placeholders, or makes the redactions of one hook."""

    def rewrite(self, text: str) -> str:
        """The whole of a text, as the verdict would leave it."""

    def settle(self, context: tuple[str, ...] | None, text: str, *, complete: bool) -> Settled:
        """What is final of `text`. `context` is from the last settled part, or None if there is none."""


def rewritten(text: str, rewriters: Sequence[Rewriter]) -> str:
    for rewriter in rewriters:
        text = rewriter.rewrite(text)
    return text


def may_be_a_document(text: str) -> bool:
    """Whether a text that starts like this may turn out to be JSON or a file, which are read only whole."""
    start = text.lstrip(_JSON_SPACE)
    if not start or _FILE_SO_FAR.fullmatch(text):
        return True
    if not opens_json(start):
        return False
    try:
        _, end = _JSON.raw_decode(start)
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated") or bool(_TOKEN_SO_FAR.fullmatch(start, error.pos))
    except RecursionError:
        return True
    return not start[end:].strip(_JSON_SPACE)


class _Stage:
    """Takes and gives text as segments: a piece ends between each two of them."""

    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter = rewriter
        self._waiting = [""]
        self._size = 0
        self._rescan_at = 0
        self._context: tuple[str, ...] | None = None
        self.changed = False

    def take(self, segments: list[str], *, complete: bool) -> list[str]:
        waiting = self._waiting
        waiting[-1] += segments[0]
        waiting += segments[1:]
        self._size += sum(map(len, segments))
        if self._size < self._rescan_at and not complete:
            return [""]
        text = "".join(waiting)
        if complete and self._context is None:
            new = self._rewriter.rewrite(text)
            settled = Settled(len(text), [Edit(0, len(text), new)] if new != text else ())
        else:
            settled = self._rewriter.settle(self._context, text, complete=complete)
        if settled.end:
            self._context = settled.context
        self._size -= settled.end
        self._rescan_at = self._size + self._size // 8 if self._size > _ALWAYS_RESCANNED else 0
        final = self._split_off(settled.end)
        if settled.edits:
            self.changed = True
            return _edited(final, settled.edits)
        return final

    def _split_off(self, size: int) -> list[str]:
        waiting, count = self._waiting, 0
        while count < len(waiting) - 1 and len(waiting[count]) <= size:
            size -= len(waiting[count])
            count += 1
        final = [*waiting[:count], waiting[count][:size]]
        self._waiting = [waiting[count][size:], *waiting[count + 1 :]]
        return final


def _edited(segments: list[str], edits: Sequence[Edit]) -> list[str]:
    """A replacement goes into the segment where its match starts."""
    text, edited = "".join(segments), []
    done = position = 0
    for end in accumulate(map(len, segments)):
        parts = []
        while position < len(edits) and edits[position].start < end:
            edit = edits[position]
            parts += [text[done : edit.start], edit.replacement]
            done, position = edit.end, position + 1
        edited.append("".join(parts) + text[done:end])
        done = max(done, end)
    return edited


class TextFilter:
    """Gives back as many pieces as it takes, in order, each when it is final.

    A piece that nothing changes comes back as it was, unless only its start is final and a later piece can
    carry the rest.
    """

    def __init__(self, rewriters: Sequence[Rewriter]) -> None:
        self._stages = [_Stage(rewriter) for rewriter in rewriters]
        # Final text of the first piece that has not been given back.
        self._begun = ""
        self._owed = 0
        # Pieces that were given back before their end was final.
        self._given_early = 0
        self._half_character = ""

    def changed_by(self, position: int) -> bool:
        return self._stages[position].changed

    def feed(self, piece: str) -> list[str]:
        self._owed += 1
        segments = [piece, ""]
        # Servers that count in UTF-16 can split a surrogate pair between two pieces.
        if self._half_character:
            pair = (self._half_character + piece[:1]).encode("utf-16", "surrogatepass")
            segments = [pair.decode("utf-16", "surrogatepass"), piece[1:], ""]
            self._half_character = ""
        if "\ud800" <= segments[-2][-1:] <= "\udbff":
            self._half_character = segments[-2][-1]
            segments[-2:] = [segments[-2][:-1]]
        final = self._pass(segments, complete=False)
        if self._owed > 1 and self._begun.strip():
            final.append(self._begun)
            self._begun = ""
            self._owed -= 1
            self._given_early += 1
        return final

    def finish(self) -> list[str]:
        """The text is complete: gives back the pieces that are left."""
        return self._pass([self._half_character, ""] if self._half_character else [""], complete=True)

    def _pass(self, segments: list[str], *, complete: bool) -> list[str]:
        for stage in self._stages:
            segments = stage.take(segments, complete=complete)
        final = []
        for segment in segments[:-1]:
            self._begun += segment
            if self._given_early:
                self._given_early -= 1
            else:
                final.append(self._begun)
                self._begun = ""
        self._begun += segments[-1]
        self._owed -= len(final)
        return final
