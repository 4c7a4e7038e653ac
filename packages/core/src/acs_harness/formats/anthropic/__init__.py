"""Anthropic's Messages API, also on Vertex AI. Its Bedrock form is in `formats.bedrock`.

`AnthropicRequest(body)` and `AnthropicAnswer(message)` also work on parsed dicts, which they edit in place.
After the verdict, their `body` is what to send and to deliver.
"""

from __future__ import annotations

import re

from acs_harness.errors import Unreadable
from acs_harness.formats.anthropic.answer import AnthropicAnswer
from acs_harness.formats.anthropic.request import VERTEX_PATH, AnthropicRequest, CountTokensRequest
from acs_harness.formats.blocks import Body, required
from acs_harness.formats.codec import WireRequest
from acs_harness.formats.json_body import JsonObject, as_object, as_text
from acs_harness.formats.opaque import Opaque

__all__ = ["PATH_HINT", "AnthropicAnswer", "AnthropicRequest", "match"]

PATH_HINT = re.compile(
    r"/(messages|messages/count_tokens|messages/batches|complete|sessions|sessions/[^/]+/events)/*$|/publishers/anthropic/"
    r"|/v1/(?:deployments(?:/depl_[^/]+/run)?|dreams)$"
)
_AGENT_INPUT = (
    "user.message",
    "user.custom_tool_result",
    "user.tool_result",
    "user.define_outcome",
    "system.message",
)


def match(path: str, query: str, body: Body) -> WireRequest | Opaque | None:
    if vertex := VERTEX_PATH.search(path):
        codec = CountTokensRequest if vertex["name"] == "count-tokens" else AnthropicRequest
        return codec(required(body), path, query)
    found = PATH_HINT.search(path)
    if found is None:
        return None
    if not found[1]:
        return _hosted_job(path, body) if found[0].startswith("/v1/") else None
    if found[1] == "messages/count_tokens":
        return CountTokensRequest(required(body), path, query)
    # Mail, chat and MCP servers have these paths too.
    parsed = body()
    if parsed is None or "jsonrpc" in parsed:
        return None
    if found[1] == "messages/batches":
        requests = parsed.get("requests")
        if isinstance(requests, list) and any("params" in as_object(request) for request in requests):
            raise Unreadable("a batch job cannot be judged call by call: send its requests one at a time")
        return None
    if found[1].startswith("sessions"):
        return Opaque("invoke_agent") if _speaks_to_an_agent(parsed) else None
    model = as_text(parsed.get("model"))
    if found[1] == "complete":
        return Opaque("text_completion", model) if model and "prompt" in parsed else None
    return (
        AnthropicRequest(parsed, path, query) if model and isinstance(parsed.get("messages"), list) else None
    )


def _hosted_job(path: str, body: Body) -> WireRequest | Opaque | None:
    """A deployment starts an agent, and a dream has a model rework what sessions remembered."""
    if path.endswith("/run"):
        return Opaque("invoke_agent")
    parsed = body() or {}
    model = as_text(parsed.get("model")) or as_text(as_object(parsed.get("model")).get("id"))
    is_job = model and "inputs" in parsed if path.endswith("/dreams") else _speaks_to_an_agent(parsed)
    return Opaque("invoke_agent", model) if is_job else None


def _speaks_to_an_agent(body: JsonObject) -> bool:
    """Managed Agents run on the provider's side, on the text that their sessions are sent."""
    events = body.get("events") or body.get("initial_events")
    return isinstance(events, list) and any(as_object(event).get("type") in _AGENT_INPUT for event in events)
