"""Cohere's two chat APIs. Its embeddings, reranking and classifiers are rows of `formats.endpoints`."""

from __future__ import annotations

import re

from acs_harness.formats.blocks import Body
from acs_harness.formats.codec import WireRequest
from acs_harness.formats.cohere.v1 import V1Request
from acs_harness.formats.cohere.v2 import V2Request

__all__ = ["PATH_HINT", "V1Request", "V2Request", "match"]

PATH_HINT = re.compile(r"/v[12]/chat$")
# The first API has a default model. One of these tells its requests from a chat application's.
_V1_SIGNS = {"model", "stream", "chat_history", "preamble", "tool_results", "documents", "connectors"}


def match(path: str, query: str, body: Body) -> WireRequest | None:
    parsed = body()
    if parsed is None or "jsonrpc" in parsed:
        return None
    if path.endswith("/v2/chat"):
        is_chat = "model" in parsed and isinstance(parsed.get("messages"), list)
        return V2Request(parsed, path, query) if is_chat else None
    is_chat = isinstance(parsed.get("message"), str) and not _V1_SIGNS.isdisjoint(parsed)
    return V1Request(parsed, path, query) if is_chat else None
