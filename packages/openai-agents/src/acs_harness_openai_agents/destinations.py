"""Where a model sends its calls, and whether the wire gate is sure to see them."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from agents import OpenAIChatCompletionsModel, OpenAIResponsesModel, OpenAIResponsesWSModel
from openai import AsyncAzureOpenAI, AsyncOpenAI

from acs_harness.adapter import Server, server_of

OPENAI_MODELS = (OpenAIResponsesModel, OpenAIChatCompletionsModel)

_LITELLM_MODULE = "agents.extensions.models.litellm_model"
_LITELLM_OVER_HTTPX = ("openai", "azure", "anthropic", "gemini")
# Arguments with which LiteLLM may answer with no request, or with another provider's.
_LITELLM_DETOURS = frozenset(
    {"mock_response", "mock_tool_calls", "custom_llm_provider", "client", "fallbacks", "model_list"}
    | {"context_window_fallback_dict"}
)


class Destination(NamedTuple):
    reaches_wire: bool = False
    server: Server | None = None
    provider: str | None = None


def destination_of(model: Any, settings: Any) -> Destination:
    if isinstance(model, OPENAI_MODELS):
        return _openai_destination(model)
    if isinstance(model, getattr(sys.modules.get(_LITELLM_MODULE), "LitellmModel", ())):
        return _litellm_destination(model, getattr(settings, "extra_args", None) or {})
    return Destination()


def is_stock_client(client: Any) -> bool:
    send = getattr(getattr(client, "_client", None), "send", None)
    return type(client) in (AsyncOpenAI, AsyncAzureOpenAI) and (
        getattr(send, "__module__", "").partition(".")[0] in ("httpx", "httpx2")
    )


def _keeps_its_methods(model: Any) -> bool:
    return not vars(model).keys() & {"get_response", "stream_response", "_fetch_response"}


def _openai_destination(model: Any) -> Destination:
    if type(model) not in (*OPENAI_MODELS, OpenAIResponsesWSModel) and not getattr(model, "_client", None):
        # A subclass with no client may need none, and asking would make one.
        return Destination()
    client = model._get_client()
    url = getattr(client, "base_url", None)
    if isinstance(model, OpenAIResponsesWSModel) and (socket := getattr(client, "websocket_base_url", None)):
        url = "http" + str(socket)[2:] if str(socket).startswith("ws") else socket
    stock = type(model) in OPENAI_MODELS and _keeps_its_methods(model) and is_stock_client(client)
    return Destination(stock, server_of(url))


def _litellm_destination(model: Any, extra_args: Mapping[str, Any]) -> Destination:
    litellm = sys.modules["litellm"]
    prefix, slash, _ = str(model.model).partition("/")
    provider = prefix if slash else None
    stock = (
        type(model).__module__ == _LITELLM_MODULE
        and _keeps_its_methods(model)
        and provider in _LITELLM_OVER_HTTPX
        and not extra_args.keys() & _LITELLM_DETOURS
        and not (litellm.cache or litellm.custom_provider_map or litellm.model_fallbacks)
    )
    server = server_of(model.base_url or extra_args.get("api_base"))
    # With an address of its own, the prefix names only the format.
    return Destination(stock, server, None if server else provider)
