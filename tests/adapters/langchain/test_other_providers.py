"""The stock classes of providers with an SDK of their own are left to the wire gate."""

import json

import pytest
from langchain_cohere import ChatCohere
from langchain_deepseek import ChatDeepSeek
from langchain_fireworks import ChatFireworks
from langchain_groq import ChatGroq
from langchain_mistralai import ChatMistralAI
from langchain_openrouter import ChatOpenRouter
from langchain_together import ChatTogether
from langchain_xai import ChatXAI

from acs_harness import Denied, ModelRoute
from acs_harness_langchain import ACSMiddleware
from tests.adapters.langchain.helpers import INPUT, SECRET, Local, agent_on, extras, last_text
from tests.support.provider import Answer, chat

KINDS = {
    ChatCohere: "base_url",
    ChatDeepSeek: "api_base",
    ChatFireworks: "base_url",
    ChatGroq: "base_url",
    ChatMistralAI: "base_url",
    ChatOpenRouter: "base_url",
    ChatTogether: "base_url",
    ChatXAI: "base_url",
}


def _model(kind, provider):
    url = provider.url if kind in (ChatCohere, ChatGroq, ChatFireworks) else provider.base_url
    key = "cohere_api_key" if kind is ChatCohere else "api_key"
    return kind(model="m", **{key: "key", KINDS[kind]: url})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("wire", [True, False], ids=["wire", "seam"])
async def test_each_way_to_call_meets_one_gate(guardian, provider, kind, wire):
    guardian.on("modelCallRequest").deny()
    ACSMiddleware(guard := guardian.guard(wire=wire))
    model = _model(kind, provider)
    for way in ("invoke", "stream", "ainvoke", "astream"):
        with pytest.raises(Denied):
            async with guard.scope():
                result = getattr(model, way)("Hello")
                if way != "ainvoke":
                    result = anext(result) if way == "astream" else next(result)
                await result
    assert extras(guardian, "gate") == ["wire" if wire else "seam"] * 4 and not provider.requests
    steps = guardian.received("modelCallRequest")
    assert {(step.payload["server"]["port"], step.payload["model"]["name"]) for step in steps} == {
        (provider.port, "m")
    }


_TEXT = "From the house."
# Cohere has a format of its own, and OpenRouter's SDK requires `system_fingerprint`.
_OWN_ANSWERS = {
    ChatCohere: {
        "id": "1",
        "finish_reason": "COMPLETE",
        "message": {"role": "assistant", "content": [{"type": "text", "text": _TEXT}]},
        "usage": {"tokens": {"input_tokens": 3, "output_tokens": 4}},
    },
    ChatOpenRouter: chat.plain(None, Answer(_TEXT, model="own")) | {"system_fingerprint": None},
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_call_can_be_rerouted(guardian, provider, inhouse, kind):
    guardian.on("modelCallRequest").reroute("inhouse", model="own")
    inhouse.reply(_TEXT, raw=json.dumps(_OWN_ANSWERS[kind]).encode() if kind in _OWN_ANSWERS else None)
    guard = guardian.guard(routes={"inhouse": ModelRoute(inhouse.base_url)})
    assert last_text(agent_on(_model(kind, provider), guard).invoke(INPUT)) == _TEXT
    assert inhouse.requests[0].model == "own" and not provider.requests


@pytest.mark.parametrize(
    "setting",
    [
        {"instructions": SECRET},
        {"functions": [{"name": "look_up", "description": SECRET}]},
        {"response_json_schema": {"type": "string", "description": SECRET}},
        {"output_config": {"format": {"schema": {"description": SECRET}}}},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_text_in_a_setting_is_redacted_at_the_seam(guard_under, setting):
    received = []

    class Own(Local):
        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            received.append(kwargs)
            return super()._generate(messages, stop, run_manager)

    ACSMiddleware(guard := guard_under({"redact": SECRET}))
    with guard.scope():
        Own.saying("Fine.").invoke("Hello", **setting)
    assert SECRET in str(setting) and str(received) == str([setting]).replace(SECRET, "[REDACTED]")
