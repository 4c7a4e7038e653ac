"""python -m instrumented STEP... sets up in that order, and prints what each client gets for each prompt."""

import asyncio
import json
import os
import sys
import threading
from functools import partial
from importlib import import_module

from acs_harness import Denied, Guard
from tests.neighbours.calls import CALLERS, PROMPTS

INSTRUMENTORS = {
    "aiohttp_client": "AioHttpClientInstrumentor",
    "botocore": "BotocoreInstrumentor",
    "httpx": "HTTPXClientInstrumentor",
    "requests": "RequestsInstrumentor",
    "threading": "ThreadingInstrumentor",
    "urllib": "URLLibInstrumentor",
    "urllib3": "URLLib3Instrumentor",
}


def set_up_guard():
    guard = Guard()
    # The first run is what wraps the clients.
    with guard.scope():
        return guard


def set_up_sentry():
    import sentry_sdk
    from sentry_sdk.integrations import aiohttp, boto3, httpx, httpx2

    # Left to itself, Sentry would spend most of this test importing frameworks. app.py lets it.
    clients = [
        aiohttp.AioHttpIntegration(),
        boto3.Boto3Integration(),
        httpx.HttpxIntegration(),
        httpx2.Httpx2Integration(),
    ]
    sentry_sdk.init(traces_sample_rate=1.0, auto_enabling_integrations=False, integrations=clients)


def set_up_opentelemetry():
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    trace.set_tracer_provider(TracerProvider())
    for module, name in INSTRUMENTORS.items():
        getattr(import_module(f"opentelemetry.instrumentation.{module}"), name)().instrument()


async def in_a_thread(url, prompt):
    got = []

    def work():
        try:
            got.append(asyncio.run(CALLERS["requests"](url, prompt)))
        except Denied as refusal:
            got.append(refusal.reasoning)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    return got[0]


async def ask(guard, call):
    try:
        async with guard.scope():
            return await call()
    except Denied as refusal:
        return refusal.reasoning


made = {step: globals()[f"set_up_{step}"]() for step in sys.argv[1:]}
url = os.environ["OPENAI_BASE_URL"].removesuffix("/v1")
answers = {
    name: [asyncio.run(ask(made["guard"], partial(caller, url, prompt))) for prompt in PROMPTS]
    for name, caller in (CALLERS | {"thread": in_a_thread}).items()
}
print(json.dumps(answers))
