"""Google's Gemini API and Vertex AI.

The codec also works on parsed dicts, in camelCase or snake_case. It edits them in place:

    request = GeminiRequest({"model": name, "contents": contents, "generation_config": config})
    answer = GeminiAnswer(response)  # or a list of a stream's chunks

After the verdict, `request.body` and `answer.body` are what to send and to deliver.
"""

from __future__ import annotations

import re
from urllib.parse import unquote

from acs_harness.errors import Unreadable
from acs_harness.formats.blocks import Body, required
from acs_harness.formats.codec import WireRequest
from acs_harness.formats.gemini.answer import GeminiAnswer
from acs_harness.formats.gemini.interactions import InteractionRequest
from acs_harness.formats.gemini.request import (
    MODEL_PATH,
    CacheRequest,
    CountTokensRequest,
    EmbeddingRequest,
    GeminiRequest,
)
from acs_harness.formats.json_body import JsonObject, as_text
from acs_harness.formats.opaque import OpaqueRequest

__all__ = ["PATH_HINT", "GeminiAnswer", "GeminiRequest", "match"]

_CODECS: dict[str, type[GeminiRequest | EmbeddingRequest]] = {
    "generateContent": GeminiRequest,
    "streamGenerateContent": GeminiRequest,
    "countTokens": CountTokensRequest,
    "computeTokens": CountTokensRequest,
    "embedContent": EmbeddingRequest,
    "batchEmbedContents": EmbeddingRequest,
}
_BATCHES = ("batchGenerateContent", "asyncBatchEmbedContent", "batchPredictionJobs")
# These take whatever format the model behind them has.
_OTHER_VERBS = (
    *("predict", "predictLongRunning", "rawPredict", "streamRawPredict", "serverStreamingPredict"),
    *("generateText", "generateMessage", "generateAnswer", "embedText", "batchEmbedText"),
)
_COLLECTIONS = ("cachedContents", "interactions", "decisions", "batchPredictionJobs")
PATH_HINT = re.compile(
    rf"(?::|%3[Aa])({'|'.join((*_CODECS, *_BATCHES, *_OTHER_VERBS))})/*$|/({'|'.join(_COLLECTIONS)})/*$"
)


def match(path: str, query: str, body: Body) -> WireRequest | None:
    found = PATH_HINT.search(path)
    if found is None:
        return None
    verb = found[1] or found[2]
    if verb in _BATCHES:
        raise Unreadable("a batch job cannot be judged call by call: send its requests one at a time")
    if found[2]:
        return _match_collection(verb, path, query, body())
    target = MODEL_PATH.search(path)
    if target is None:
        # Gateways such as Code Assist wrap the request, and name the model beside it.
        return OpaqueRequest(_operation(verb), as_text(required(body).get("model")), path)
    if verb in _CODECS:
        return _CODECS[verb](required(body), path, query)
    if "/publishers/anthropic/" in path and verb in ("rawPredict", "streamRawPredict"):
        return None
    name = unquote(target["name"])
    if verb == "predict" and _embeds_text(name, required(body)):
        return EmbeddingRequest(required(body), path, query)
    return OpaqueRequest("embeddings" if "embedding" in name else _operation(verb), name, path)


def _match_collection(collection: str, path: str, query: str, body: JsonObject | None) -> WireRequest | None:
    if collection == "cachedContents":
        return CacheRequest(required(lambda: body), path, query)
    # Other services have paths with these names too.
    if body is None or "jsonrpc" in body or not as_text(body.get("model") or body.get("agent")):
        return None
    if collection == "decisions":
        return (
            OpaqueRequest("generate_content", as_text(body.get("model")), path) if "input" in body else None
        )
    if body.keys() & {"input", "previous_interaction_id", "continuation_token"}:
        return InteractionRequest(body, path, query)
    return None


def _operation(verb: str) -> str:
    return _CODECS[verb].operation if verb in _CODECS else "generate_content"


def _embeds_text(model: str, body: JsonObject) -> bool:
    instances = body.get("instances")
    return (
        ("embedding" in model or "e5-" in model)
        and isinstance(instances, list)
        and all(isinstance(item, dict) and isinstance(item.get("content"), str) for item in instances)
    )
