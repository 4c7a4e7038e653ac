"""Where a model sends its calls, and whether the wire gate is sure to see them."""

from __future__ import annotations

import sys
from typing import Any

from agents import OpenAIChatCompletionsModel, OpenAIResponsesModel, OpenAIResponsesWSModel
from openai import AsyncAzureOpenAI, AsyncOpenAI

from acs_harness.adapter import Destination, is_from, litellm_destination, member_at, server_of

OPENAI_MODELS = (OpenAIResponsesModel, OpenAIChatCompletionsModel)
_LITELLM_MODULE = "agents.extensions.models.litellm_model"


def destination_of(model: Any, settings: Any) -> Destination:
    litellm_model: Any = getattr(sys.modules.get(_LITELLM_MODULE), "LitellmModel", ())
    if isinstance(model, OPENAI_MODELS):
        found, is_stock = _openai_destination(model), type(model) in OPENAI_MODELS
    elif isinstance(model, litellm_model):
        arguments = {"base_url": model.base_url, **(getattr(settings, "extra_args", None) or {})}
        found = litellm_destination(str(model.model), arguments)
        # An answer from LiteLLM's cache would never reach the wire gate.
        is_stock = is_from(type(model), _LITELLM_MODULE) and not sys.modules["litellm"].cache
    else:
        return Destination()
    is_stock &= vars(model).keys().isdisjoint(("get_response", "stream_response", "_fetch_response"))
    return found._replace(reaches_wire=found.reaches_wire and is_stock)


def is_stock_client(client: Any) -> bool:
    sender = member_at(client, "_client.send")
    return type(client) in (AsyncOpenAI, AsyncAzureOpenAI) and is_from(sender, "httpx", "httpx2")


def _openai_destination(model: Any) -> Destination:
    if type(model) not in (*OPENAI_MODELS, OpenAIResponsesWSModel) and not getattr(model, "_client", None):
        # A subclass with no client may need none, and asking would make one.
        return Destination()
    client = model._get_client()
    url = getattr(client, "base_url", None)
    if isinstance(model, OpenAIResponsesWSModel) and (socket := getattr(client, "websocket_base_url", None)):
        url = "http" + str(socket)[2:] if str(socket).startswith("ws") else socket
    return Destination(reaches_wire=is_stock_client(client), server=server_of(url))
