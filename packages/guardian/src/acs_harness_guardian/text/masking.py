"""Turns what `mask` rules find in a step's passages into redactions that hold placeholders."""

from __future__ import annotations

import hmac
import json
import re
from base64 import b32encode
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

from acs_harness.protocol.placeholders import is_sought_in_keys
from acs_harness.text.matchers import Matcher
from acs_harness.text.spans import Span, resolve, value_at, with_matcher
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.text.passages import Holds, Passage
from acs_harness_guardian.text.redaction import is_stuck, rewrite

_NOT_IN_LABEL = re.compile(r"^[^A-Z]+|[^A-Z0-9_]+")
_LONGEST_LABEL = 32


def label_for(kind: str) -> str:
    return _NOT_IN_LABEL.sub("_", kind.upper()).strip("_")[:_LONGEST_LABEL] or "VALUE"


def is_maskable(passage: Passage) -> bool:
    """A provider refuses a name or a schema that a placeholder has broken."""
    return passage.holds is not Holds.SCHEMA and passage.path[-1] != "name"


class Placeholders:
    """The placeholders of one request. Each is a keyed hash of the tenant, the user and the value."""

    def __init__(self, secret: bytes, tenant: str, user: str) -> None:
        self._key = hmac.digest(secret, json.dumps(["mask", tenant, user]).encode(), "sha256")
        self._by_value: dict[str, str] = {}
        self._taken: set[str] = set()

    def of(self, value: str, label: str) -> str:
        """A value that is found as two kinds keeps the first one's label, as earlier turns showed it."""
        attempts = count()
        while value not in self._by_value:
            message = b"%d %s" % (next(attempts), value.encode(errors="surrogatepass"))
            tail = b32encode(hmac.digest(self._key, message, "sha256")[:5]).decode().lower()
            # Forty bits can be the same for two values of a very large request.
            if (placeholder := f"<{label}_{tail}>") not in self._taken:
                self._taken.add(placeholder)
                self._by_value[value] = placeholder
        return self._by_value[value]


class Masker:
    """Masks one request. `finders` gives the ids of the rules that use each matcher.

    With `for_good`, the text gets `[LABEL]`, since there will be no answer to restore.
    """

    def __init__(
        self, finders: Mapping[Matcher, Sequence[str]], placeholders: Placeholders, *, for_good: bool
    ) -> None:
        self._finders = finders
        self._placeholders = placeholders
        self._for_good = for_good
        self._labels = {matcher: label_for(matcher.kind) for matcher in finders}
        self._placed = re.compile(f"<?(?:{'|'.join(set(self._labels.values()))})_[a-z0-9]{{8}}>?")
        # A span that is to be masked gets a matcher of its own, which stands for a label and some rules.
        self._masks: dict[Matcher, tuple[str, frozenset[str]]] = {}
        # What each rule has masked, by placeholder.
        self.values: dict[str, dict[str, str]] = defaultdict(dict)
        # The rules that found a value where it cannot be replaced.
        self.stuck: set[str] = set()
        # Those that found one in a key, which is left to the harness, and those that are in a redaction.
        self.in_keys: set[str] = set()
        self.changed: set[str] = set()

    def mask(self, passage: Passage, found: Sequence[Span], redacted: Sequence[Span]) -> list[Json]:
        """`redacted` is what `redact` rules match here. Those matches win, and are in the result too."""
        found = self._outside_placeholders(passage.text, found)
        merged, winners = _Spans(found), _Spans(redacted)
        rule_ids: dict[int, set[str]] = defaultdict(set)
        for span in found:
            rule_ids[id(merged.overlapping(span))].update(self._finders[span.matcher])
        spans = list(winners.resolved)
        for span in merged.resolved:
            if winner := winners.overlapping(span):
                spans.append(with_matcher(span, winner.matcher))
                continue
            mask = self._mask_for(self._labels[span.matcher], frozenset(rule_ids[id(span)]))
            if not is_stuck(passage, span):
                spans.append(with_matcher(span, mask))
            elif _harness_finds_key(passage.text, span):
                self._placeholder(mask, value_at(passage.text, span))
                self.in_keys |= rule_ids[id(span)]
            else:
                self.stuck |= rule_ids[id(span)]
        return rewrite(passage, resolve(spans), self._replacement)

    def _mask_for(self, label: str, rule_ids: frozenset[str]) -> Matcher:
        mask = Matcher(label, keys=rule_ids)
        self._masks[mask] = label, rule_ids
        return mask

    def _replacement(self, span: Span, value: str) -> str:
        if span.matcher not in self._masks:
            return span.matcher.replacement
        if value[0] + value[-1] == "<>" and self._placed.fullmatch(value):
            return value
        self.changed |= self._masks[span.matcher][1]
        return self._placeholder(span.matcher, value)

    def _placeholder(self, mask: Matcher, value: str) -> str:
        label, rule_ids = self._masks[mask]
        placeholder = self._placeholders.of(value, label)
        for rule_id in rule_ids:
            self.values[rule_id][placeholder] = value
        return f"[{label}]" if self._for_good else placeholder

    def _outside_placeholders(self, text: str, spans: Sequence[Span]) -> Sequence[Span]:
        """A history keeps the placeholders that tools were given, and a pattern can match inside one."""
        ranges = [match.span() for match in self._placed.finditer(text)]
        starts = [start for start, _ in ranges]

        def is_inside(span: Span) -> bool:
            before = bisect_right(starts, span.start)
            return before > 0 and span.end <= ranges[before - 1][1]

        return [span for span in spans if not is_inside(span)] if ranges else spans


class _Spans:
    def __init__(self, spans: Sequence[Span]) -> None:
        self.resolved = resolve(spans)
        self._ends = [_extent(span)[1] for span in self.resolved]

    def overlapping(self, span: Span) -> Span | None:
        start, end = _extent(span)
        index = bisect_right(self._ends, start)
        if index < len(self._ends) and _extent(self.resolved[index])[0] < end:
            return self.resolved[index]
        return None


def _extent(span: Span) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A start and an end that can be compared, also with those of spans inside an inline file."""
    if span.in_file is None:
        return (span.start,), (span.end,)
    start, end = _extent(span.in_file)
    return (span.start, *start), (span.start, *end)


def _harness_finds_key(text: str, span: Span) -> bool:
    """No redaction can name a key of a tool's arguments, but the harness masks whole words there."""
    is_whole = not any(each.isalnum() or each == "_" for each in (text[span.start - 1], text[span.end]))
    return is_whole and is_sought_in_keys(value_at(text, span))
