"""Searches one step's passages, and counts what was found."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from acs_harness.text.matchers import Matcher
from acs_harness.text.scanning import scanner_for
from acs_harness.text.spans import Span, resolve, with_matcher
from acs_harness_guardian.conditions.expressions import ConditionFailed
from acs_harness_guardian.text.passages import Holds, Passage


def is_outside(matcher: Matcher) -> bool:
    """It has nothing to search with, since a service does that."""
    return not matcher.candidates and not matcher.keys


class Search:
    def __init__(self, passages: list[Passage]) -> None:
        self.passages = passages
        # How many values of each kind the searches so far have found. It goes into the step's records.
        self.found: Counter[str] = Counter()
        # By kind: what an outside detector has found in each passage, or why it has not said.
        self.answers: dict[str, list[Sequence[Span]]] = {}
        self.failures: dict[str, str] = {}

    def require(self, matchers: Iterable[Matcher]) -> None:
        """Raises `ConditionFailed` if an outside detector has not answered, and so has not found nothing."""
        for matcher in filter(is_outside, matchers):
            if matcher.kind not in self.answers:
                why = self.failures.get(matcher.kind, "was not asked")
                raise ConditionFailed(f"the detector `{matcher.kind}` {why}")

    def kinds(self, matchers: Sequence[Matcher]) -> list[str]:
        return sorted({span.kind for _, spans in self.matches(matchers) for span in spans})

    def matches(self, matchers: Iterable[Matcher]) -> list[tuple[Passage, Sequence[Span]]]:
        """Each passage in which the matchers find something, with its spans, which are not resolved."""
        chosen = tuple(dict.fromkeys(matchers))
        self.require(chosen)
        outside = [each for each in chosen if is_outside(each)]
        scanner = scanner_for(chosen)
        matches = []
        schema = Holds.SCHEMA
        for index, passage in enumerate(self.passages):
            spans: Sequence[Span] = scanner.matches(passage.text, by_keys=passage.holds is not schema)
            for matcher in outside:
                spans = [*spans, *(with_matcher(span, matcher) for span in self.answers[matcher.kind][index])]
            if spans and (spans := passage.readable(spans)):
                matches.append((passage, spans))
        if matches:
            self.found |= _count(spans for _, spans in matches)
        return matches


def _count(of_passages: Iterable[Sequence[Span]]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for spans in of_passages:
        by_kind = defaultdict(list)
        for span in spans:
            by_kind[span.kind].append(span)
        for kind, found in by_kind.items():
            counts[kind] += len(resolve(found)) if len(found) > 1 else 1
    return counts
