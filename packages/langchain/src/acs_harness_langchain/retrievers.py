"""Puts the documents that a retriever finds before the Guardian, as knowledgeRetrieval."""

from __future__ import annotations

from typing import Any

from langchain_core.documents import Document

from acs_harness.adapter import Flow, Invoke, MethodCall, current_run, judge_retrieval, run_async, run_sync
from acs_harness_langchain.patches import PATCHES


# A chain in a `guard.scope` has no middleware, so the gate is in place from the import on.
@PATCHES.gate(
    "langchain_core.retrievers:BaseRetriever.{,a}invoke(input)",
    why="A retriever's documents get a verdict before the caller has them",
    when="import",
)
def _retrieve(call: MethodCall) -> Any:
    return (run_async if call.name == "ainvoke" else run_sync)(_judged(call))


def _judged(call: MethodCall) -> Flow[Any]:
    with call.sending():
        found = yield Invoke(call)
    if (run := current_run()) is None:
        return found
    documents, query = list(found or ()), call["input"]
    texts = [item.page_content if isinstance(item, Document) else item for item in documents]
    judged = yield from judge_retrieval(
        run, call.instance.get_name(), texts, query if isinstance(query, str) else None
    )
    return [
        document if text is before else _with_text(document, text)
        for document, before, text in zip(documents, texts, judged, strict=True)
    ]


def _with_text(document: Any, text: Any) -> Any:
    """A copy, since a store may hand out its own objects."""
    return document.model_copy(update={"page_content": text}) if isinstance(document, Document) else text
