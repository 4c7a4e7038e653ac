"""What is known of where a model class sends a request, and of the settings that it adds."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import Any

from google import genai
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest

from acs_harness.adapter import Server, server_of
from acs_harness_google_adk import hooks
from acs_harness_google_adk.interception import defined_by

# LiteLLM's providers that it calls from Python in a format that the wire gate reads, by their OTel names.
_LITELLM_PROVIDERS = {
    "openai": "openai",
    "azure": "azure.ai.openai",
    "anthropic": "anthropic",
    "gemini": "gcp.gemini",
    "ollama_chat": "ollama",
    "hosted_vllm": "hosted_vllm",
    "litellm_proxy": "litellm_proxy",
    "openrouter": "openrouter",
}
_LITELLM_OWN_SENDERS = ("client", "mock_response", "mock_tool_calls", "model_list", "deployment_id")
_LITELLM_FALLBACKS = ("fallbacks", "context_window_fallback_dict", "model_list")
_INLINE_MEDIA = ("image/", "audio/", "video/", "text/")
# The SDK that each of these stock classes sends with.
_SDKS = {"OpenAILlm": "openai", "OpenAIResponsesLlm": "openai", "AnthropicLlm": "anthropic"}


@dataclass(repr=False)
class Backend:
    model: str | None
    reaches_wire: bool = False
    provider: str | None = None
    server: Server | None = None
    # The model's own settings, which count where the request has none.
    max_tokens: int | None = None
    temperature: float | None = None
    # What is merged into the body below the seam.
    extras: list[Any] = field(default_factory=list)
    # What goes before a new name in `llm_request.model`. None if the class may ignore that field.
    model_prefix: str | None = None
    # Whether `model_version` is never an echo of the request.
    names_answering_model: bool = False
    # Why the seam cannot tell the Guardian what will be sent.
    unjudgeable: str | None = None


def backend_of(llm: BaseLlm, method: Any, request: LlmRequest) -> Backend:
    options = request.config.http_options if request.config else None
    limit = getattr(llm, "max_tokens", None)
    backend = Backend(
        request.model or llm.model,
        max_tokens=limit if type(limit) is int else None,
        extras=[options.extra_body if options else None, getattr(llm, "extra_request_args", None)],
    )
    sender = defined_by(method)
    family = {kind.__name__ for kind in type(llm).__mro__ if kind.__module__.startswith("google.adk.")}
    if "LiteLlm" in family:
        _add_litellm(backend, llm, request, stock=sender in ("LiteLlm", "Gemma3Ollama"))
    elif "Gemini" in family:
        _add_gemini(backend, llm, options, stock=sender in ("Gemini", "Gemma"))
    elif sender in _SDKS:
        _add_sdk(backend, llm, sender)
    return backend


def _add_gemini(backend: Backend, llm: Any, options: Any, *, stock: bool) -> None:
    try:
        client = llm.api_client
    except Exception:
        # With no credentials, say. A class that needs the client raises this again, after the verdict.
        return
    if type(client) is not genai.Client:
        return
    settings = hooks.client_options(client)
    if options is None or options.extra_body is None:
        backend.extras.append(settings.extra_body)
    if stock:
        backend.reaches_wire = backend.names_answering_model = True
        backend.model_prefix = ""
        backend.server = server_of((options and options.base_url) or settings.base_url)


def _add_litellm(backend: Backend, llm: Any, request: LlmRequest, *, stock: bool) -> None:
    arguments = hooks.litellm_arguments(llm)
    prefix, slash, name = (backend.model or "").partition("/")
    given = arguments.get("custom_llm_provider")
    provider = given or (prefix if slash else None)
    if slash and provider == prefix:
        backend.model = name
    backend.max_tokens = arguments.get("max_completion_tokens") or arguments.get("max_tokens")
    backend.temperature = arguments.get("temperature")
    backend.extras.append(arguments.get("extra_body"))
    backend.server = server_of(arguments.get("api_base") or arguments.get("base_url"))
    if backend.server is None and provider:
        backend.provider = _LITELLM_PROVIDERS.get(provider, provider)
    if stock and provider:
        backend.model_prefix = f"{provider}/"

    litellm = sys.modules.get("litellm")
    fallbacks = [*(arguments.get("fallbacks") or ()), *(getattr(litellm, "model_fallbacks", None) or ())]
    if fallbacks or any(arguments.get(name) for name in _LITELLM_FALLBACKS):
        backend.unjudgeable = (
            "LiteLLM's own fallbacks would reach other models under one verdict. Use ADK's FallbackModel"
        )
    fallbacks += (arguments.get("context_window_fallback_dict") or {}).values()
    providers = {provider or _default_provider(prefix), *map(_provider_of_fallback, fallbacks)}
    backend.reaches_wire = (
        stock
        and type(llm.llm_client).__module__ == hooks.module_of(hooks.LITELLM_ARGUMENTS)
        and providers <= _LITELLM_PROVIDERS.keys()
        and not any(arguments.get(name) for name in _LITELLM_OWN_SENDERS)
        and not (providers & {"openai", "azure", "litellm_proxy"} and _has_document(request))
    )


def _provider_of_fallback(fallback: Any) -> str | None:
    settings = fallback if isinstance(fallback, dict) else {"model": fallback}
    if any(settings.get(name) for name in (*_LITELLM_OWN_SENDERS, "custom_llm_provider")):
        return None
    prefix, slash, _ = str(settings.get("model")).partition("/")
    return prefix if slash else _default_provider(prefix)


def _default_provider(model: str) -> str | None:
    return "openai" if model.startswith("gpt-") else None


def _has_document(request: LlmRequest) -> bool:
    """LiteLlm uploads those before it calls the model, so the verdict must come first, at the seam."""
    return any(
        part.inline_data is not None and not (part.inline_data.mime_type or "").startswith(_INLINE_MEDIA)
        for content in request.contents
        for part in content.parts or ()
    )


def _add_sdk(backend: Backend, llm: Any, sender: str) -> None:
    client = getattr(llm, "client", None)
    if sender == "AnthropicLlm":
        backend.model_prefix = ""
    else:
        backend.model = llm.model
    backend.server = server_of(getattr(client, "base_url", None) or getattr(llm, "base_url", None))
    backend.reaches_wire = type(llm).__module__.startswith("google.adk.") and (
        client is None or type(client).__module__.partition(".")[0] == _SDKS[sender]
    )
