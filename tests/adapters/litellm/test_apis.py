"""Each of LiteLLM's request shapes, at the wire gate and at the seam."""

import json

import litellm
import litellm.google_genai
import pytest
from pydantic import BaseModel, Field

from acs_harness import Denied
from acs_harness_litellm import LiteLLMDenied
from tests.adapters.litellm.helpers import MESSAGES, SECRET, facts, on, shown

SAID = [{"role": "user", "content": f"I say {SECRET}"}]
CONTENTS = [{"role": "user", "parts": [{"text": f"I say {SECRET}"}]}]
OPENAI, CLAUDE, GEMINI = "openai/gpt-4.1-mini", "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-flash"


def generate_content(stream, **arguments):
    genai = litellm.google_genai
    return (genai.agenerate_content_stream if stream else genai.agenerate_content)(**arguments)


CALLS = {
    "chat-gemini": (litellm.acompletion, GEMINI, {"messages": SAID}),
    "chat-gemini-sync": (litellm.completion, GEMINI, {"messages": SAID}),
    "chat-claude": (litellm.acompletion, CLAUDE, {"messages": SAID}),
    "responses": (litellm.aresponses, OPENAI, {"input": f"I say {SECRET}"}),
    "responses-sync": (litellm.responses, OPENAI, {"input": SAID}),
    "responses-over-chat": (litellm.aresponses, CLAUDE, {"input": SAID}),
    "messages": (litellm.anthropic.messages.acreate, CLAUDE, {"messages": SAID, "max_tokens": 900}),
    "messages-sync": (
        litellm.anthropic.messages.create,
        "mistral/small",
        {"messages": SAID, "max_tokens": 900},
    ),
    "messages-over-openai": (
        litellm.anthropic.messages.acreate,
        OPENAI,
        {"messages": SAID, "max_tokens": 900},
    ),
    "generate-content": (generate_content, GEMINI, {"contents": CONTENTS}),
}


@pytest.fixture(params=[False, True], ids=["plain", "streamed"])
def stream(request):
    return request.param


@pytest.fixture(params=CALLS)
def call(request, provider, stream):
    function, model, arguments = CALLS[request.param]
    return lambda: function(**on(provider, model), **arguments, stream=stream)


async def test_a_denied_request_is_never_sent(install, wire, guardian, provider, call):
    install(wire=wire)
    guardian.on("modelCallRequest").deny()
    with pytest.raises(LiteLLMDenied):
        await shown(call())
    assert not provider.requests and len(guardian.received("modelCallRequest")) == 1


async def test_a_denied_answer_is_never_seen(install, wire, guardian, provider, call):
    install(wire=wire)
    guardian.on("modelCallResult").deny()
    provider.reply(f"{SECRET} is the code.", times=None)
    seen = []
    with pytest.raises(LiteLLMDenied):
        await shown(call(), seen)
    assert SECRET not in "".join(seen) and len(provider.requests) == 1


async def test_cap_and_redactions_apply(install, wire, guardian, provider, call):
    install(wire=wire, send_content=True)
    guardian.on("modelCallRequest").cap(50).redact(SECRET)
    guardian.on("modelCallResult").redact("hush-hush")
    provider.reply("hush-hush is the code.")
    seen = await shown(call())

    (sent,) = provider.requests
    assert "I say [REDACTED]" in sent.text and SECRET not in sent.text
    assert 50 in (sent.max_tokens, sent.json.get("generationConfig", {}).get("max_output_tokens"))
    assert "[REDACTED]" in seen and "hush-hush" not in seen
    assert SECRET in str(SAID) and SECRET in str(CONTENTS)
    assert set(facts(guardian, "gate")) == {"wire" if wire else "seam"}
    assert facts(guardian, "supersedes").count(None) == 1 and set(facts(guardian, "purpose")) == {"main"}
    guardian.wait_for("turnEnd")
    assert guardian.hooks.count("turnStart") == 1


async def test_bedrock_is_changed_before_it_is_signed(install, guardian, provider):
    install()
    guardian.on("modelCallRequest").cap(50)
    message = {"role": "assistant", "content": [{"text": "Hello."}]}
    usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    answer = {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}
    provider.reply(raw=json.dumps(answer).encode())
    aws = {"aws_access_key_id": "id", "aws_secret_access_key": "key", "aws_region_name": "us-east-1"}
    model = "bedrock/converse/amazon.nova-lite-v1:0"
    assert "Hello." in await shown(litellm.acompletion(model, MESSAGES, api_base=provider.url, **aws))
    assert provider.requests[0].json["inferenceConfig"]["maxTokens"] == 50
    assert facts(guardian, "gate") == ["seam", "wire"] and facts(guardian, "supersedes")[1]


@pytest.mark.parametrize("function", [litellm.embedding, litellm.aembedding])
async def test_embeddings_are_redacted(install, wire, guardian, provider, function):
    install(wire=wire, send_content=True)
    guardian.on("modelCallRequest").redact(SECRET)
    await shown(function(input=[f"I say {SECRET}"], **on(provider)))
    assert provider.requests[0].json["input"] == ["I say [REDACTED]"]
    assert facts(guardian, "purpose") == ["helper"]


DOCUMENT = {"type": "document_url", "document_url": "data:application/pdf;base64,JVBERi0="}
AUDIO = ("a.wav", b"RIFF", "audio/wav")
OTHER_CALLS = {
    "text_completion": ("text-completion-openai/davinci", {"prompt": "Once"}),
    "image_generation": ("openai/dall-e-3", {"prompt": "A cat"}),
    "speech": ("openai/tts-1", {"input": "Hello", "voice": "alloy"}),
    "transcription": ("openai/whisper-1", {"file": AUDIO}),
    "moderation": ("omni-moderation-latest", {"input": "Hello"}),
    "rerank": ("cohere/rerank-v3.5", {"query": "cats", "documents": ["A cat"]}),
    "ocr": ("mistral/mistral-ocr-latest", {"document": DOCUMENT}),
}


@pytest.mark.parametrize("prefix", ["", "a"], ids=["sync", "async"])
@pytest.mark.parametrize("name", OTHER_CALLS)
async def test_other_calls_are_judged(install, wire, guardian, provider, name, prefix):
    install(wire=wire)
    guardian.on("modelCallRequest").deny("No.")
    model, arguments = OTHER_CALLS[name]
    with pytest.raises(LiteLLMDenied) as refusal:
        await shown(getattr(litellm, prefix + name)(**on(provider, model), **arguments))
    assert refusal.value.reasoning == "No." and not provider.requests


@pytest.mark.parametrize("name", ["ocr", "aocr"])
async def test_ocr_is_sent_from_rust_once_allowed(install, guardian, provider, name):
    install()
    provider.reply(raw=b'{"pages": [{"index": 0, "markdown": "A page"}], "model": "ocr"}')
    model, arguments = OTHER_CALLS["ocr"]
    assert "A page" in await shown(getattr(litellm, name)(**on(provider, model), **arguments))
    assert facts(guardian, "gate") == ["seam"] and len(guardian.received("modelCallResult")) == 1


async def test_an_async_call_that_passes_to_its_sync_twin_is_one_pair(install, wire, guardian, provider):
    install(wire=wire)
    provider.reply(raw=b'{"created": 1, "data": [{"b64_json": "AAAA"}]}')
    await litellm.aimage_generation(prompt="A cat", **on(provider, "openai/dall-e-3"))
    assert facts(guardian, "gate") == ["wire" if wire else "seam"]


def batch(provider):
    arguments = {"completion_window": "24h", "endpoint": "/v1/chat/completions", "input_file_id": "file-1"}
    return litellm.acreate_batch(**arguments, api_base=provider.base_url, api_key="key")


async def test_batches_and_realtime_are_refused(install, wire, provider):
    install(wire=wire)
    with pytest.raises(Denied) as refusal:
        await batch(provider)
    assert "batch job" in refusal.value.reasoning
    with pytest.raises(Denied) as refusal:
        await litellm._arealtime(websocket=object(), **on(provider, "openai/gpt-realtime"))
    assert "realtime session" in refusal.value.reasoning
    assert not provider.requests


async def test_watch_mode_lets_a_batch_go(install, provider):
    install(mode="watch")
    provider.reply(
        raw=b'{"id": "batch_1", "object": "batch", "completion_window": "24h", "created_at": 1,'
        b' "endpoint": "/v1/chat/completions", "input_file_id": "file-1", "status": "validating"}'
    )
    assert (await batch(provider)).status == "validating"


async def test_what_only_the_wire_can_read_is_refused_without_it(install, wire, guardian, provider):
    install(wire=wire)
    guardian.on("modelCallRequest").deny("No.")
    with pytest.raises(Denied) as refusal:
        await litellm.acompact_responses(input=MESSAGES, **on(provider, OPENAI))
    assert ("No." if wire else "Leave wire") in refusal.value.reasoning and not provider.requests


class Reply(BaseModel):
    code: str = Field(description=f"Such as {SECRET}")


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        ("responses", {"input": "Hello", "text_format": Reply}),
        ("completion", {"messages": MESSAGES, "documents": [{"text": SECRET}]}),
    ],
)
def test_text_beside_the_messages_is_shown(install, wire, guardian, provider, function, arguments):
    install(wire=wire, send_content=True)
    getattr(litellm, function)(**arguments, **on(provider, OPENAI))
    assert SECRET in provider.requests[0].text
    assert SECRET in str(guardian.received("modelCallRequest")[0].payload)
