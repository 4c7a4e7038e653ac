"""The keyed hash chain of a decision log.

Each server process is one writer, with a chain of its own. A line ends with
`"chain":{"writer":W,"n":N,"previous":P,"mac":M}}`, where M signs every byte before `,"mac"` and P is the M of
that writer's last line. A writer's first line in each file has `"opens":true`, which tells a rotated file
from one whose first lines were removed.
"""

from __future__ import annotations

import gzip
import hmac
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import IO

from acs_harness.protocol.signing import derive_key
from acs_harness_guardian.logs.lines import raw_lines

MOST_PROBLEMS = 20
_MAC_DIGITS = 32
_LINK = re.compile(
    rb',"chain":\{"writer":"(?P<writer>\w+)","n":(?P<n>\d{1,18})(?P<opens>,"opens":true)?,'
    rb'"previous":"(?P<previous>\w*)"(?P<end>,"mac":"(?P<mac>\w+)"\}\})\r?\n?\Z'
)


def _keyed_hash(secret: bytes) -> hmac.HMAC:
    # A session id is a UUID, so no session's key is this one.
    return hmac.new(derive_key(secret, "decision log"), digestmod="sha256")


def _mac(keyed: hmac.HMAC, signed: bytes) -> bytes:
    digest = keyed.copy()
    digest.update(signed)
    return digest.hexdigest()[:_MAC_DIGITS].encode()


class Chain:
    """One writer's end of its chain."""

    def __init__(self, secret: bytes) -> None:
        self._keyed = _keyed_hash(secret)
        self._writer = os.urandom(8).hex().encode()
        self._length = 0
        self._head = self._pending = b""

    def seal(self, record: bytes, *, opens: bool) -> bytes:
        """The line for a JSON object. It joins the chain only with `advance`, once it is written."""
        link = (self._writer, self._length + 1, b',"opens":true' * opens, self._head)
        signed = record[:-1] + b',"chain":{"writer":"%s","n":%d%s,"previous":"%s"' % link
        self._pending = _mac(self._keyed, signed)
        return b'%s,"mac":"%s"}}\n' % (signed, self._pending)

    def advance(self) -> None:
        self._length += 1
        self._head = self._pending


@dataclass(slots=True)
class Stretch:
    """Lines of one writer that follow each other. `place` is the file and line of the first."""

    place: str
    first: int
    previous: bytes
    last: int
    head: bytes


class Verifier:
    """Give it each file, in any order, then call `finish`."""

    def __init__(self, secrets: Sequence[bytes]) -> None:
        self._keyed = [_keyed_hash(secret) for secret in secrets]
        self.good_lines = self.problem_count = 0
        self.problems: list[str] = []
        self.writers: defaultdict[str, list[Stretch]] = defaultdict(list)

    def read(self, file: IO[bytes], name: str) -> Iterator[None]:
        current: dict[str, Stretch] = {}
        number = 0
        try:
            for number, text in enumerate(raw_lines(file), 1):
                if not text.isspace():
                    self._check(text, f"{name}:{number}", current)
                yield None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self._report(f"{name}:{number + 1}", "The compressed file is cut off or damaged from here on.")

    def finish(self) -> None:
        for stretches in self.writers.values():
            stretches.sort(key=lambda stretch: stretch.first)
            for earlier, later in pairwise(stretches):
                if (later.first, later.previous) != (earlier.last + 1, earlier.head):
                    self._report(later.place, _break_between(earlier.last, later.first))

    def _check(self, text: bytes, place: str, current: dict[str, Stretch]) -> None:
        link = _LINK.match(text, max(text.rfind(b',"chain":{'), 0))
        if link is None:
            self._report(place, "This line has no keyed hash: it was added, changed or torn.")
            return
        signed = text[: link.start("end")]
        if any(hmac.compare_digest(_mac(keyed, signed), link["mac"]) for keyed in self._keyed):
            self.good_lines += 1
            self._follow(link, place, current)
            return
        self._report(place, "This line was changed or added, or was written with another secret.")
        stretch = current.get(link["writer"].decode())
        if stretch and int(link["n"]) == stretch.last + 1:
            # The next line need not be reported too.
            stretch.last, stretch.head = stretch.last + 1, link["mac"]

    def _follow(self, link: re.Match[bytes], place: str, current: dict[str, Stretch]) -> None:
        writer, number = link["writer"].decode(), int(link["n"])
        stretch = current.get(writer)
        if stretch is None or link["opens"]:
            if not link["opens"]:
                self._report(place, "Lines of this writer are missing between the file's start and this one.")
            stretch = current[writer] = Stretch(place, number, link["previous"], number, link["mac"])
            self.writers[writer].append(stretch)
        elif (number, link["previous"]) != (stretch.last + 1, stretch.head):
            self._report(place, _break_between(stretch.last, number))
        if number > stretch.last:
            stretch.last, stretch.head = number, link["mac"]

    def _report(self, place: str, problem: str) -> None:
        self.problem_count += 1
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append(f"{place}: {problem}")


def _break_between(last: int, number: int) -> str:
    if number <= last:
        return "This line is repeated or out of order."
    if missing := number - last - 1:
        return f"{missing:,} line{'s are' if missing > 1 else ' is'} missing before this one."
    return "This line does not follow its writer's last one."
