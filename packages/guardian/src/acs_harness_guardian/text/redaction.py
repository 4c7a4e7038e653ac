"""Turns `redact` rules into the redactions of a verdict."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from acs_harness.protocol.pointer import format_pointer
from acs_harness_guardian.policy.model import Rule
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.text.escapes import unescaped, way_back
from acs_harness_guardian.text.passages import Holds, Passage, leaves

# JSON text inside JSON text, as a tool behind MCP returns it, is escaped twice.
_LAYERS_OF_ESCAPES = 3


class Redactor:
    """Every pattern is matched against the original text, so the order of the rules does not matter."""

    def __init__(self, rules: Sequence[Rule], found: list[Passage]) -> None:
        self._patterns = [(rule.id, rule.redact) for rule in rules if rule.redact]
        self.redactions: list[Json] = []
        self.matched: set[str] = set()
        # Rules that matched where nothing can be replaced.
        self.stuck: set[str] = set()
        for passage in found:
            self._redact(passage)

    def _redact(self, passage: Passage) -> None:
        if isinstance(passage.value, str):
            # Most are, and a long conversation has hundreds.
            if (cleaned := self._clean(passage.value, self.matched)) != passage.value:
                self.redactions.append({"path": format_pointer(passage.path), "replacement": cleaned})
            return
        changes = []
        in_keys: set[str] = set()
        for path, text in leaves(passage):
            cleaned = self._clean(text, self.matched if path else in_keys)
            if path and cleaned != text:
                changes.append((path, cleaned))
        if in_keys and passage.holds is Holds.OUTPUT:
            self.matched |= in_keys
            changes = [(passage.path, self._as_clean_json(passage.value))]
        else:
            self.stuck |= in_keys
        self.redactions += [{"path": format_pointer(path), "replacement": text} for path, text in changes]

    def _clean(self, text: str, matched: set[str]) -> str:
        data = text.encode(errors="replace")
        spans = self._spans(data, matched, _LAYERS_OF_ESCAPES)
        if not spans:
            return text
        pieces = []
        done = 0
        # Matches that overlap become one, with the replacement of the first and longest.
        for start, negative_end, replacement in sorted(spans):
            if start >= done:
                pieces += [data[done:start].decode(errors="replace"), replacement]
            done = max(done, -negative_end)
        return "".join(pieces) + data[done:].decode(errors="replace")

    def _spans(self, data: bytes, matched: set[str], layers: int) -> list[tuple[int, int, str]]:
        """Each match as its start, its end negated, and its replacement."""
        spans = []
        for rule_id, redact in self._patterns:
            for match in redact.pattern.finditer(data):
                start, end = match.span()
                if end > start:
                    spans.append((start, -end, redact.replacement))
                    matched.add(rule_id)
        has_escapes = layers and b"\\" in data and (inner := unescaped(data)) != data
        if has_escapes and (hidden := self._spans(inner, matched, layers - 1)):
            back = way_back(data)
            spans += [(back(start), -back(-negative_end), new) for start, negative_end, new in hidden]
        return spans

    def _as_clean_json(self, value: Any) -> str:
        """Written by hand, since two keys can become the same and neither value may be lost."""
        if isinstance(value, dict):
            pairs = (
                f"{self._as_clean_json(key)}: {self._as_clean_json(item)}" for key, item in value.items()
            )
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self._as_clean_json, value))}]"
        if type(value) in (str, int, float) and (cleaned := self._clean(str(value), set())) != str(value):
            value = cleaned
        return json.dumps(value, ensure_ascii=False)
