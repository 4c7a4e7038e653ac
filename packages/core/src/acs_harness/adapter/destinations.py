"""Where a model's calls go, and whether the wire gate is sure to see them."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from acs_harness.routes import Server, server_of

# The providers that LiteLLM calls from Python, through a gated client, in a format that a codec reads.
# Bedrock is left out because it signs its bodies, which only the seam gate can edit.
LITELLM_ON_THE_WIRE = frozenset(
    {"openai", "azure", "anthropic", "gemini", "ollama_chat", "hosted_vllm", "litellm_proxy", "openrouter"}
    | {"groq", "mistral", "deepseek", "xai", "together_ai", "fireworks_ai", "cohere", "cohere_chat"}
)
# LiteLLM's names for providers, where they differ from those that the wire gate reports.
LITELLM_PROVIDER_NAMES = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "cohere_chat": "cohere",
    "fireworks_ai": "fireworks",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "ollama_chat": "ollama",
    "together_ai": "together",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}
# Arguments with which LiteLLM may answer with no request, or through code that is not its own.
_OWN_SENDERS = ("client", "mock_response", "mock_tool_calls", "model_list", "deployment_id")


class Destination(NamedTuple):
    model: str | None = None
    reaches_wire: bool = False
    server: Server | None = None
    provider: str | None = None
    # What goes before another model's name, if the class can be given one.
    model_prefix: str | None = None
    # Whether the call may go on to other models below the seam, under the one verdict.
    falls_back: bool = False


def is_from(value: object, *packages: str) -> bool:
    """Whether a function, a class or an instance's class is defined in one of these packages or modules."""
    return _lies_in(f"{getattr(value, '__module__', None) or ''}.", packages)


@lru_cache(maxsize=4096)
def _lies_in(module: str, packages: tuple[str, ...]) -> bool:
    return any(module.startswith(f"{package}.") for package in packages)


def litellm_destination(model: str, arguments: Mapping[str, Any]) -> Destination:
    """For a framework's model class that calls LiteLLM with this model and these other arguments."""
    litellm = sys.modules.get("litellm")
    fallbacks = [*(arguments.get("fallbacks") or ()), *(getattr(litellm, "model_fallbacks", None) or ())]
    fallbacks += (arguments.get("context_window_fallback_dict") or {}).values()
    attempts = [{**arguments, "model": model}]
    attempts += [fallback if isinstance(fallback, dict) else {"model": fallback} for fallback in fallbacks]
    custom = {entry["provider"] for entry in getattr(litellm, "custom_provider_map", ())}
    provider, server = (
        _provider_of(attempts[0]),
        server_of(arguments.get("api_base") or arguments.get("base_url")),
    )
    return Destination(
        model.removeprefix(f"{provider}/"),
        all(
            _provider_of(attempt) in LITELLM_ON_THE_WIRE - custom and not any(map(attempt.get, _OWN_SENDERS))
            for attempt in attempts
        ),
        server,
        # With an address of its own, the prefix names only the format.
        None if server or not provider else LITELLM_PROVIDER_NAMES.get(provider, provider),
        f"{provider}/" if provider else None,
        falls_back=bool(fallbacks or arguments.get("model_list")),
    )


def _provider_of(arguments: Mapping[str, Any]) -> str | None:
    prefix, slash, _ = str(arguments.get("model")).partition("/")
    named = prefix if slash else "openai" if prefix.startswith("gpt-") else None
    provider: str | None = arguments.get("custom_llm_provider") or named
    return provider
