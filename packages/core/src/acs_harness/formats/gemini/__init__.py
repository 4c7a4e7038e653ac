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
from acs_harness.formats.gemini.decisions import DecisionRequest
from acs_harness.formats.gemini.interactions import InteractionRequest, StoredInteractionRequest
from acs_harness.formats.gemini.request import (
    MODEL_PATH,
    CacheRequest,
    CountTokensRequest,
    EmbeddingRequest,
    GeminiRequest,
)
from acs_harness.formats.json_body import JsonObject, as_object, as_text
from acs_harness.formats.opaque import Opaque
from acs_harness.formats.openai.paths import REALTIME_REFUSAL

__all__ = ["PATH_HINT", "GeminiAnswer", "GeminiRequest", "match", "match_stored"]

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
_COLLECTIONS = ("cachedContents", "interactions", "decisions", "batchPredictionJobs", "triggers")
PATH_HINT = re.compile(
    rf"(?::|%3[Aa])({'|'.join((*_CODECS, *_BATCHES, *_OTHER_VERBS))})/*$|/({'|'.join(_COLLECTIONS)})/*$"
    r"|/triggers/[^/]+/executions$"
)
_STORED = re.compile(r"/interactions/([^/]+)(/cancel)?$")
_ONLY_GOOGLES = re.compile(r"/(?:v1(?:alpha|beta)\d*|locations/[^/]+)/interactions/|/interactions/v1_")
_TRIGGER_RUN = re.compile(r"(?:^/v1|/v1alpha|/v1beta)/triggers/[^/]+/executions$")


def match(path: str, query: str, body: Body) -> WireRequest | Opaque | None:
    found = PATH_HINT.search(path)
    if found is None:
        return None
    verb = found[1] or found[2]
    if verb is None:
        return Opaque("invoke_agent") if _TRIGGER_RUN.search(path) else None
    if verb in _BATCHES:
        raise Unreadable("a batch job cannot be judged call by call: send its requests one at a time")
    if found[2]:
        return _match_collection(verb, path, query, body())
    target = MODEL_PATH.search(path)
    if target is None:
        # Gateways such as Code Assist wrap the request, and name the model beside it.
        return Opaque(_operation(verb), as_text(required(body).get("model")))
    if verb in _CODECS:
        return _CODECS[verb](required(body), path, query)
    if "/publishers/anthropic/" in path and verb in ("rawPredict", "streamRawPredict"):
        return None
    name = unquote(target["name"])
    if verb == "predict" and _embeds_text(name, required(body)):
        return EmbeddingRequest(required(body), path, query)
    return Opaque("embeddings" if "embedding" in name else _operation(verb), name)


def match_stored(method: str, path: str, query: str, *, google_client: bool) -> WireRequest | None:
    """There is no body to tell by, and `/v1/interactions/7` alone may be a CRM's."""
    found = _STORED.search(path)
    if found is None or method != ("POST" if found[2] else "GET"):
        return None
    if not (google_client or _ONLY_GOOGLES.search(path)):
        return None
    if found[1] == "live":
        raise Unreadable(REALTIME_REFUSAL)
    return StoredInteractionRequest(path, query)


def _match_collection(
    collection: str, path: str, query: str, body: JsonObject | None
) -> WireRequest | Opaque | None:
    if collection == "cachedContents":
        return CacheRequest(required(lambda: body), path, query)
    # Other services have paths with these names too.
    if collection == "triggers":
        agent = as_text(as_object(as_object(body).get("interaction")).get("agent"))
        return Opaque("invoke_agent", agent) if agent else None
    if body is None or "jsonrpc" in body or not as_text(body.get("model") or body.get("agent")):
        return None
    if collection == "decisions":
        # OpenAI has this path too, and gives its questions as a list.
        is_geminis = "input" in body and isinstance(body.get("questions"), dict)
        return DecisionRequest(body, path, query) if is_geminis else None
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
