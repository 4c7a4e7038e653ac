"""Names the provider at an address. Speaking a provider's format does not make a server that provider."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from urllib.parse import urlsplit

from acs_harness.routes import ModelRoute, Server

_AWS = r"\.[\w-]+\.(vpce\.)?(amazonaws\.com(\.cn)?|amazonaws\.eu|api\.aws)"
_PRIVATE_LINK = r"(vpce-[\w-]+\.)?"

# Hosts that serve models and little else. A name is OpenTelemetry's where it has one, or else genai-prices'.
_MODEL_HOSTS = {
    "openai": r"([\w-]+\.)?api\.openai\.com",
    "anthropic": rf"api\.anthropic\.com|claude\.googleapis\.com|{_PRIVATE_LINK}aws-external-anthropic{_AWS}",
    "aws.bedrock": rf"{_PRIVATE_LINK}bedrock-(runtime|agent-runtime|mantle)(-fips)?{_AWS}",
    "aws.sagemaker": rf"{_PRIVATE_LINK}runtime(-fips)?\.sagemaker{_AWS}",
    "azure.ai.openai": r"[\w-]+\.(privatelink\.)?(openai|cognitiveservices)\.azure\.(com|us|cn)",
    "azure.ai.inference": r"[\w.-]+\.(services|models|inference)\.ai\.azure\.(com|us)",
    "cohere": r"api\.cohere\.(com|ai)",
    "deepseek": r"api\.deepseek\.com",
    "gcp.gemini": r"generativelanguage(\.mtls)?\.googleapis\.com",
    "gcp.vertex_ai": (
        r"([a-z0-9-]+-)?aiplatform(\.[\w-]+\.rep)?(\.mtls)?\.googleapis\.com|[\w.-]+\.prediction\.vertexai\.goog"
    ),
    "groq": r"api\.groq\.com",
    "ibm.watsonx.ai": r"(private\.)?[\w-]+\.(ml\.cloud|aws\.wxai)\.ibm\.com",
    "mistral_ai": r"(api(\.\w+)?|codestral)\.mistral\.ai",
    "perplexity": r"api\.perplexity\.ai",
    "x_ai": r"([\w-]+\.)?api\.x\.ai",
    "ai21": r"api\.ai21\.com",
    "aleph_alpha": r"api\.aleph-alpha\.com",
    "alibaba": r"dashscope(-\w+)?\.aliyuncs\.com",
    "arcee": r"api\.arcee\.ai",
    "avian": r"api\.avian\.io",
    "baseten": r"inference\.baseten\.co|[\w-]+\.api\.baseten\.co",
    "cerebras": r"api\.cerebras\.ai",
    "cloudflare": r"gateway\.ai\.cloudflare\.com",
    "crusoe": r"api\.inference\.crusoecloud\.com",
    "cursor": r"api\.cursor\.com",
    "deepgram": r"api\.deepgram\.com",
    "deepinfra": r"api\.deepinfra\.com",
    "doubleword": r"api\.doubleword\.ai",
    "elevenlabs": r"api\.(us\.|\w+\.residency\.)?elevenlabs\.io",
    "fal": r"(queue\.)?fal\.run",
    "fireworks": r"api\.fireworks\.ai",
    "github": r"models\.github\.ai",
    "github-copilot": r"api(\.\w+)?\.githubcopilot\.com",
    "heroku": r"\w+\.inference\.heroku\.com",
    "huggingface": r"(router|api-inference)\.huggingface\.co|[\w.-]+\.\w+\.endpoints\.huggingface\.cloud",
    "hyperbolic": r"api\.hyperbolic\.xyz",
    "jina": r"api\.jina\.ai",
    "meta": r"api\.(meta\.ai|llama\.com)",
    "minimax": r"api\.minimaxi?\.(com|io)",
    "moonshotai": r"api\.moonshot\.(ai|cn)",
    "nebius": r"api\.(studio|tokenfactory)\.nebius\.(ai|com)",
    "novita": r"api\.novita\.ai",
    "nscale": r"inference\.api\.nscale\.com",
    "nvidia": r"(integrate|ai)\.api\.nvidia\.com",
    "oci": r"inference\.generativeai\.[\w-]+\.oci\.oraclecloud\.com",
    "openrouter": r"(\w+\.)?openrouter\.ai",
    "ovhcloud": r"[\w-]+\.endpoints\.kepler\.ai\.cloud\.ovh\.net",
    "portkey": r"api\.portkey\.ai",
    "pydantic": r"gateway(-\w+)?\.pydantic\.dev",
    "quicksilverpro": r"api\.quicksilverpro\.io",
    "replicate": r"(api|stream)\.replicate\.com|[\w.-]+\.replicate\.net",
    "sambanova": r"api\.sambanova\.ai",
    "stability": r"api\.stability\.ai",
    "together": r"api\.together\.(xyz|ai)",
    "typesafe": r"api\.typesafe\.ai",
    "vercel": r"ai-gateway\.vercel\.sh",
    "voyageai": r"api\.voyageai\.com|ai\.mongodb\.com",
    "writer": r"api\.writer\.com",
    "zai": r"api\.z\.ai",
    "zhipuai": r"open\.bigmodel\.cn",
}
# Hosts that serve much else, each with the start of the paths that are for its models.
_SHARED_HOSTS = (
    ("aws.bedrock", rf"{_PRIVATE_LINK}bedrock-agentcore(-fips)?{_AWS}", r"/(memories|harnesses)/"),
    ("aws.bedrock", rf"{_PRIVATE_LINK}bedrock(-fips)?{_AWS}", r"/model-invocation-job$"),
    ("cloudflare", r"api\.cloudflare\.com", r"/client/v4/accounts/[^/]+/ai/"),
    (
        "databricks",
        r"[\w.-]+\.((cloud|gcp)\.databricks\.com|azuredatabricks\.net)",
        r"/(serving-endpoints|ai-gateway)/",
    ),
    ("ollama", r"ollama\.com", r"/(api/(?!web_)|v1/)"),
    ("openai", r"chatgpt\.com", r"/backend-api/codex/"),
    ("snowflake", r"[\w.-]+\.snowflakecomputing\.com", r"/api/v2/cortex/"),
)
PROVIDER_NAMES = frozenset(_MODEL_HOSTS).union(name for name, _, _ in _SHARED_HOSTS)
_EVERY_PATH = re.compile("")
# One server has its other APIs beside this end of a base URL, as Ollama has `/api` beside `/v1`.
_API_VERSION = re.compile(r"/(api|v\d\w*)/$")


def route_name_at(routes: Mapping[str, ModelRoute], server: Server | None, path: str) -> str | None:
    """An API gateway puts many servers at one address, so the path counts too. It is empty if not known."""
    prefixes = {name: _prefix_of(route) for name, route in routes.items() if route.server == server}
    if under := [name for name, prefix in prefixes.items() if f"{path}/".startswith(prefix)]:
        return max(under, key=lambda name: len(prefixes[name]))
    if len(prefixes) != 1:
        return None
    [(name, prefix)] = prefixes.items()
    return name if not path or path.startswith(_API_VERSION.sub("/", prefix)) else None


def is_under_route(route: ModelRoute, server: Server | None, path: str) -> bool:
    return route.server == server and f"{path}/".startswith(_prefix_of(route))


def _prefix_of(route: ModelRoute) -> str:
    return urlsplit(route.base_url).path.rstrip("/") + "/"


def provider_of_host(address: str) -> str:
    return _look_up(address)[0]


def model_paths_at(address: str) -> re.Pattern[str] | None:
    """Matches the start of the paths at which this host serves models. None for an unknown host."""
    return _look_up(address)[1]


def is_model_host(address: str) -> bool:
    """Whether the address alone shows that a connection is for a model."""
    return model_paths_at(address) is _EVERY_PATH


@lru_cache(maxsize=1024)
def _look_up(address: str) -> tuple[str, re.Pattern[str] | None]:
    host = address.rstrip(".").lower()
    if not _any_host().fullmatch(host):
        return "unknown", None
    for name, pattern, paths in _SHARED_HOSTS:
        if re.fullmatch(pattern, host):
            return name, re.compile(paths)
    return next(name for name, pattern in _MODEL_HOSTS.items() if re.fullmatch(pattern, host)), _EVERY_PATH


@cache
def _any_host() -> re.Pattern[str]:
    """One search for the hosts of ordinary traffic, in place of one for each provider."""
    return re.compile("|".join([*_MODEL_HOSTS.values(), *(pattern for _, pattern, _ in _SHARED_HOSTS)]))
