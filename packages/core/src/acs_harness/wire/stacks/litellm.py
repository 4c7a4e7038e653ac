"""LiteLLM's Rust client, which passes no HTTP client of Python's.

A call that LiteLLM can also send from Python is kept there, where the gate reads it. OCR and Bedrock's
transcription exist only in Rust, so they are judged by their model and destination.
"""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from acs_harness.routes import server_of
from acs_harness.runs.current import is_guarded
from acs_harness.runtime.flow import run_async, run_sync
from acs_harness.runtime.patching import Hook
from acs_harness.wire.gate import frame_on_wire
from acs_harness.wire.unread import UnreadCall, unjudged_frame

# Any other kind of call is kept in Python, so LiteLLM itself refuses a new one that has no Python code.
_LEFT_TO_RUST = frozenset({"ocr", "transcription", "token_counter", "tokenizer"})
_PROVIDERS = {
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "mistral": "mistral_ai",
    "vertex_ai": "gcp.vertex_ai",
}


def wrap(*hooks: Hook) -> None:
    for hook in hooks:
        if (make_wrapper := _WRAPPERS.get(hook.target.rpartition(":")[2].partition(".")[0])) is not None:
            hook.wrap(make_wrapper)


def _keeping_to_python(original: Any) -> Any:
    python_only = import_module("litellm.rust_bridge.catalog").Rollout.PYTHON_ONLY

    def rollout(context: Any, *args: Any, **kwargs: Any) -> Any:
        if context.route.value not in _LEFT_TO_RUST and frame_on_wire() is not None:
            return python_only
        return original(context, *args, **kwargs)

    return rollout


def _judging_ocr(original: Any) -> Any:
    def describe(dispatch: Any, args: Any, kwargs: Any, **_: Any) -> UnreadCall | None:
        # LiteLLM itself refuses a call that it cannot make a request of.
        request = dispatch.request(args, kwargs) if dispatch.route.value == "ocr" and is_guarded() else None
        return None if request is None else _unread_call("ocr", request.resolved)

    return _judged(original, describe)


def _judging_transcription(original: Any) -> Any:
    return _judged(original, lambda _, **arguments: _unread_call("transcription", arguments))


def _judged(original: Any, describe: Callable[..., UnreadCall | None]) -> Any:
    def send(*args: Any, **kwargs: Any) -> Any:
        if (call := describe(*args, **kwargs)) is None:
            return original(*args, **kwargs)
        return run_sync(call.make(partial(original, *args, **kwargs)))

    async def asend(*args: Any, **kwargs: Any) -> Any:
        if (call := describe(*args, **kwargs)) is None:
            return await original(*args, **kwargs)
        return await run_async(call.make(partial(original, *args, **kwargs)))

    return asend if inspect.iscoroutinefunction(original) else send


def _unread_call(operation: str, arguments: Mapping[str, Any]) -> UnreadCall | None:
    if (frame := unjudged_frame()) is None:
        return None
    model = str(arguments["model"])
    provider = arguments.get("custom_llm_provider") or (model.partition("/")[0] if "/" in model else "")
    server = server_of(arguments.get("api_base") or os.environ.get(f"{provider.upper()}_API_BASE"))
    # Where the address is known it names the provider, as at the wire gate.
    name = None if server else _PROVIDERS.get(provider, provider or None)
    model = model.removeprefix(f"{provider}/")
    return UnreadCall(frame, server, operation=operation, model=model, provider=name)


_WRAPPERS = {
    "rollout": _keeping_to_python,
    "PublicDispatch": _judging_ocr,
    "BedrockAudioTranscriptionRustDispatch": _judging_transcription,
}
