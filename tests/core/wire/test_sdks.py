"""Each format, through its provider's own SDK."""

import re
import threading

import pytest

from acs_harness import Denied, ModelRoute
from acs_harness.errors import NEUTRAL_SENTENCE
from tests.core.wire.checks import answer_text, last_result, outcomes
from tests.core.wire.sdks import MODEL, SDKS, dump, parsed
from tests.support.otel import validate_content
from tests.support.provider import Answer, ToolCall

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])
LOOKUP = ToolCall("look_up", {"key": "17"}, "call_1")


@pytest.fixture(params=SDKS)
def sdk(request):
    return SDKS[request.param]


@pytest.mark.parametrize(("stream", "streaming"), [(False, "hold"), (True, "hold"), (True, "live")])
async def test_allow(sdk, guardian, provider, stream, streaming):
    provider.reply(Answer("One two three.", [LOOKUP], id="fixed"), times=None)
    bare = await parsed(sdk, provider, stream=stream)
    with guardian.guard(send_content=True, streaming=streaming).scope():
        assert await parsed(sdk, provider, stream=stream) == bare
    assert outcomes(guardian) == ["success"] and len(provider.requests) == 2
    request, result = guardian.received("modelCallRequest")[0].payload, last_result(guardian)
    assert (request["model"]["name"], bool(request.get("stream"))) == (MODEL, stream)
    assert result.get("model") == ({"name": f"{MODEL}-2026"} if sdk.names_model else None)
    assert (result["usage"]["input_tokens"], result["usage"]["output_tokens"]) == (11, 7)
    assert (result["finish_reasons"], answer_text(guardian)) == (["tool_call"], "One two three.")
    validate_content(request["content"])
    validate_content(result["content"])


@both_ways
@pytest.mark.parametrize("hook", ["modelCallRequest", "modelCallResult"])
async def test_deny(sdk, guardian, provider, stream, hook):
    guardian.on(hook).deny("The reason.")
    seen = []
    with pytest.raises(Denied) as refusal, guardian.guard().scope():
        await parsed(sdk, provider, stream=stream, into=seen)
    assert (refusal.value.method, refusal.value.reasoning) == (f"steps/{hook}", "The reason.")
    assert not seen and len(provider.requests) == (hook == "modelCallResult")
    assert len(guardian.received("modelCallRequest")) == 1


async def test_without_a_scope_the_sdk_raises_the_neutral_sentence(sdk, guardian, provider):
    guardian.on("modelCallRequest").deny("The reason.")
    guardian.guard().install()
    with pytest.raises(Exception, match=re.escape(NEUTRAL_SENTENCE)) as error:
        await parsed(sdk, provider, stream=False)
    assert "The reason" not in str(error.value) and not provider.requests


@both_ways
async def test_modify(sdk, guardian, provider, stream):
    guardian.on("modelCallRequest").redact("hunter2").cap(20).override(model="other-model")
    guardian.on("modelCallResult").redact("is swordfish")
    provider.reply("It is swordfish today", tool_calls=[ToolCall("look_up", {"key": "is swordfish"})])
    with guardian.guard(send_content=True).scope():
        seen = await parsed(sdk, provider, "I say hunter2", stream=stream)
    [sent] = provider.requests
    assert "I say [REDACTED]" in sent.text and "hunter2" not in sent.text and sent.model == "other-model"
    assert re.search(r'"(max_?(output_?|completion_)?tokens|num_predict)": 20\b', sent.text, re.IGNORECASE)
    assert "It [REDACTED] today" in seen and "swordfish" not in seen


@both_ways
async def test_reroute(sdk, guardian, provider, inhouse, stream):
    guardian.on("modelCallRequest").reroute("inhouse", "inhouse-model")
    inhouse.reply("Inhouse")
    with guardian.guard(routes={"inhouse": ModelRoute(inhouse.url + sdk.version, "route-key")}).scope():
        assert "Inhouse" in await parsed(sdk, provider, stream=stream)
    [sent] = inhouse.requests
    assert (sent.model, sent.api_key) == ("inhouse-model", "route-key") and not provider.requests
    assert "first" not in f"{sent.headers}{sent.query}".lower()
    assert last_result(guardian)["usage"]["output_tokens"] == 7


async def test_a_providers_error_keeps_its_type(sdk, guardian, provider):
    provider.reply("No such model.", status=404, times=None)
    with pytest.raises(Exception) as bare:
        await parsed(sdk, provider, stream=False)
    with pytest.raises(type(bare.value)) as guarded, guardian.guard().scope():
        await parsed(sdk, provider, stream=False)
    assert str(guarded.value) == str(bare.value) and outcomes(guardian) == ["404"]


async def test_live_text_comes_at_once_and_a_deny_stops_the_tool_call(sdk, guardian, provider):
    guardian.on("modelCallRequest").live()
    guardian.on("modelCallResult").deny()
    go_on, seen = threading.Event(), ""
    provider.reply("Uno dos", tool_calls=[LOOKUP], pause=go_on)
    with pytest.raises(Denied), guardian.guard().scope():
        async for item in sdk.call(provider, "Hello", True):
            seen += dump(item)
            if "Uno" in seen:
                go_on.set()
    assert "dos" in seen and "look_up" not in seen
    assert outcomes(guardian) == ["success"]


@both_ways
async def test_an_unreadable_answer_is_refused(sdk, guardian, provider, stream):
    garbage = b"data: not JSON at all\n\n" * 3
    provider.reply(raw=[garbage] if stream else garbage)
    seen = []
    with pytest.raises(Denied) as refusal, guardian.guard().scope():
        await parsed(sdk, provider, stream=stream, into=seen)
    assert "cannot be judged" in refusal.value.reasoning and not seen
    assert outcomes(guardian) == ["unreadable"]


async def test_each_retry_of_an_sdk_is_judged(guardian, provider):
    provider.reply(status=500).reply(status=429)
    with guardian.guard().scope():
        await parsed(SDKS["chat"], provider, stream=False)
    assert outcomes(guardian) == ["500", "429", "success"] and len(provider.requests) == 3


@both_ways
async def test_watch_mode_reports_a_whole_answer_and_refuses_nothing(sdk, guardian, provider, stream):
    guardian.on("modelCallResult").deny()
    with guardian.guard(mode="watch", send_content=True).scope():
        assert "model." in await parsed(sdk, provider, stream=stream)
    assert outcomes(guardian) == ["success"] and answer_text(guardian) == provider.DEFAULT_TEXT
