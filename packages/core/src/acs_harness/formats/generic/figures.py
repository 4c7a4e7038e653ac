"""The model, the usage and the finish reason of an answer, under the names that providers usually give."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from acs_harness.formats import blocks
from acs_harness.formats.json_body import JsonObject, as_count, as_text
from acs_harness.formats.model import Usage
from acs_harness.formats.openai.base import usage_of

# All names are in lower case with no underscores, so that camelCase and snake_case are one.
# Figures are looked for under these members alone, since others can hold the caller's own data.
_HOLDERS = frozenset(
    {"usage", "tokenusage", "usagemetadata", "billedunits", "meta", "metadata", "metrics", "details"}
    | {"results", "result", "response", "message", "delta", "generations", "completions", "choices"}
    | {"amazon-bedrock-invocationmetrics"}
)
_INPUT = (
    *("inputtokens", "prompttokens", "inputtokencount", "prompttokencount", "inputtexttokencount"),
    *("promptevalcount", "numtokensprompttotal"),
)
_OUTPUT = (
    *("outputtokens", "completiontokens", "outputtokencount", "generatedtokencount", "generatedtokens"),
    *("generationtokencount", "candidatestokencount", "evalcount", "numtokensgenerated"),
)
_REASONS = {
    **dict.fromkeys(("complete", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("max_tokens", "maximum_tokens", "token_limit"), "length"),
    **dict.fromkeys(("tool_calls", "tool_use"), "tool_call"),
}


class Figures:
    """Of one value, or of a stream's events in order."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._holders = [holder for value in values for holder in _holders(value)]

    def model(self) -> str | None:
        return self._last_text("model", "modelid", "modelname")

    def finish_reason(self) -> str | None:
        word = (self._last_text("finishreason", "stopreason") or "").lower()
        return None if word in ("", "not_finished") else _REASONS.get(word, word)

    def usage(self, *, only_input: bool) -> Usage | None:
        """A stream's counts run up, or come once, so the highest of each is the final one."""
        counts: dict[str, Any] = {}
        for holder, named in self._holders:
            found: Mapping[str, Any] = _usage(holder, named, only_input) or {}
            for name, count in found.items():
                counts[name] = max(count, counts.get(name, 0))
        return blocks.usage_of(**counts)

    def _last_text(self, *names: str) -> str | None:
        texts = (as_text(named.get(name)) for _, named in reversed(self._holders) for name in names)
        return next(filter(None, texts), None)


def _holders(value: Any) -> Iterator[tuple[JsonObject, JsonObject]]:
    """Each object that may hold a figure, and the same object by plain names."""
    for holder in value if isinstance(value, list) else [value]:
        if isinstance(holder, dict):
            named = {key.lower().replace("_", ""): member for key, member in holder.items()}
            yield holder, named
            for name, member in named.items():
                if name in _HOLDERS:
                    yield from _holders(member)


def _usage(holder: JsonObject, named: JsonObject, only_input: bool) -> Usage | None:
    if "prompt_tokens" in holder or "input_tokens_details" in holder:
        return usage_of(holder)

    def first(*names: str) -> int | None:
        return next((count for name in names if (count := as_count(named.get(name))) is not None), None)

    read = first("cachereadinputtokens")
    written = first("cachewriteinputtokens", "cachecreationinputtokens")
    fresh = first(*_INPUT, "totaltokens") if only_input else first(*_INPUT)
    return blocks.usage_of(
        input_tokens=blocks.total(fresh, read, written),
        output_tokens=blocks.total(first(*_OUTPUT), first("thoughtstokencount")),
        cache_read_input_tokens=read,
        cache_write_input_tokens=written,
    )
