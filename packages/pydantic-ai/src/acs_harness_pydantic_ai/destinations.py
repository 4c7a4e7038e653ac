"""Which models are left to the wire gate, and which only hand a call on."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from acs_harness.adapter import is_from

# The class whose sending code a stock model has, and the SDK whose client that code must be given.
_SDKS = {
    "OpenAIChatModel": "openai",
    "OpenAIResponsesModel": "openai",
    "OpenAIEmbeddingModel": "openai",
    "AnthropicModel": "anthropic",
    "GoogleModel": "google",
    "GoogleEmbeddingModel": "google",
    "BedrockConverseModel": "botocore",
    "BedrockEmbeddingModel": "botocore",
    "GroqModel": "groq",
    "MistralModel": "mistralai",
    "CohereModel": "cohere",
    "CohereEmbeddingModel": "cohere",
}

# Their methods are stubs, or call another model, which has a gate of its own.
_FORWARDING = {
    *("models", "models.concurrency", "models.fallback", "models.instrumented", "models.wrapper"),
    *("embeddings.instrumented", "embeddings.wrapper", "images.instrumented", "images.wrapper"),
    "capabilities.model_fallback",
}


def only_forwards(kind: type, definition: Any) -> bool:
    package, _, module = str(getattr(definition, "__module__", None)).partition(".")
    return package == "pydantic_ai" and module in _FORWARDING


def is_stock(model: Any, method: str) -> bool:
    """Whether it is one of Pydantic AI's own classes, on the provider's own client."""
    if not is_from(type(model), "pydantic_ai") or method in vars(model):
        return False
    sdk = next((_SDKS[kind.__name__] for kind in type(model).__mro__ if kind.__name__ in _SDKS), None)
    client = getattr(model, "client", None) or getattr(model, "_client", None)
    return sdk is not None and is_from(type(client), sdk)


def can_be_renamed(model: Any, settings: Mapping[str, Any]) -> bool:
    """An Azure deployment or a Bedrock profile chooses the model, whatever its name."""
    is_fixed = "/deployments/" in (model.base_url or "") or settings.get("bedrock_inference_profile")
    return is_stock(model, "request") and "_model_name" in vars(model) and not is_fixed


def members(model: Any) -> Iterator[Any]:
    """The model, and all that it may hand a call on to."""
    yield model
    if isinstance(model, WrapperModel):
        yield from members(model.wrapped)
    elif isinstance(model, FallbackModel):
        for member in model.models:
            yield from members(member)
