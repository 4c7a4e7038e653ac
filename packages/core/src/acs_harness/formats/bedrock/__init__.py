"""Amazon Bedrock: Converse, InvokeModel and their streams."""

from __future__ import annotations

import base64
import re
from urllib.parse import unquote

from acs_harness.errors import Unreadable
from acs_harness.formats.anthropic import AnthropicRequest
from acs_harness.formats.bedrock.converse import ConverseRequest
from acs_harness.formats.bedrock.converse_answer import ConverseAnswer
from acs_harness.formats.bedrock.request import MODEL_PATH, BedrockRequest, CountTokensRequest
from acs_harness.formats.bedrock.text_models import FAMILIES, EmbeddingRequest, TextRequest
from acs_harness.formats.blocks import Body, required
from acs_harness.formats.codec import WireRequest
from acs_harness.formats.cohere import V1Request
from acs_harness.formats.json_body import JsonObject, JsonRequest, as_object, object_at, parse_object
from acs_harness.formats.opaque import Opaque
from acs_harness.formats.openai.chat import ChatRequest

__all__ = ["PATH_HINT", "ConverseAnswer", "ConverseRequest", "match"]

PATH_HINT = re.compile(r"/model/.+/(?:converse|invoke|count-tokens)[a-z-]*/*$")


def match(path: str, query: str, body: Body) -> WireRequest | Opaque | None:
    found = MODEL_PATH.search(path)
    if found is None:
        return None
    model, verb = unquote(found["name"]), found["verb"]
    if verb == "invoke-with-bidirectional-stream":
        raise Unreadable("a realtime session cannot be judged call by call")
    if verb.startswith("converse"):
        return BedrockRequest(ConverseRequest(required(body)), path, found)
    if verb == "count-tokens":
        return _match_count(path, found, required(body))
    # A custom model may take a body that is not JSON.
    codec = _family_codec(model, body() or {})
    return BedrockRequest(codec, path, found) if codec else Opaque(_operation(model), model)


def _family_codec(model: str, body: JsonObject) -> JsonRequest | None:
    """The body's shape comes first, since the ARN of a profile or a provisioned model tells no family."""
    messages = body.get("messages")
    if isinstance(messages, list):
        if "anthropic_version" in body or "anthropic." in model:
            return AnthropicRequest(body)
        if "schemaVersion" in body or "inferenceConfig" in body or _has_untyped_blocks(messages):
            return ConverseRequest(body)
        return ChatRequest(body)
    if isinstance(body.get("message"), str) and "cohere." in model:
        return V1Request(body)
    embeds = "embed" in model or body.keys() & {"normalize", "dimensions", "embeddingTypes"}
    if embeds and body.keys() & {"inputText", "inputImage", "texts", "images", "inputs"}:
        return EmbeddingRequest(body)
    for name, family in FAMILIES.items():
        if name in model and isinstance(body.get(family.prompt), str):
            return TextRequest(body, family)
    return None


def _has_untyped_blocks(messages: list[object]) -> bool:
    contents = (as_object(message).get("content") for message in messages)
    return any(
        "type" not in as_object(block) for blocks in contents if isinstance(blocks, list) for block in blocks
    )


def _operation(model: str) -> str:
    return "embeddings" if "embed" in model else "rerank" if "rerank" in model else "generate_content"


def _match_count(path: str, found: re.Match[str], body: JsonObject) -> WireRequest | Opaque:
    model, counted = unquote(found["name"]), object_at(body, "input")
    codec: JsonRequest | None = None
    wrapper = object_at(counted, "invokeModel")
    if counted.keys() == {"converse"}:
        codec = ConverseRequest(object_at(counted, "converse"))
    elif counted.keys() == {"invokeModel"}:
        try:
            inner = base64.b64decode(wrapper.get("body") or "")
        except (TypeError, ValueError):
            raise Unreadable("the body to count is not in base64") from None
        codec = _family_codec(model, parse_object(inner, "the body to count"))
    if codec is None:
        return Opaque("count_tokens", model)
    return CountTokensRequest(codec, path, found, body, wrapper)
