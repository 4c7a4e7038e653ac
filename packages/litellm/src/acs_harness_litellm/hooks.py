"""Every name of LiteLLM's that the adapter wraps or reads."""

from __future__ import annotations

import inspect

from acs_harness.adapter import Hook, Library

LITELLM = Library("litellm", ">=1.114.2,<2")


def _in(module: str, names: str, *parameters: str) -> tuple[Hook, ...]:
    return tuple(Hook(LITELLM, f"litellm.{module}:{name}", parameters) for name in names.split())


def _with_twins(module: str, names: str, *parameters: str) -> tuple[Hook, ...]:
    return _in(module, " ".join(f"{name} a{name}" for name in names.split()), *parameters)


# The functions that send one attempt, by the shape of their arguments. The async entry points of the first
# four call these too, once they have applied prompts and fallbacks.
ATTEMPTS: dict[str, tuple[Hook, ...]] = {
    "chat": _in("main", "completion", "model", "messages"),
    "embeddings": _in("main", "embedding", "model", "input"),
    "responses": _in("responses.main", "responses", "model", "input"),
    "messages": _in("llms.anthropic.messages.native.handler", "anthropic_messages_handler", "messages"),
    "generate_content": _with_twins(
        "google_genai.main", "generate_content generate_content_stream", "model", "contents", "config"
    ),
    "image_generation": _with_twins("images.main", "image_generation image_edit image_variation"),
    "video_generation": _with_twins("videos.main", "video_generation video_remix video_edit video_extension"),
    "speech": _with_twins("main", "speech"),
    "transcription": _with_twins("main", "transcription"),
    "moderation": _with_twins("main", "moderation"),
    "rerank": _with_twins("rerank_api.main", "rerank"),
    "ocr": _with_twins("ocr.dispatch", "ocr"),
    "questions": (
        *_with_twins("decisions.main", "decisions"),
        *_with_twins("systemone.main", "systemone"),
        *_with_twins("extraction.main", "extraction"),
    ),
}
# Entry points that hand each attempt to one of the above.
DELEGATING = (
    *_in("main", "acompletion aembedding text_completion atext_completion"),
    *_in("responses.main", "aresponses", "model"),
    *_in("llms.anthropic.messages.native.handler", "anthropic_messages", "model"),
)
# They repeat whatever fails, a refusal too, so all of their tries must share one Run.
RETRYING = _with_twins("main", "completion_with_retries responses_with_retries")
# Calls that can carry a prompt or an answer, in a form that only the wire gate can read.
WIRE_ONLY = (
    *_with_twins("responses.main", "compact_responses get_responses cancel_responses"),
    *_with_twins("interactions.main", "create get"),
    *_with_twins("passthrough.main", "llm_passthrough_route"),
    *_with_twins("assistants.main", "run_thread"),
    *_in("assistants.main", "add_message a_add_message"),
    *_with_twins("evals.main", "create_run"),
    *_in("main", "acount_tokens"),
)
BATCHES = _with_twins("batches.main", "create_batch")
REALTIME = (
    *_in("responses.main", "_aresponses_websocket"),
    *_in(
        "realtime_api.main",
        "_arealtime arealtime_calls arealtime_translation_calls acreate_realtime_client_secret"
        " acreate_realtime_translation_client_secret acreate_realtime_transcription_session",
    ),
)
ROUTER_ASYNC, ROUTER_SYNC = _in("router_rust.core", "RustCore._drive RustCore._call_sync", "plan", "request")

(CLIENT_DECORATOR,) = _in("utils", "client", "original_function")
(ROLLOUT,) = _in("rust_bridge.catalog", "rollout", "context")
PYTHON_ONLY, ROUTES = _in("rust_bridge.catalog", "Rollout.PYTHON_ONLY Route")
(MARK_NOT_RETRYABLE,) = _in(
    "litellm_core_utils.agentic_followup_failure", "mark_agentic_followup_failure", "error", "served_rounds"
)
(USES_FALLBACKS,) = _in("litellm_core_utils.fallback_utils", "uses_fallbacks")
(IN_MIRRORED_CALL,) = _in("_internal_context", "in_mirrored_call")
# These send a Gemini stream's request, and the Router calls them before it reads.
STREAM_OPENERS = _in(
    "litellm_core_utils.streaming_handler",
    "CustomStreamWrapper.fetch_stream CustomStreamWrapper.fetch_sync_stream",
)
(CACHES_STREAM,) = _in("litellm_core_utils.streaming_handler", "CustomStreamWrapper.cache_streaming_response")

HOOKS: tuple[Hook, ...] = (
    *(hook for hooks in ATTEMPTS.values() for hook in hooks),
    *DELEGATING,
    *RETRYING,
    *WIRE_ONLY,
    *BATCHES,
    *REALTIME,
    ROUTER_ASYNC,
    ROUTER_SYNC,
    CLIENT_DECORATOR,
    ROLLOUT,
    PYTHON_ONLY,
    ROUTES,
    MARK_NOT_RETRYABLE,
    USES_FALLBACKS,
    IN_MIRRORED_CALL,
    *STREAM_OPENERS,
    CACHES_STREAM,
)
# Not among the others, since they cannot be imported without the proxy's dependencies.
PASS_THROUGH, WEBSOCKET_PASS_THROUGH = _in(
    "proxy.pass_through_endpoints.pass_through_endpoints",
    "pass_through_request websocket_passthrough_request",
    "user_api_key_dict",
)
(BEHIND_RUST_GATEWAY,) = _in("proxy.rust_forward.mode", "served_behind_rust_gateway", "environ")

# What LiteLLM can send from Rust, where no HTTP client of Python's sees it. The first also have Python code.
ROUTES_KEPT_IN_PYTHON = frozenset({"chat_completions", "embeddings", "messages", "responses"})
_OTHER_ROUTES = frozenset({"transcription", "ocr", "token_counter", "tokenizer"})


def check_hooks() -> None:
    for hook in HOOKS:
        found = hook.check()
        if callable(found) and hook is not ROUTES and not inspect.isfunction(found):
            raise LITELLM.changed(f"{hook.target} is no longer a Python function")
    if "llm_caching_handler" not in CACHES_STREAM.check().__code__.co_names:
        raise LITELLM.changed("its streams no longer reach the cache through llm_caching_handler")
    if unknown := {route.value for route in ROUTES.check()} - ROUTES_KEPT_IN_PYTHON - _OTHER_ROUTES:
        raise LITELLM.changed(f"it can send more kinds of call from Rust: {', '.join(sorted(unknown))}")
