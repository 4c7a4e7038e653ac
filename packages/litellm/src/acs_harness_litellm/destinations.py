"""Where LiteLLM will send a call, worked out as LiteLLM does."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import litellm
from litellm.constants import openai_compatible_providers
from litellm.exceptions import BadRequestError
from litellm.litellm_core_utils.get_llm_provider_logic import (
    declared_authenticating_provider,
    get_llm_provider,
)

from acs_harness.adapter import Server, server_of

# Those that send HTTP in a format that a codec reads. Bedrock signs its bodies, which only the seam can edit.
_OPENAI = frozenset({"openai", "azure"})
_ON_THE_WIRE = _OPENAI | {"anthropic", "azure_ai", "gemini", "litellm_proxy", "mistral", "openrouter"}
_ON_THE_WIRE |= {"ollama", "ollama_chat", "text-completion-openai", "hosted_vllm", "openai_like"}
TEXT_SHAPES = frozenset({"chat", "responses", "messages", "generate_content"})
_MEDIA_SHAPES = frozenset({"embeddings", "image_generation", "speech", "transcription", "moderation"})
_IN_PROCESS = frozenset({"vllm", "petals"})
_MOCKS = ("mock_response", "mock_tool_calls", "mock_timeout")
_OTEL_NAMES = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
    "xai": "x_ai",
}


@dataclass(frozen=True)
class Destination:
    model: str | None
    provider: str | None
    server: Server | None
    in_process: bool

    @property
    def provider_name(self) -> str | None:
        """None where the address is known: `openai/` names a format, and the core names a host."""
        return None if self.server else _OTEL_NAMES.get(self.provider or "", self.provider)

    def reaches_wire(self, shape: str) -> bool:
        if self.in_process:
            return False
        if shape == "embeddings" and self.provider in _ON_THE_WIRE - {"azure_ai"}:
            return True
        if shape not in TEXT_SHAPES:
            return shape in _MEDIA_SHAPES and self.provider in _OPENAI
        if self.provider in ("vertex_ai", "vertex_ai_beta"):
            # Its other models may go by gRPC.
            return (self.model or "").startswith(("gemini", "claude"))
        return self.provider in _ON_THE_WIRE or self.provider in openai_compatible_providers


def destination_of(arguments: Mapping[str, Any]) -> Destination:
    model, provider = arguments.get("model"), arguments.get("custom_llm_provider")
    address = arguments.get("base_url") or arguments.get("api_base")
    if not isinstance(model, str):
        return Destination(None, provider, server_of(address), in_process=False)
    model = litellm.model_alias_map.get(model, model)
    if arguments.get("deployment_id") or arguments.get("azure") is True:
        model, provider = arguments.get("deployment_id") or model, "azure"
    if declared := declared_authenticating_provider(model, provider):
        # Looking these up would start a login.
        return Destination(model.removeprefix(f"{declared}/"), declared, None, in_process=False)
    custom = {entry["provider"] for entry in litellm.custom_provider_map}
    try:
        model, provider, _, address = get_llm_provider(model, provider, address)
    except BadRequestError:
        # LiteLLM will raise this itself, or knows the provider from something that is not looked at here.
        return Destination(model, provider, server_of(address), in_process=False)
    if any(arguments.get(name) is not None and arguments[name] is not False for name in _MOCKS):
        return Destination(model, provider, None, in_process=True)
    if provider in custom or provider in _IN_PROCESS:
        return Destination(model, provider, server_of(address), in_process=True)
    address = getattr(arguments.get("client"), "base_url", None) or address or _default_address(provider)
    return Destination(model, provider, server_of(address), in_process=False)


def _default_address(provider: str) -> str | None:
    prefix = "OPENAI" if "openai" in provider else provider.upper()
    return litellm.api_base or os.getenv(f"{prefix}_BASE_URL") or os.getenv(f"{prefix}_API_BASE")
