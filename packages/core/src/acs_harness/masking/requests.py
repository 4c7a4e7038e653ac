"""Masks a request. The Guardian's redactions cover what its rules found, and this covers every other copy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from acs_harness.formats.content import Content, Editable, editables_in
from acs_harness.masking.memory import MaskedValue, MaskMemory
from acs_harness.masking.rewriting import rewrite
from acs_harness.protocol.modifications import Redaction
from acs_harness.protocol.placeholders import PLACEHOLDER, Masking, is_sought_in_keys, label_of
from acs_harness.protocol.pointer import child_key
from acs_harness.text.locating import locate
from acs_harness.text.matchers import Matcher
from acs_harness.text.readings import Reading, readings
from acs_harness.text.spans import Span, replace, resolve, value_at

# The members of a message, a part or a tool definition that are a name, an id or a schema.
_NOT_TEXT = frozenset({"name", "id", "parameters"})
# A text file in base64 has its type beside it, and only decoding it shows what it holds.
_FILE_TYPE = re.compile(r"(?:text|application|message)/", re.IGNORECASE)
_PLACEHOLDER = re.compile(PLACEHOLDER)


def redactions_to_apply(content: Content, redactions: list[Redaction], masking: Masking) -> list[Redaction]:
    """Leaves out those that would only mask signed reasoning, a name, an id or a schema."""
    return [each for each in redactions if each.path not in masking.paths or _may_mask(content, each.path)]


def mask_known_values(content: Content, memory: MaskMemory, idle: frozenset[str], *, for_good: bool) -> bool:
    """True if it changed anything. `for_good` redacts, for a call that has no answer to restore."""
    lexicon = memory.lexicon

    def search(text: str) -> Iterator[Span]:
        for reading in readings(text):
            for start, end, masked in chain(lexicon.find(reading.text), _partly_masked(reading.text, memory)):
                if not masked.rule_ids <= idle:
                    new = f"[{label_of(masked.placeholder)}]" if for_good else masked.placeholder
                    yield Span(*reading.original(start, end), Matcher("", replacement=new))

    def may_hold_value(text: str) -> bool:
        return bool(lexicon.may_be_in(text) or _FILE_TYPE.search(text) or any(_parts_in(text, memory)))

    def masked_text(text: str) -> str:
        if not any(may_hold_value(each.text) for each in readings(text)):
            return text
        spans = locate(text, search)
        return replace(
            text, resolve(s for s in spans if not s.in_key or is_sought_in_keys(value_at(text, s)))
        )

    if not memory.by_placeholder:
        return False
    return sum(rewrite(editable, masked_text) for editable in _texts_in(content)) > 0


def _partly_masked(text: str, memory: MaskMemory) -> Iterator[tuple[int, int, MaskedValue]]:
    """The values of which a rule has found only a part here, such as the phone number in an address."""
    parts = list(_parts_in(text, memory))
    if not parts:
        return
    spans = [Span(start, end, Matcher("", replacement=value)) for start, end, value in parts]
    whole = Reading(replace(text, spans), lambda: parts)
    for start, end, masked in memory.lexicon.find(whole.text):
        first, last = whole.original(start, end)
        # A match that starts or ends inside a part does not stand for all of that part.
        cuts_a_part = any(
            0 < place < len(whole.text)
            and whole.original(place - 1, place) == whole.original(place, place + 1)
            for place in (start, end)
        )
        if not cuts_a_part and text[first:last] not in memory.by_placeholder:
            yield first, last, masked


def _parts_in(text: str, memory: MaskMemory) -> Iterator[tuple[int, int, str]]:
    for found in _PLACEHOLDER.finditer(text):
        masked = memory.by_placeholder.get(found[0])
        if masked is not None and memory.may_be_part_of_another(masked):
            yield found.start(), found.end(), masked.value


def _texts_in(content: Content) -> Iterator[Editable]:
    for section in content.tree.values():
        for entry in section:
            for part in entry.get("parts", [entry]) if type(entry) is dict else [entry]:
                members = (
                    [part[name] for name in part if name not in _NOT_TEXT] if type(part) is dict else part
                )
                yield from filter(_is_text, editables_in(members))


def _may_mask(content: Content, path: tuple[str, ...]) -> bool:
    # A path starts content/SECTION/N, and in a message goes on parts/N.
    depth = 5 if path[3] == "parts" else 3
    if path[depth] in _NOT_TEXT:
        return False
    part: Any = content.tree
    for token in path[1:depth]:
        part = part[child_key(part, token)]
    member = part[path[depth]]
    if isinstance(member, Editable):
        return _is_text(member)
    # Only signed reasoning may keep its value. Other text that cannot be edited must fail its redaction.
    return bool(part.get("type") != "reasoning")


def _is_text(editable: Editable) -> bool:
    return not editable.drops and not editable.in_schema
