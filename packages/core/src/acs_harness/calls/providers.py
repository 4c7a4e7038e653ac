"""Names the provider at an address. Speaking a provider's format does not make a server that provider."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import urlsplit

from acs_harness.routes import ModelRoute, Server

_WELL_KNOWN_HOSTS = {
    "openai": r"(\w+\.)?api\.openai\.com",
    "anthropic": r"api\.anthropic\.com",
    "aws.bedrock": r"(vpce-[\w-]+\.)?bedrock(-agent)?-runtime(-fips)?\.[\w-]+\.(vpce\.)?amazonaws\.com",
    "azure.ai.openai": r"[\w-]+\.(openai|cognitiveservices)\.azure\.(com|us|cn)",
    "azure.ai.inference": r"[\w.-]+\.(services|models|inference)\.ai\.azure\.com",
    "cohere": r"api\.cohere\.(com|ai)",
    "deepseek": r"api\.deepseek\.com",
    "gcp.gemini": r"generativelanguage\.googleapis\.com",
    "gcp.vertex_ai": r"([a-z0-9-]+-)?aiplatform(\.\w+\.rep|\.mtls)?\.googleapis\.com",
    "groq": r"api\.groq\.com",
    "ibm.watsonx.ai": r"[\w-]+\.ml\.cloud\.ibm\.com",
    "mistral_ai": r"(api|codestral)\.mistral\.ai",
    "perplexity": r"api\.perplexity\.ai",
    "x_ai": r"api\.x\.ai",
}


def route_name_at(routes: Mapping[str, ModelRoute], server: Server | None, path: str) -> str | None:
    """Where routes share an address, as behind a gateway, the path tells them apart."""
    names = [name for name, route in routes.items() if route.server == server]
    if len(names) < 2:
        return names[0] if names else None

    def shared_length(name: str) -> int:
        prefix = urlsplit(routes[name].base_url).path.rstrip("/") + "/"
        return len(prefix) if path.startswith(prefix) else 0

    best = max(names, key=shared_length)
    return best if shared_length(best) else None


@lru_cache(maxsize=256)
def provider_of_host(address: str) -> str:
    host = address.rstrip(".")
    return next(
        (name for name, pattern in _WELL_KNOWN_HOSTS.items() if re.fullmatch(pattern, host)), "unknown"
    )


PROVIDER_NAMES = frozenset(_WELL_KNOWN_HOSTS)
