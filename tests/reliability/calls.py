"""One model call through the real SDK, and the check that holds after any fault."""

import ssl
from collections import Counter

import httpx2
from openai import AsyncOpenAI, OpenAI

# Loading the system's certificates for each client would take most of these tests' time.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def sdk(provider):
    http = httpx2.Client(verify=_NO_CERTIFICATES)
    return OpenAI(base_url=provider.base_url, api_key="key", max_retries=0, http_client=http, timeout=120)


def async_sdk(provider):
    http = httpx2.AsyncClient(verify=_NO_CERTIFICATES)
    return AsyncOpenAI(
        base_url=provider.base_url, api_key="key", max_retries=0, http_client=http, timeout=120
    )


def chat(client, text="Hello", **options):
    return client.chat.completions.create(model="m", messages=[{"role": "user", "content": text}], **options)


def assert_all_closed(guardian):
    """Each allowed request has one result, and each turn has ended after it."""
    allowed = [step.request_id for step in guardian.received("modelCallRequest") if step.decision == "allow"]
    results = [step.payload["request_id_ref"] for step in guardian.received("modelCallResult")]
    assert Counter(results) == Counter(allowed)
    last_in_turn = {
        step.metadata["turn_id"]: step.hook for step in guardian.steps if "turn_id" in step.metadata
    }
    assert set(last_in_turn.values()) <= {"turnEnd"}
