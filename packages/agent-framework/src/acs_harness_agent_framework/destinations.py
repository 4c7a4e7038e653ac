"""Which clients are left to the wire gate."""

from __future__ import annotations

from functools import lru_cache

from acs_harness.adapter import MethodCall, is_from

# Each provider package's attribute for its SDK client, and that SDK. If one changes, that provider's calls
# go through the seam gate.
_SDKS = {
    "agent_framework_openai": ("client", "openai"),
    "agent_framework_foundry": ("client", "openai"),
    "agent_framework_anthropic": ("anthropic_client", "anthropic"),
    "agent_framework_gemini": ("_genai_client", "google.genai"),
    "agent_framework_ollama": ("client", "ollama"),
    "agent_framework_bedrock": ("_bedrock_client", "botocore"),
    "agent_framework_mistral": ("client", "mistralai"),
}
_STOCK = ("agent_framework", *_SDKS)


def reaches_wire(method: MethodCall) -> bool:
    """A replaced method, or a stand-in for the SDK, may answer with no request at all."""
    kind: type = type(method.instance)
    attribute, sdk = _sdk_of(kind) or ("", None)
    client = getattr(method.instance, attribute, None)
    return sdk is not None and is_from(method.definition, *_STOCK) and is_from(type(client), sdk)


@lru_cache(maxsize=256)
def _sdk_of(kind: type) -> tuple[str, str] | None:
    """None unless this is a stock class, or a subclass that overrides none of its methods."""
    own: list[str] = []
    for parent in kind.__mro__:
        if known := _SDKS.get(parent.__module__.partition(".")[0]):
            return None if any(callable(getattr(parent, name, None)) for name in own) else known
        if not parent.__module__.startswith("agent_framework"):
            own += (name for name in vars(parent) if not name.startswith("__"))
    return None
