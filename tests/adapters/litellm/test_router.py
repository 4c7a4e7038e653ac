"""The Router's retries, fallbacks and cooldowns."""

import pytest

from acs_harness_litellm import LiteLLMDenied
from tests.adapters.litellm.helpers import MESSAGES, facts, models, on, router_of, shown
from tests.support.provider import Answer

either = pytest.mark.parametrize("method", ["completion", "acompletion"])
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


@either
@streamed_or_not
@pytest.mark.parametrize("model", ["openai/main-model", "gemini/gemini-2.5-flash"])
@pytest.mark.parametrize(("hook", "calls"), [("modelCallRequest", 0), ("modelCallResult", 1)])
async def test_a_refusal_is_not_retried_and_cools_nothing_down(
    install, wire, guardian, provider, inhouse, method, stream, model, hook, calls
):
    twins = [on(provider, model), on(provider, model) | {"api_key": "other"}]
    call = getattr(router_of(first=twins, second=[on(inhouse)]), method)
    install(wire=wire)
    guardian.on(hook, times=2).deny()
    for _ in range(2):
        with pytest.raises(LiteLLMDenied):
            await shown(call("first", MESSAGES, stream=stream))
    assert len(provider.requests) == 2 * calls and len(guardian.received("modelCallRequest")) == 2

    await shown(call("first", MESSAGES, stream=stream))
    assert len(provider.requests) == 2 * calls + 1 and not inhouse.requests


@either
@streamed_or_not
async def test_a_fallback_is_judged_in_the_same_turn(
    install, wire, guardian, provider, inhouse, method, stream
):
    install(wire=wire)
    provider.reply(status=503, times=None)
    inhouse.reply("Spare.")
    router = router_of(
        0, first=[on(provider, "gemini/gemini-2.5-flash")], second=[on(inhouse, "openai/spare")]
    )
    assert "Spare." in await shown(getattr(router, method)("first", MESSAGES, stream=stream, user="ada"))
    assert models(guardian) == ["gemini-2.5-flash", "spare"] and facts(guardian, "purpose") == ["main"] * 2
    (start,) = guardian.received("turnStart")
    assert start.metadata["user_context"] == {"user_id": "ada"}


async def test_a_fallback_in_mid_stream_is_judged(install, wire, guardian, provider, inhouse):
    install(wire=wire)
    provider.reply(raw=[b'data: {"error": {"message": "Overloaded", "code": 503}}\n\n'])
    guardian.on("modelCallRequest", when=lambda step: step.payload["model"]["name"] == "spare").deny()
    router = router_of(0, first=[on(provider)], second=[on(inhouse, "openai/spare")])
    with pytest.raises(LiteLLMDenied):
        await shown(router.acompletion("first", MESSAGES, stream=True))
    assert not inhouse.requests and guardian.hooks.count("turnStart") == 1


@streamed_or_not
async def test_anthropic_messages_are_judged(install, wire, guardian, provider, stream):
    install(wire=wire)
    router = router_of(first=[on(provider, "anthropic/claude-sonnet-4-5")])
    guardian.on("modelCallResult", times=1).deny()
    arguments = {"model": "first", "messages": MESSAGES, "max_tokens": 100, "stream": stream}
    with pytest.raises(LiteLLMDenied):
        await shown(router.aanthropic_messages(**arguments))
    assert "Hello" in await shown(router.aanthropic_messages(**arguments))
    assert len(provider.requests) == 2


async def test_a_refused_mirror_leaves_the_call_alone(install, guardian, provider, inhouse):
    install()
    guardian.on("modelCallRequest", when=lambda step: step.payload["model"]["name"] == "mirror").deny()
    provider.reply(lambda _: guardian.wait_for("modelCallRequest", 2) and Answer("Answered."))
    router = router_of(first=[on(provider) | {"silent_model": "copy"}], copy=[on(inhouse, "openai/mirror")])
    assert "Answered." in await shown(router.acompletion("first", MESSAGES))
    assert dict(zip(models(guardian), facts(guardian, "purpose"), strict=True))["mirror"] == "helper"
    assert not inhouse.requests
