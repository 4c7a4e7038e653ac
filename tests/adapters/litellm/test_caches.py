"""An answer from LiteLLM's cache is judged for the caller who gets it."""

import asyncio

import litellm
import pytest

from acs_harness_litellm import LiteLLMDenied
from tests.adapters.litellm.helpers import MESSAGES, SECRET, on, shown

CALLS = {
    "chat": (litellm.acompletion, "openai/main-model", {"messages": MESSAGES}),
    "chat-sync": (litellm.completion, "openai/main-model", {"messages": MESSAGES}),
    "responses": (litellm.aresponses, "openai/gpt-4.1-mini", {"input": "What is new?"}),
    "responses-over-chat": (litellm.aresponses, "anthropic/claude-sonnet-4-5", {"input": "What is new?"}),
    "messages": (
        litellm.anthropic.messages.acreate,
        "anthropic/claude-sonnet-4-5",
        {"messages": MESSAGES, "max_tokens": 900},
    ),
}


@pytest.fixture(autouse=True)
def cache(litellm_settings):
    litellm.cache = litellm.Cache()


async def cached(call):
    """Makes the call, and waits for LiteLLM to store its answer in the background."""
    first = await shown(call())
    async with asyncio.timeout(20):
        while not litellm.cache.cache.cache_dict:
            await asyncio.sleep(0.01)
    return first


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("name", CALLS)
async def test_each_reader_gets_its_own_verdicts(install, guardian, provider, name, stream):
    install(send_content=True)
    function, model, arguments = CALLS[name]
    provider.reply(f"{SECRET} is the code.")

    def call():
        return function(**on(provider, model), **arguments, stream=stream)

    assert SECRET in await cached(call)
    guardian.on("modelCallResult", times=1).redact(SECRET)
    redacted = await shown(call())
    assert "[REDACTED]" in redacted and SECRET[:5] not in redacted
    assert "[REDACTED]" not in await shown(call())
    guardian.on("modelCallRequest").deny()
    with pytest.raises(LiteLLMDenied):
        await shown(call())

    assert len(provider.requests) == 1
    results = guardian.received("modelCallResult")
    assert ["usage" in step.payload for step in results] == [True, False, False]
    assert guardian.received("modelCallRequest")[-1].payload["x_harness"]["stored_answer"] is True


@pytest.mark.parametrize("function", [litellm.embedding, litellm.aembedding])
async def test_a_cached_embedding_can_be_denied(install, wire, guardian, provider, function):
    install(wire=wire)

    def call():
        return function(input=["news"], **on(provider))

    await cached(call)
    guardian.on("modelCallRequest").deny()
    with pytest.raises(LiteLLMDenied):
        await shown(call())
    assert len(provider.requests) == 1


async def test_a_cached_transcript_is_redacted(install, guardian, provider):
    install(send_content=True)
    provider.reply(raw=b'{"text": "It is %s"}' % SECRET.encode())

    def call():
        return litellm.atranscription(
            file=("a.wav", b"RIFF", "audio/wav"), **on(provider, "openai/whisper-1")
        )

    await cached(call)
    guardian.on("modelCallResult").redact(SECRET)
    assert (await call()).text == "It is [REDACTED]" and len(provider.requests) == 1


async def test_the_cache_holds_the_answer_as_it_was_released(install, wire, guardian, provider):
    install(wire=wire, send_content=True)
    guardian.on("modelCallResult", times=1).redact(SECRET)
    provider.reply(SECRET)
    await cached(lambda: litellm.completion(messages=MESSAGES, **on(provider)))
    assert SECRET not in str(litellm.cache.cache.cache_dict)
