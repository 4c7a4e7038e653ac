"""Where LiteLLM will send a call, worked out as LiteLLM does."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import litellm
from litellm.constants import openai_compatible_providers
from litellm.exceptions import BadRequestError
from litellm.litellm_core_utils import get_llm_provider_logic as lookup

from acs_harness.adapter import LITELLM_ON_THE_WIRE, LITELLM_PROVIDER_NAMES, Destination, server_of

TEXT_SHAPES = frozenset({"chat", "responses", "messages", "generate_content"})
_MEDIA_SHAPES = frozenset({"image_generation", "speech", "transcription", "moderation"})
_ON_THE_WIRE = LITELLM_ON_THE_WIRE | {"ollama", "text-completion-openai", "openai_like"}
_MOCKS = ("mock_response", "mock_tool_calls", "mock_timeout")


def destination_of(shape: str, arguments: Mapping[str, Any]) -> Destination:
    model, provider = arguments.get("model"), arguments.get("custom_llm_provider")
    address, on_wire = arguments.get("base_url") or arguments.get("api_base"), False
    if not isinstance(model, str):
        return _destination(None, provider, address, _reaches_wire(shape, provider, ""))
    model = litellm.model_alias_map.get(model, model)
    if arguments.get("deployment_id") or arguments.get("azure") is True:
        model, provider = arguments.get("deployment_id") or model, "azure"
    if declared := lookup.declared_authenticating_provider(model, provider):
        # Looking these providers up would start a login.
        model = model.removeprefix(f"{declared}/")
        return _destination(model, declared, None, _reaches_wire(shape, declared, model))
    try:
        model, provider, _, address = lookup.get_llm_provider(model, provider, address)
    except BadRequestError:
        # LiteLLM will raise this itself, or knows the provider from something that is not looked at here.
        return _destination(model, provider, address, _reaches_wire(shape, provider, model))
    if any(arguments.get(name) is not None and arguments[name] is not False for name in _MOCKS):
        address = None
    elif provider not in {"vllm", "petals", *(entry["provider"] for entry in litellm.custom_provider_map)}:
        prefix = "OPENAI" if "openai" in provider else provider.upper()
        address = getattr(arguments.get("client"), "base_url", None) or address or litellm.api_base
        address = address or os.getenv(f"{prefix}_BASE_URL") or os.getenv(f"{prefix}_API_BASE")
        on_wire = _reaches_wire(shape, provider, model)
    return _destination(model, provider, address, on_wire)


def _destination(model: str | None, provider: str | None, address: object, on_wire: bool) -> Destination:
    """With an address the provider goes unnamed: `openai/` names a format, and the core names a host."""
    server = server_of(address)
    name = None if server or not provider else LITELLM_PROVIDER_NAMES.get(provider, provider)
    return Destination(model, on_wire, server, name, provider and f"{provider}/")


def _reaches_wire(shape: str, provider: str | None, model: str) -> bool:
    if shape == "embeddings":
        return provider in _ON_THE_WIRE
    if shape not in TEXT_SHAPES:
        return shape in _MEDIA_SHAPES and provider in ("openai", "azure")
    if provider in ("vertex_ai", "vertex_ai_beta"):
        # Vertex AI's other models may go by gRPC.
        return model.startswith(("gemini", "claude"))
    return provider in {*_ON_THE_WIRE, "azure_ai"} or provider in openai_compatible_providers
