"""Which models are left to the wire gate, and where the others send."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from acs_harness.adapter import Server, server_of

# Where a model's sending code comes from, and the SDK whose clients that code must be given.
_SDKS = {
    "langchain_openai.": "openai.",
    "langchain_anthropic.": "anthropic.",
    "langchain_google_genai.": "google.genai.",
    "langchain_ollama.": "ollama.",
    "langchain_aws.chat_models.bedrock.": "botocore.",
    "langchain_aws.chat_models.bedrock_converse.": "botocore.",
    "langchain_aws.embeddings.bedrock.": "botocore.",
}
_CLIENTS = ("client", "async_client", "root_client", "root_async_client", "_client", "_async_client")
_ADDRESSES = (
    "root_client.base_url",
    "_client.base_url",
    "_client._client.base_url",
    "client._client.base_url",
    "client._api_client._http_options.base_url",
    "client.meta.endpoint_url",
    "base_url",
)


def is_stock(model: Any, methods: Iterable[str]) -> bool:
    """Whether all its sending code is a stock class's, on that provider's own client."""
    modules = {_module(method) for name in methods if (method := getattr(model, name, None))}
    sdks = {_sdk_of(module) for module in modules if not module.startswith("langchain_core.")}
    sdk = sdks.pop() if len(sdks) == 1 else None
    if sdk is None:
        return False
    held = {**vars(model), **(getattr(model, "__pydantic_private__", None) or {})}
    return all(held.get(name) is None or _module(type(held[name])).startswith(sdk) for name in _CLIENTS)


def server_of_model(model: Any) -> Server | None:
    """From the client where there is one: a model's own field is empty if the environment set the address."""
    for path in _ADDRESSES:
        url = reduce(lambda owner, name: getattr(owner, name, None), path.split("."), model)
        if url is not None:
            return server_of(url)
    return None


def _sdk_of(module: str) -> str | None:
    return next((sdk for prefix, sdk in _SDKS.items() if module.startswith(prefix)), None)


def _module(thing: Any) -> str:
    return f"{getattr(thing, '__module__', '')}."
