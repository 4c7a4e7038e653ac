"""Model endpoints that have no codec of their own, known by path and shape wherever they are hosted."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import unquote

from acs_harness.errors import Unreadable
from acs_harness.formats.blocks import Body
from acs_harness.formats.codec import WireRequest
from acs_harness.formats.generic.request import GenericRequest
from acs_harness.formats.json_body import JsonObject, as_object, as_text
from acs_harness.formats.media_calls import MediaRequest
from acs_harness.formats.model import WORDLESS_OPERATIONS, NothingGenerated
from acs_harness.formats.opaque import Opaque

_JOB = "job"
_JOB_REFUSAL = "a batch or asynchronous job cannot be judged call by call: send its requests one by one"


class _Endpoint(NamedTuple):
    # A pattern for the end of the path, after a slash.
    ending: str
    operation: str
    # None where the path alone is proof, whatever the body is.
    fits: Callable[[JsonObject], bool] | None
    limit_at: tuple[str, ...] = ()


def _has(*groups: str) -> Callable[[JsonObject], bool]:
    """The body has one member of each group. Spaces part the members."""
    return lambda body: all(body.keys() & group.split() for group in groups)


def _has_text_inputs(body: JsonObject) -> bool:
    """Services for other kinds of model have `inputs` too, but theirs are numbers or named values."""
    inputs = body.get("inputs")
    while isinstance(inputs, list) and inputs:
        inputs = inputs[0]
    return isinstance(inputs, str)


def _has_input_object(body: JsonObject) -> bool:
    members = {"input", "version", "stream", "id", "output_file_prefix"}
    known = all(key in members or key.startswith("webhook") for key in body)
    return known and isinstance(body.get("input"), dict)


_MAX_TOKENS = ("max_tokens",)
_NEW_TOKENS = ("parameters", "max_new_tokens")
_CONVERSATION_TOKENS = ("completion_args", "max_tokens")
_WATSONX = r"ml/v1(?:-beta)?/(?:deployments/[^/]+/)?"

# The first row that fits counts.
_ENDPOINTS = (
    # Bedrock, AgentCore and SageMaker
    _Endpoint("model-invocation-job|async-invoke", _JOB, _has("modelId")),
    _Endpoint("retrieveAndGenerate(?:Stream)?", "invoke_agent", _has("input")),
    _Endpoint("agenticRetrieveStream|harnesses/invoke", "invoke_agent", _has("messages")),
    _Endpoint(
        "agents/[^/]+/agentAliases/[^/]+/sessions/[^/]+/text", "invoke_agent", _has("inputText sessionState")
    ),
    _Endpoint("agents/[^/]+", "invoke_agent", _has("foundationModel")),
    _Endpoint("flows/[^/]+/aliases/[^/]+(?:/executions)?", "invoke_agent", _has("inputs")),
    _Endpoint("runtimes/[^/]+/invocations", "invoke_agent", None),
    _Endpoint("evaluations/evaluate/[^/]+", "invoke_agent", _has("evaluationInput")),
    _Endpoint("optimize-prompt", "generate_content", _has("targetModelId")),
    _Endpoint("generateQuery", "generate_content", _has("queryGenerationInput")),
    _Endpoint("rerank", "rerank", _has("rerankingConfiguration")),
    _Endpoint("knowledgebases/[^/]+/retrieve", "retrieval", _has("retrievalQuery")),
    _Endpoint("memories/[^/]+/retrieve", "retrieval", _has("searchCriteria")),
    _Endpoint("guardrail/[^/]+/version/[^/]+/apply", "guardrail", _has("content")),
    _Endpoint("guardrail-checks/invoke", "guardrail", _has("messages")),
    _Endpoint(
        "endpoints/[^/]+/invocations(?:-response-stream)?", "generate_content", _has("inputs messages prompt")
    ),
    # Mistral
    _Endpoint("agents/completions", "chat", _has("agent_id", "messages"), _MAX_TOKENS),
    _Endpoint("conversations", "chat", _has("model", "inputs"), _CONVERSATION_TOKENS),
    _Endpoint("conversations", "chat", _has("agent_id", "inputs")),
    _Endpoint(
        "conversations/conv_[^/]+(?:/restart)?",
        "chat",
        _has("inputs from_entry_id tool_confirmations"),
        _CONVERSATION_TOKENS,
    ),
    _Endpoint("(?:chat/)?classifications", "classification", _has("model", "input")),
    _Endpoint("ocr|parse", "ocr", _has("model", "document")),
    # watsonx
    _Endpoint(_WATSONX + "text/chat(?:_stream)?", "chat", _has("messages"), _MAX_TOKENS),
    _Endpoint(
        _WATSONX + "(?:text/generation|generation/text)(?:_stream)?", "text_completion", None, _NEW_TOKENS
    ),
    _Endpoint(_WATSONX + "text/embeddings", "embeddings", None),
    _Endpoint(_WATSONX + "text/rerank", "rerank", None),
    _Endpoint(_WATSONX + "text/tokenization", "count_tokens", None),
    _Endpoint(_WATSONX + "text/detection", "guardrail", None),
    _Endpoint(_WATSONX + "time_series/forecast", "generate_content", None),
    _Endpoint("ml/v4/deployments/[^/]+/ai_service(?:_stream)?", "invoke_agent", None),
    # Hugging Face's inference, TGI and TEI
    _Endpoint("pipeline/(?:feature-extraction|sentence-similarity)(?:/.+)?", "embeddings", _has("inputs")),
    _Endpoint("hf-inference/models/.+", "generate_content", None),
    _Endpoint("generate(?:_stream)?", "text_completion", _has_text_inputs, _NEW_TOKENS),
    _Endpoint("embed(?:_all|_sparse)?", "embeddings", _has_text_inputs),
    _Endpoint("similarity", "embeddings", lambda body: "source_sentence" in str(body.get("inputs"))),
    _Endpoint("predict", "classification", _has_text_inputs),
    _Endpoint("tokenize", "count_tokens", _has_text_inputs),
    _Endpoint("rerank", "rerank", _has("query", "texts")),
    # Voyage
    _Endpoint("multimodalembeddings|contextualizedembeddings", "embeddings", _has("inputs")),
    # Cohere, whose first API has a default model, and the servers that share its paths
    _Endpoint("embed-jobs|batches", _JOB, _has("model", "dataset_id input_dataset_id")),
    _Endpoint("embed", "embeddings", _has("texts")),
    _Endpoint("embed", "embeddings", _has("model input_type", "inputs input images")),
    _Endpoint("v1/generate", "text_completion", _has("prompt", "model stream"), _MAX_TOKENS),
    _Endpoint("generate", "text_completion", _has("prompt text", "model max_tokens sampling_params")),
    _Endpoint("v1/summarize", "text_completion", _has("text")),
    _Endpoint("classify", "classification", _has("inputs", "model examples preset")),
    _Endpoint("tokenize", "count_tokens", _has("model", "prompt text messages")),
    _Endpoint("chat", "chat", _has("model", "message")),
    _Endpoint("decisions", "chat", _has("model", "input")),
    # Portkey's gateway, which holds the prompt and fills in its variables
    _Endpoint("prompts/[^/]+/completions", "chat", _has("variables"), _MAX_TOKENS),
    # Writer
    _Endpoint("v1/chat", "chat", _has("model", "messages"), _MAX_TOKENS),
    # Replicate, and Cog, which serves its models elsewhere
    _Endpoint("predictions", "generate_content", _has_input_object),
)
_PATTERNS = [re.compile(f"/({endpoint.ending})$") for endpoint in _ENDPOINTS]
PATH_HINT = re.compile(f"/(?:{'|'.join(dict.fromkeys(endpoint.ending for endpoint in _ENDPOINTS))})$")

_MODEL_IN_PATH = re.compile(
    r"/endpoints/([^/]+)/(?:async-)?invocations|/serving-endpoints/([^/]+)/|/ai/run/(.+)"
    r"|/(?:models|deployments)/(.+?)(?:/pipeline/.*|/predictions|/text/\w+|:\w+|$)"
)
_MODEL_MEMBERS = ("model", "model_id", "modelId")
# In Bedrock's configurations, at any depth.
_NESTED_MODEL_MEMBERS = ("foundationModel", "modelArn")
_HUB_MEMBERS = {"inputs", "parameters", "options", "stream", "normalize", "truncate", "truncation_direction"}
_PREDICTION = re.compile(r"/v1/predictions/[a-z0-9]{26}(/cancel)?$")
_PREDICTION_STREAM = re.compile(r"/v1/(?:streams|files)/[a-z0-9-]{50,}$")


def match(path: str, query: str, body: Body) -> WireRequest | Opaque | None:
    for pattern, endpoint in zip(_PATTERNS, _ENDPOINTS, strict=True):
        if not (found := pattern.search(path)):
            continue
        parsed = body() or {}
        if is_tool_protocol(parsed) or (endpoint.fits and not endpoint.fits(parsed)):
            continue
        if endpoint.operation == _JOB:
            raise Unreadable(_JOB_REFUSAL)
        if endpoint.operation in WORDLESS_OPERATIONS and as_text(parsed.get("model")):
            # The body names its model, so another server with the same API could take the call.
            return MediaRequest(endpoint.operation, f"/{found[1]}", parsed, path, query)
        return Opaque(endpoint.operation, None, endpoint.limit_at)
    return None


def match_hub_server(path: str, body: JsonObject) -> Opaque | None:
    """Hugging Face's servers run their one model at the root, and the Hub runs each under its name."""
    if body.keys() <= _HUB_MEMBERS and _has_text_inputs(body) and (not path or "/models/" in path):
        return Opaque("generate_content")
    return None


def match_stored(method: str, path: str, header: Callable[[str], str]) -> WireRequest | None:
    """Replicate answers a prediction later, to a poll or a stream. Only the form of the id tells."""
    found = _PREDICTION.search(path)
    is_poll = found and method == ("POST" if found[1] else "GET")
    if is_poll or (_PREDICTION_STREAM.search(path) and "event-stream" in header("accept")):
        return _StoredPrediction(Opaque("generate_content"), path, "", b"")
    return None


class _StoredPrediction(NothingGenerated, GenericRequest):
    stored_answer = True


def is_tool_protocol(body: JsonObject) -> bool:
    """JSON-RPC, as MCP sends it. A2A is JSON-RPC too, but its `message` is an agent's prompt."""
    return "jsonrpc" in body and "message" not in as_object(body.get("params"))


def model_of(path: str, body: JsonObject) -> str | None:
    """A server that has its model in the path runs that one, whatever the body says."""
    if found := _MODEL_IN_PATH.search(path):
        return unquote(next(filter(None, found.groups())))
    names = [*_MODEL_MEMBERS, *(["version"] if path.endswith("/predictions") else [])]
    level: list[Any] = [body]
    while level := [node for node in level if isinstance(node, dict)]:
        for node in level:
            for name in (*names, *_NESTED_MODEL_MEMBERS):
                if model := as_text(node.get(name)):
                    return model
        names, level = ["modelId"], [child for node in level for child in node.values()]
    return None
