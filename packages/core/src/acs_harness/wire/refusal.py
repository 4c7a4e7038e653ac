"""The 403 that stands in for a refused request or answer."""

from __future__ import annotations

import json

from acs_harness.errors import NEUTRAL_SENTENCE, CannotApply, Denied
from acs_harness.judging.refusing import own_failure
from acs_harness.protocol import failures
from acs_harness.wire.exchange import Reply
from acs_harness.wire.relay import Relay

# One body that the OpenAI, Anthropic, Google and AWS clients each read as their own permission error.
_ERROR = {
    "type": "error",
    "message": NEUTRAL_SENTENCE,
    "error": {
        "message": NEUTRAL_SENTENCE,
        "type": "permission_error",
        "code": 403,
        "status": "PERMISSION_DENIED",
    },
}
_BODY = json.dumps(_ERROR).encode()
_OLLAMA_BODY = json.dumps({"error": NEUTRAL_SENTENCE}).encode()
_OLLAMA_PATHS = ("/api/chat", "/api/generate", "/api/embed", "/api/embeddings")


def refusal_reply(refusal: Denied, path: str) -> Reply:
    body = _OLLAMA_BODY if path.endswith(_OLLAMA_PATHS) else _BODY
    headers = [
        ("content-type", "application/json"),
        ("content-length", str(len(body))),
        ("x-should-retry", "false"),
    ]
    # The reply gets a copy of the refusal, whose traceback would keep the frames that hold the prompt.
    return Reply(403, NEUTRAL_SENTENCE, headers, Relay([body]), refusal=refusal.as_type(Denied))


def own_refusal(method: str, error: Exception) -> Denied:
    """For what goes wrong after a verdict: a change that cannot be sent, or a bug of ours."""
    if isinstance(error, CannotApply):
        reasoning = f"The modify cannot be applied: {error}."
        refusal = Denied(method=method, reasoning=reasoning, reason_codes=["modify_unsupported"])
    else:
        reasoning = own_failure(error).detail
        refusal = Denied(method=method, reasoning=reasoning, failure=failures.OBSERVED_AGENT_ERROR)
    return refusal
