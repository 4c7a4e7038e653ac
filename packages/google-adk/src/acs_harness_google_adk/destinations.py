"""Which models are left to the wire gate, where the others send, and the settings that they add."""

from __future__ import annotations

from typing import Any, NamedTuple

from google import genai
from google.adk.models.llm_request import LlmRequest

from acs_harness.adapter import Destination, is_from, litellm_destination, member_at, server_of
from acs_harness_google_adk.patches import PATCHES, defined_by

_INLINE_MEDIA = ("image/", "audio/", "video/", "text/")
# The SDK that each of these stock classes sends with.
_SDKS = {"OpenAILlm": "openai", "OpenAIResponsesLlm": "openai", "AnthropicLlm": "anthropic"}

PATCHES.read(
    "google.adk.models.lite_llm:LiteLlm._additional_args",
    why="Its server, limit and `extra_body`",
    when="optional",
)
PATCHES.read("google.genai:Client", why="Its `_api_client._http_options` has the server and `extra_body`")


class Backend(NamedTuple):
    destination: Destination
    # The model's own `max_tokens`, `temperature` and `extra_body`, which count where the request has none.
    defaults: dict[str, Any]
    is_gemini: bool = False


def backend_of(llm: Any, definition: Any, request: LlmRequest) -> Backend:
    """`definition` is the method that will send the request."""
    model, sender = request.model or llm.model, defined_by(definition)
    defaults = {"max_tokens": getattr(llm, "max_tokens", None)}
    family = {kind.__name__ for kind in type(llm).__mro__ if is_from(kind, "google.adk")}
    if "LiteLlm" in family:
        arguments = llm._additional_args
        found = litellm_destination(model, arguments)
        is_stock = sender in ("LiteLlm", "Gemma3Ollama")
        on_wire = is_stock and is_from(llm.llm_client, "google.adk") and not _uploads(found, request)
        found = found._replace(
            reaches_wire=found.reaches_wire and on_wire, model_prefix=found.model_prefix if is_stock else None
        )
        limit = arguments.get("max_completion_tokens") or arguments.get("max_tokens")
        return Backend(found, {**arguments, "max_tokens": limit})
    if "Gemini" in family and (options := _client_options(llm)) is not None:
        server = server_of(member_at(request, "config.http_options.base_url") or options.base_url)
        is_stock = sender in ("Gemini", "Gemma")
        found = Destination(model, True, server, model_prefix="") if is_stock else Destination(model)
        return Backend(found, {**defaults, "extra_body": options.extra_body}, is_gemini=True)
    if sender not in _SDKS:
        return Backend(Destination(model), defaults)
    client = getattr(llm, "client", None)
    found = Destination(
        model,
        is_from(type(llm), "google.adk") and (client is None or is_from(type(client), _SDKS[sender])),
        server_of(getattr(client, "base_url", None) or getattr(llm, "base_url", None)),
        model_prefix="",
    )
    # The OpenAI classes ignore the request's model name.
    return Backend(
        found if sender == "AnthropicLlm" else found._replace(model=llm.model, model_prefix=None), defaults
    )


def _client_options(llm: Any) -> Any:
    try:
        client = llm.api_client
    except Exception:
        # With no credentials, say. A class that needs the client raises this again, after the verdict.
        return None
    return client._api_client._http_options if type(client) is genai.Client else None


def _uploads(found: Destination, request: LlmRequest) -> bool:
    """LiteLlm uploads a document before it calls the model, so the verdict must come first, at the seam."""
    return found.model_prefix in ("openai/", "azure/", "litellm_proxy/") and any(
        part.inline_data is not None and not (part.inline_data.mime_type or "").startswith(_INLINE_MEDIA)
        for content in request.contents
        for part in content.parts or ()
    )
