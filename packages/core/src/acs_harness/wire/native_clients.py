"""Warns of the libraries that send from native code, where no gate and no net can see their calls."""

from __future__ import annotations

import logging
from functools import cache, partial

from acs_harness.runtime.patching import when_imported

logger = logging.getLogger("acs_harness")

_VERTEX = "Vertex AI's gRPC client (google-cloud-aiplatform)"
_GEMINI = "Gemini's gRPC client (google-ai-generativelanguage)"
# By module: the library's name, and what to use in its place.
NATIVE_CLIENTS = {
    "xai_sdk": ("xAI's gRPC client (xai-sdk)", "the OpenAI SDK with xAI's base URL"),
    "google.cloud.aiplatform_v1": (_VERTEX, "google-genai"),
    "google.cloud.aiplatform_v1beta1": (_VERTEX, "google-genai"),
    "google.ai.generativelanguage_v1": (_GEMINI, "google-genai"),
    "google.ai.generativelanguage_v1beta": (_GEMINI, "google-genai"),
    "curl_cffi": ("curl_cffi", "httpx or requests"),
    "pycurl": ("pycurl", "httpx or requests"),
}


def warning_about(library: str, substitute: str) -> str:
    return (
        f"{library} sends from native code, where acs-harness cannot see it. A model call that it makes is "
        f"not judged, unless an adapter judges it. Call models with {substitute}, or use egress rules."
    )


@cache
def warn_of_native_clients() -> None:
    for module, about in NATIVE_CLIENTS.items():
        when_imported(module, partial(_warn_once, *about))


@cache
def _warn_once(library: str, substitute: str) -> None:
    logger.warning("%s", warning_about(library, substitute))
