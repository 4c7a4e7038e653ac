"""Searches one step's passages, and counts what was found."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from acs_harness.text.matchers import Matcher
from acs_harness.text.scanning import scanner_for
from acs_harness.text.spans import Span, resolve
from acs_harness_guardian.text.passages import Holds, Passage


class Search:
    def __init__(self, passages: Sequence[Passage]) -> None:
        self.passages = passages
        # How many values of each kind the searches so far have found. It goes into the step's records.
        self.found: Counter[str] = Counter()
        # What each outside detector has answered, for each passage.
        self.answers: dict[str, list[Sequence[Span]]] = {}

    def matches(self, matchers: Iterable[Matcher]) -> list[tuple[Passage, Sequence[Span]]]:
        """Each passage in which the matchers find something, with its spans, which are not resolved."""
        chosen = tuple(dict.fromkeys(matchers))
        outside = [each for each in chosen if not each.candidates and each.kind in self.answers]
        scanner = scanner_for(chosen)
        matches = []
        counts: Counter[str] = Counter()
        for index, passage in enumerate(self.passages):
            spans: Sequence[Span] = scanner.matches(passage.text, by_keys=passage.holds is not Holds.SCHEMA)
            for matcher in outside:
                spans = [
                    *spans,
                    *(span._replace(matcher=matcher) for span in self.answers[matcher.kind][index]),
                ]
            if spans := passage.readable(spans):
                matches.append((passage, spans))
                _count(spans, counts)
        self.found |= counts
        return matches


def _count(spans: Sequence[Span], counts: Counter[str]) -> None:
    by_kind = defaultdict(list)
    for span in spans:
        by_kind[span.kind].append(span)
    for kind, found in by_kind.items():
        counts[kind] += len(resolve(found)) if len(found) > 1 else 1
