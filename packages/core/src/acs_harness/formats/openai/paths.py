"""Which requests are for OpenAI's endpoints, which many other servers offer under the same paths.

Apart from chat, a path alone proves nothing: forms have `/responses` and job queues have `/batches`.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from acs_harness.errors import Unreadable
from acs_harness.formats.codec import WireRequest
from acs_harness.formats.json_body import JsonObject, as_object, as_text
from acs_harness.formats.media_calls import FormRequest, MediaRequest, RemixRequest
from acs_harness.formats.multipart import form_fields
from acs_harness.formats.opaque import Opaque
from acs_harness.formats.openai.base import deployment_in
from acs_harness.formats.openai.chat import ChatRequest, CompletionRequest
from acs_harness.formats.openai.decisions import DecisionRequest
from acs_harness.formats.openai.embeddings import EmbeddingsRequest
from acs_harness.formats.openai.responses import (
    CompactRequest,
    ConversationUpload,
    ResponsesRequest,
    StoredAnswerRequest,
    TokenCountRequest,
)

PATH_HINT = re.compile(
    r"/(?:completions|embeddings|responses|conversations|images/|audio/|videos|moderations|rerank|batch|realtime/"
    r"|live/sessions|threads|agents/|evals/|decisions$|graders/run$)"
)

BATCH_REFUSAL = "a batch job cannot be judged call by call: send its requests one by one"
REALTIME_REFUSAL = "a realtime session cannot be judged call by call: use a request-and-answer API"

_RESPONSES = {
    "/responses": ResponsesRequest,
    "/responses/compact": CompactRequest,
    "/responses/input_tokens": TokenCountRequest,
}
_RESPONSES_INPUTS = ("input", "prompt", "instructions", "conversation", "previous_response_id")
# The end of the path, the operation, and members of which the request has at least one.
_MEDIA_CALLS = {
    "/images/generations": ("image_generation", ("prompt",)),
    "/images/edits": ("image_generation", ("prompt",)),
    "/images/variations": ("image_generation", ("image",)),
    "/videos": ("video_generation", ("prompt",)),
    "/videos/edits": ("video_generation", ("prompt",)),
    "/videos/extensions": ("video_generation", ("prompt",)),
    "/audio/speech": ("speech", ("input",)),
    "/audio/transcriptions": ("transcription", ("file", "url", "file_url", "file_id")),
    "/audio/translations": ("transcription", ("file", "url")),
    "/moderations": ("moderation", ("input",)),
    "/rerank": ("rerank", ("query",)),
}
_VERSIONED = r"(?:^/v1|/openai(?:/v1)?)"
_ENDPOINT = re.compile(_VERSIONED + r"(/[a-z_/]+)$")
_REALTIME = re.compile(
    _VERSIONED + r"/(?:realtime/(?:calls|(?:transcription_)?sessions|(?:translations/)?client_secrets)"
    r"|live/sessions|(?:realtime/calls|live/sessions)/[^/]+/(?:accept|fork))$"
)
_STORED_ANSWER = re.compile(r"/(?:responses/resp_[^/]+|chat/completions/chatcmpl-[^/]+)$")
_CANCELLED_ANSWER = re.compile(r"/responses/resp_[^/]+/cancel$")
_REMIX = re.compile(r"/videos/video_[^/]+/remix$")
_CONVERSATION = re.compile(r"/conversations(?:/conv_[^/]+/items)?$")
# The provider runs the model here, in a loop of its own.
_HOSTED_AGENT = re.compile(
    r"/threads/thread_[^/]+/(?:messages|runs(?:/[^/]+/submit_tool_outputs)?)$|/evals/eval_[^/]+/runs$|"
    + _VERSIONED
    + r"/(?:agents/(?:sessions(?:/[^/]+/events)?|automations(?:/[^/]+/invocations)?)"
    r"|fine_tuning/alpha/graders/run)$"
)


def match(path: str, query: str, read_object: Callable[[], JsonObject | None]) -> WireRequest | Opaque | None:
    if _CANCELLED_ANSWER.search(path):
        return StoredAnswerRequest(path, query)
    if _REALTIME.search(path):
        raise Unreadable(REALTIME_REFUSAL)
    body = read_object()
    if path.endswith("/chat/completions"):
        if body is None:
            raise Unreadable("the body of a chat request is not a JSON object")
        return ChatRequest(body, path, query)
    if body is None or "jsonrpc" in body:
        return None
    if _is_batch(path, body):
        raise Unreadable(BATCH_REFUSAL)
    return _text_call(path, query, body) or _other_call(path, query, body)


def match_form(
    path: str, query: str, content_type: str, read_body: Callable[[], bytes | None]
) -> WireRequest | None:
    for ending, (operation, members) in _MEDIA_CALLS.items():
        if not path.endswith(ending):
            continue
        raw = read_body()
        if raw is None:
            if is_standard_endpoint(path) and ending != "/videos":
                raise Unreadable("the body of a model request cannot be read")
            return None
        if not is_standard_endpoint(path) and b'name="model"' not in raw:
            return None
        fields = form_fields(content_type, raw)
        if any(field.name.removesuffix("[]") in members for field in fields):
            return FormRequest(operation, ending, fields, raw, path, query)
    return None


def match_get(path: str, query: str) -> WireRequest | None:
    if _STORED_ANSWER.search(path):
        return StoredAnswerRequest(path, query)
    if re.search(r"(?:^|&)(?:model|deployment|intent|call_id)=", query) and re.search(
        r"/realtime(?:/translations)?$", path
    ):
        raise Unreadable(REALTIME_REFUSAL)
    return None


def is_standard_endpoint(path: str) -> bool:
    """Whether this is the very path at which OpenAI, or a server that copies it, runs a default model."""
    if deployment_in(path):
        return True
    endpoint = _ENDPOINT.search(path)
    return bool(endpoint and endpoint[1] in {*_RESPONSES, *_MEDIA_CALLS, "/completions", "/embeddings"})


def _text_call(path: str, query: str, body: JsonObject) -> WireRequest | None:
    has_model = bool(as_text(body.get("model")) or deployment_in(path))
    # An endpoint of Azure AI inference serves one model, so its requests name none.
    may_run_a_model = has_model or is_standard_endpoint(path) or "api-version=" in query
    if path.endswith("/embeddings") and "input" in body and may_run_a_model:
        return EmbeddingsRequest(body, path, query)
    if path.endswith("/completions") and "prompt" in body and may_run_a_model:
        return CompletionRequest(body, path, query)
    if path.endswith("/decisions") and "input" in body and "questions" in body and has_model:
        return DecisionRequest(body, path, query)
    for ending, codec in _RESPONSES.items():
        if not path.endswith(ending):
            continue
        has_input = any(key in body for key in _RESPONSES_INPUTS)
        # Foundry's agents, like stored prompts, name the model on the server's side.
        is_stored = as_object(body.get("prompt")).get("id") or (
            has_input and as_object(body.get("agent") or body.get("agent_reference")).get("type")
        )
        if is_stored or (has_input and (has_model or ending != "/responses" or "/openai/" in path)):
            return codec(body, path, query)
    if _CONVERSATION.search(path) and _holds_items(body):
        return ConversationUpload(body, path, query)
    return None


def _other_call(path: str, query: str, body: JsonObject) -> WireRequest | Opaque | None:
    model = deployment_in(path) or as_text(body.get("model"))
    for ending, (operation, members) in _MEDIA_CALLS.items():
        if path.endswith(ending) and any(key in body for key in members):
            return (
                MediaRequest(operation, ending, body, path, query)
                if model or is_standard_endpoint(path)
                else None
            )
    if _REMIX.search(path) and "prompt" in body:
        return RemixRequest("video_generation", "", body, path, query)
    assistant = as_text(body.get("assistant_id")) or ""
    if _HOSTED_AGENT.search(path) or (path.endswith("/runs") and assistant.startswith("asst_")):
        return Opaque("invoke_agent", model)
    return None


def _holds_items(body: JsonObject) -> bool:
    items = body.get("items")
    if not isinstance(items, list) or not items or not body.keys() <= {"items", "metadata"}:
        return False
    return any(
        "role" in item or "call_id" in item or item.get("type") == "reasoning"
        for item in map(as_object, items)
    )


def _is_batch(path: str, body: JsonObject) -> bool:
    if path.endswith("/batches"):
        return "input_file_id" in body or ("endpoint" in body and "completion_window" in body)
    return (
        path.endswith("/batch/jobs") and "endpoint" in body and ("input_files" in body or "requests" in body)
    )
