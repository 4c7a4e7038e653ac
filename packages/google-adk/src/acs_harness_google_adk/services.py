"""Model work that no `BaseLlm` does: classifiers, and Vertex AI's memory."""

from __future__ import annotations

from typing import Any

from google.genai import types

from acs_harness.adapter import (
    MethodCall,
    MethodSeamCall,
    SeamAnswer,
    Settings,
    TextsRequest,
    as_text,
    call_model,
    run_async,
    server_of,
    text_part,
)
from acs_harness.adapter.codecs import GeminiRequest
from acs_harness_google_adk.content import dumped_content
from acs_harness_google_adk.patches import PATCHES, defined_by

_BANK = "google.adk.memory.vertex_ai_memory_bank_service:VertexAiMemoryBankService"
_RAG = "google.adk.memory.vertex_ai_rag_memory_service:VertexAiRagMemoryService"


class _Request(TextsRequest):
    """Only a first argument that is a text can be redacted."""

    def __init__(self, method: MethodCall, operation: str, model: str | None) -> None:
        name, *others = method.parameters
        given = getattr(method[name], "events", method[name])
        listed = name in ("session", "events", "memories")
        self._is_text = isinstance(given, str)
        inputs = [item.content for item in given if item.content] if listed else [given]
        super().__init__(
            Settings(model=model), name, [*inputs, *map(method.__getitem__, others)], operation=operation
        )

    def parts_at(self, index: int) -> list[Any]:
        if not isinstance(value := self.inputs[index], types.Content):
            return super().parts_at(index) if index == 0 else [text_part(as_text(value))]
        messages = GeminiRequest({"contents": [dumped_content(value)]}).content().to_json()["input_messages"]
        return [part for message in messages for part in message["parts"]]

    def arguments(self) -> dict[str, Any]:
        return {self._name: self.inputs[0]} if self._is_text else {}


class _ServiceCall(MethodSeamCall):
    def __init__(self, method: MethodCall, operation: str, model: str | None = None) -> None:
        super().__init__(method)
        self._operation, self._model = operation, model

    def describe(self) -> _Request:
        return _Request(self.method, self._operation, self._model)

    def read(self, result: Any) -> SeamAnswer:
        said = getattr(result, "answers", None) or getattr(result, "memories", None)
        return SeamAnswer(
            [[text_part(as_text(said))]] if said else [], model=getattr(result, "model_version", None)
        )


@PATCHES.gate(
    "google.adk.labs.classifiers._base_classifier:BaseClassifier.classify(input, questions)",
    why="A classifier can have a client of its own",
    position="lookup",
    # This one asks a `BaseLlm`, which is gated.
    skip=lambda _, definition: defined_by(definition) == "LlmClassifier",
    when="optional",
)
async def _classify(method: MethodCall) -> Any:
    classifier = method.instance
    call = _ServiceCall(method, "classify", getattr(classifier.model, "model", classifier.model))
    call.reaches_wire = defined_by(method.definition) in (
        "GeminiDecisionsClassifier",
        "OpenAIDecisionsClassifier",
    )
    call.server = server_of(getattr(classifier, "base_url", None))
    return await run_async(call_model(call))


async def _use_memory(method: MethodCall) -> Any:
    generates = method.name.startswith("add") and not any(
        "Rag" in kind.__name__ for kind in type(method.instance).__mro__
    )
    call = _ServiceCall(method, "generate_content" if generates else "embeddings")
    call.provider = "gcp.vertex_ai"
    return await run_async(call_model(call))


for _target in (
    *(
        f"{kind}.{name}"
        for kind in (_BANK, _RAG)
        for name in ("add_session_to_memory(session)", "search_memory(query)")
    ),
    *(f"{_BANK}.{name}" for name in ("add_events_to_memory(events)", "add_memory(memories)")),
):
    PATCHES.gate(_target, why="The service runs a model on what it is sent", when="optional")(_use_memory)
