"""Which models are left to the wire gate, and where the others send."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from acs_harness.adapter import Server, is_from, member_at, server_of

# Where stock sending code comes from, and the SDKs whose clients that code must be given.
_SDKS = {
    **{f"langchain_{name}": ("openai",) for name in ("openai", "deepseek", "xai", "together")},
    **{f"langchain_{name}": (name,) for name in ("anthropic", "ollama", "groq", "openrouter", "cohere")},
    "langchain_google_genai": ("google.genai",),
    "langchain_mistralai": ("httpx", "httpx2"),
    "langchain_fireworks": ("fireworks", "openai"),
    "langchain_aws.chat_models.bedrock": ("botocore",),
    "langchain_aws.chat_models.bedrock_converse": ("botocore",),
    "langchain_aws.embeddings.bedrock": ("botocore",),
}
_CLIENTS = ("client", "async_client", "root_client", "root_async_client", "_client", "_async_client")
_ADDRESSES = (
    *("root_client.base_url", "_client.base_url", "_client._client.base_url", "client._client.base_url"),
    *("client._api_client._http_options.base_url", "client.meta.endpoint_url", "client.base_url"),
    *("client._client_wrapper._base_url", "client.sdk_configuration.server_url", "base_url"),
)


def is_stock(model: Any, methods: Iterable[str]) -> bool:
    """Whether all its sending code is a stock class's, on that provider's own client."""
    senders = [method for name in methods if (method := getattr(model, name, None))]
    own = [sender for sender in senders if not is_from(sender, "langchain_core")]
    found = [next((sdks for module, sdks in _SDKS.items() if is_from(sender, module)), ()) for sender in own]
    held = {**vars(model), **(getattr(model, "__pydantic_private__", None) or {})}
    clients = [type(held[name]) for name in _CLIENTS if held.get(name) is not None]
    return bool(found) and all(sdks and all(is_from(kind, *sdks) for kind in clients) for sdks in found)


def server_of_model(model: Any) -> Server | None:
    """From the client where there is one: a model's own field is empty if the environment set the address."""
    return server_of(next(filter(None, (member_at(model, path) for path in _ADDRESSES)), None))
