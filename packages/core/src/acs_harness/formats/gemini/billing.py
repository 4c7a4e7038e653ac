"""What Gemini's answers say about their price."""

from __future__ import annotations

from collections import Counter
from typing import Any

from acs_harness.formats.billing import billing_of, tier_of
from acs_harness.formats.gemini.proto import field, number
from acs_harness.formats.json_body import JsonObject, as_count, as_object
from acs_harness.formats.model import Billing

# Google prices the pages of a document as images.
_MEDIA = {"audio": "audio", "image": "image", "document": "image", "video": "video"}
# Vertex AI's words for the tiers.
_TRAFFIC = {"ON_DEMAND": "standard", "ON_DEMAND_PRIORITY": "priority", "ON_DEMAND_FLEX": "flex"}
_INPUT, _CACHED, _OUTPUT = "input_{}_tokens", "cache_{}_read_tokens", "output_{}_tokens"
_CONTENT_LISTS = {
    "promptTokensDetails": _INPUT,
    "toolUsePromptTokensDetails": _INPUT,
    "cacheTokensDetails": _CACHED,
    "candidatesTokensDetails": _OUTPUT,
}
_INTERACTION_LISTS = {
    "inputTokensByModality": _INPUT,
    "toolUseTokensByModality": _INPUT,
    "cachedTokensByModality": _CACHED,
    "outputTokensByModality": _OUTPUT,
}


def content_billing(counts: JsonObject, candidates: list[JsonObject], model: str | None) -> Billing | None:
    """For generateContent, whose `usageMetadata` is `counts`."""
    queries = {
        query
        for candidate in candidates
        for query in _listed(as_object(field(candidate, "groundingMetadata")), "webSearchQueries")
        if query and isinstance(query, str)
    }
    units = _media_tokens(counts, _CONTENT_LISTS, "tokenCount")
    # Before Gemini 3, a grounded prompt has one fee, however many searches it took.
    units["web_searches"] = min(len(queries), 1) if "gemini-2" in (model or "") else len(queries)
    tier = field(counts, "serviceTier") or _TRAFFIC.get(str(field(counts, "trafficType")))
    return billing_of(tier_of(service_tier=tier), units)


def interaction_billing(interaction: JsonObject) -> Billing | None:
    units = _media_tokens(as_object(interaction.get("usage")), _INTERACTION_LISTS, "tokens")
    return billing_of(tier_of(service_tier=interaction.get("service_tier")), units)


def _media_tokens(counts: JsonObject, lists: dict[str, str], count_name: str) -> Counter[str]:
    units: Counter[str] = Counter()
    for name, unit in lists.items():
        for entry in map(as_object, _listed(counts, name)):
            # Google's SDK gives an enum, whose text ends with the word.
            if medium := _MEDIA.get(str(entry.get("modality")).rpartition(".")[2].lower()):
                units[unit.format(medium)] += as_count(number(entry, count_name)) or 0
    return units


def _listed(container: JsonObject, name: str) -> list[Any]:
    value = field(container, name)
    return value if isinstance(value, list) else []
