"""Puts what a memory search finds before the Guardian, as knowledgeRetrieval."""

from __future__ import annotations

from typing import Any

from acs_harness.adapter import MethodCall, current_run, judge_retrieval, run_async
from acs_harness_google_adk.patches import PATCHES

_SOURCE = "memory"


# Vertex AI's services have a gate of their own on this method, and one at the lookup goes around it.
@PATCHES.gate(
    "google.adk.memory.base_memory_service:BaseMemoryService.search_memory",
    why="The memories that a search finds get a verdict before the caller has them",
    position="lookup",
)
async def _search(call: MethodCall) -> Any:
    found = await call()
    if (run := current_run()) is None:
        return found
    texts, query = [part.text for part in _text_parts(found)], call["query"]
    judged = await run_async(judge_retrieval(run, _SOURCE, texts, query if isinstance(query, str) else None))
    if judged == texts:
        return found
    # A service may hand out the very contents that it has stored.
    copy = found.model_copy(deep=True)
    for part, text in zip(_text_parts(copy), judged, strict=True):
        part.text = text
    return copy


def _text_parts(found: Any) -> list[Any]:
    return [part for memory in found.memories for part in memory.content.parts or () if part.text]
