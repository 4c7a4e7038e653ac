"""Asks a service that speaks the `/analyze` protocol of Presidio's server what it finds in passages."""

from __future__ import annotations

import json
import os
import time
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from acs_harness.errors import is_timeout
from acs_harness.protocol.placeholders import is_sought_in_keys
from acs_harness.runtime.flow import in_thread
from acs_harness.text.cache import SpanCache, digest
from acs_harness.text.locating import locate, plain_texts
from acs_harness.text.matchers import Matcher, Range
from acs_harness.text.readings import Reading, folded
from acs_harness.text.scanning import media_left_out
from acs_harness.text.spans import Span, value_at

if TYPE_CHECKING:
    from acs_harness.emitter.http import GuardianClient

_REQUESTS_AT_ONCE = 4
# It stands between the keys and values of JSON, which are sent together as one text.
_SEPARATOR = "\n\n"
_WITHIN, _ACROSS = Matcher("within one piece"), Matcher("across pieces")
_BAD_ANSWER = "gave an answer that is not a list of entity_type, start, end and score"
_answers = SpanCache()
_places = SpanCache()


class DetectorFailed(Exception):
    """The message follows the detector's name, and quotes neither the text nor the answer."""


@dataclass(frozen=True)
class Service:
    url: str
    entities: tuple[str, ...] = ()
    score: float = 0.5
    language: str = "en"
    # In seconds, for all the texts of one step.
    timeout: float = 2.0
    token_env: str | None = None

    def analyze(self, text: str, deadline: float) -> list[Range]:
        """Raises `DetectorFailed`."""
        request: dict[str, Any] = {"text": text, "language": self.language}
        if self.entities:
            request["entities"] = self.entities
        headers = self._authorization()
        try:
            status, reply = self._client.post(
                json.dumps(request).encode(), deadline - time.monotonic(), headers
            )
        except Exception as error:
            raise (
                self.late()
                if is_timeout(error)
                else DetectorFailed(
                    f"gave no answer ({type(error).__name__}); check that it runs, and its url"
                )
            ) from None
        if status != 200:
            raise DetectorFailed(f"answered with the HTTP status {status}")
        return [
            (entity["start"], entity["end"])
            for entity in _entities_in(reply, len(text))
            if entity["score"] >= self.score and (not self.entities or entity["entity_type"] in self.entities)
        ]

    def late(self) -> DetectorFailed:
        return DetectorFailed(f"gave no answer in {self.timeout:g} s")

    def _authorization(self) -> list[tuple[bytes, bytes]]:
        if self.token_env is None:
            return []
        if not (token := os.environ.get(self.token_env, "").strip()):
            raise DetectorFailed(f"needs a token in {self.token_env}, which is not set")
        return [(b"Authorization", b"Bearer " + os.fsencode(token))]

    @cached_property
    def _client(self) -> GuardianClient:
        # Most policies have no service, and need not load an HTTP client.
        from acs_harness.emitter.http import GuardianClient

        return GuardianClient(self.url, None)


def _entities_in(reply: bytes, length: int) -> list[dict[str, Any]]:
    with suppress(ValueError, RecursionError):
        entities = json.loads(reply)
        if isinstance(entities, list) and all(_is_entity(entity, length) for entity in entities):
            return entities
    raise DetectorFailed(_BAD_ANSWER)


def _is_entity(entity: Any, length: int) -> bool:
    match entity:
        case {"entity_type": str(), "start": int(start), "end": int(end), "score": int(score) | float(score)}:
            # NaN, which fails this, would be under every threshold.
            return 0 <= start <= end <= length and score >= 0
    return False


class Inquiry:
    """One step's question to one service. It starts when it is made, so that services work side by side."""

    def __init__(self, service: Service, texts: Sequence[str]) -> None:
        self._service = service
        self._keys = [(service, digest(text)) for text in texts]
        self._spans = {key: _places.get(key) for key in self._keys}
        self._documents = {
            key: _Document(text)
            for key, text in zip(self._keys, texts, strict=True)
            if self._spans[key] is None
        }
        sent = {reading.text for document in self._documents.values() for reading in document.readings}
        self._found = {text: _answers.get((service, digest(text))) for text in sent}
        self._unasked = deque(text for text, found in self._found.items() if found is None)
        self._deadline = time.monotonic() + service.timeout
        self._workers = [in_thread(self._work) for _ in range(min(len(self._unasked), _REQUESTS_AT_ONCE))]

    def spans(self) -> list[Sequence[Span]]:
        """What was found in each text. Raises `DetectorFailed`."""
        # The workers keep the deadline too, but cannot while they look up a name.
        done, late = wait(self._workers, max(0, self._deadline - time.monotonic()))
        for worker in done:
            worker.result()
        if late:
            raise self._service.late()
        for key, document in self._documents.items():
            found = [
                reading.original(span.start, span.end)
                for reading in document.readings
                for span in self._found[reading.text] or ()
            ]
            self._spans[key] = spans = document.spans_of(found)
            _places.put(key, spans)
        return [self._spans[key] or () for key in self._keys]

    def _work(self) -> None:
        while True:
            try:
                text = self._unasked.popleft()
            except IndexError:
                return
            ranges = self._service.analyze(text, self._deadline)
            self._found[text] = found = tuple(Span(*each, _WITHIN) for each in ranges if each[0] < each[1])
            _answers.put((self._service, digest(text)), found)


class _Document:
    """A passage as a service reads it: its keys, values and files as one plain text, with no media."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._pieces = plain_texts(text)
        self._starts = [0, *accumulate(len(piece) + len(_SEPARATOR) for piece in self._pieces)]
        plain = media_left_out(Reading(_SEPARATOR.join(self._pieces)))
        # Presidio refuses an empty text.
        self.readings = [each for each in (plain, folded(plain)) if each.text.strip()]

    def spans_of(self, ranges: Sequence[Range]) -> tuple[Span, ...]:
        if not ranges:
            return ()
        by_piece = defaultdict(list)
        for start, end in set(ranges):
            parts = list(self._parts(start, end))
            for piece, first, last in parts:
                by_piece[piece].append(Span(first, last, _WITHIN if len(parts) == 1 else _ACROSS))
        spans = locate(self._text, lambda piece: by_piece.get(piece, ()))
        # A classifier's range runs over all the pieces. It takes the keys only if there is no value.
        return tuple(filter(self._is_data, spans)) or tuple(span for span in spans if span.matcher is _ACROSS)

    def _is_data(self, span: Span) -> bool:
        """A model that finds names also takes some keys, such as `bill`, for one."""
        return not span.in_key or (span.matcher is _WITHIN and is_sought_in_keys(value_at(self._text, span)))

    def _parts(self, start: int, end: int) -> Iterator[tuple[str, int, int]]:
        for index in range(bisect_right(self._starts, start) - 1, bisect_right(self._starts, end - 1)):
            piece, offset = self._pieces[index], self._starts[index]
            first, last = max(start - offset, 0), min(end - offset, len(piece))
            if first < last:
                yield piece, first, last
