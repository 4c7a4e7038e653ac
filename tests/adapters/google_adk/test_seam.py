"""What the seam gate shows of a request and an answer, and how it edits them."""

import json

import pytest
from google.adk.integrations.openai import OpenAIResponsesLlm
from google.genai import types
from pydantic import BaseModel, Field

from acs_harness import Denied
from tests.adapters.google_adk.helpers import (
    SECRET,
    SSE,
    Chat,
    Local,
    agent,
    calls,
    gemini,
    lite,
    said,
    texts,
)


async def test_every_place_in_a_request_is_redacted_and_the_rest_is_kept(guardian):
    class Reply(BaseModel):
        text: str = Field(description=f"Never {SECRET}")

    def lookup() -> dict:
        return {"code": SECRET}

    lookup.__doc__ = f"Finds {SECRET}"
    guardian.on("modelCallRequest").redact(SECRET).override(temperature=0.25)
    signed = types.Part(
        function_call=types.FunctionCall(name="lookup", args={}), thought_signature=b"\xff\x00"
    )
    model = Local(script=[said(signed), said('{"text": "ok"}')])
    image = types.Part.from_bytes(data=b"\x89PNG\xff", mime_type="image/png")
    guard = guardian.guard(send_content=True)
    chat = Chat(guard, agent(model, tools=[lookup], instruction=f"Hide {SECRET}"))
    await chat.say([f"Is it {SECRET}?", image])

    request = model.requests[-1]
    assert SECRET not in repr((request.contents, request.config)) and request.config.temperature == 0.25
    assert (
        request.contents[0].parts[1] == image
        and request.contents[1].parts[0].thought_signature == b"\xff\x00"
    )
    assert isinstance(request.config.system_instruction, str)
    stored = (await chat.session()).events
    assert stored[0].content.parts[0].text == f"Is it {SECRET}?"
    assert stored[2].get_function_responses()[0].response == {"code": SECRET}

    await Chat(guard, agent(model, output_schema=Reply)).say()
    assert (
        model.requests[-1].config.response_schema["properties"]["text"]["description"] == "Never [REDACTED]"
    )


@pytest.mark.parametrize("make", [gemini, lite])
async def test_a_stock_model_is_renamed(guardian, provider, make):
    guardian.on("modelCallRequest").override(model="small-model")
    await Chat(guardian.guard(wire=False), agent(make(provider))).say()
    assert provider.requests[0].model == "small-model"


async def test_an_unknown_class_is_not_renamed(guardian):
    guardian.on("modelCallRequest").override(model="small-model")
    with pytest.raises(Denied) as caught:
        await Chat(guardian.guard(), agent(Local())).say()
    assert "modify_unsupported" in caught.value.reason_codes


async def test_a_cap_does_not_raise_the_models_own_limit(guardian, provider):
    guardian.on("modelCallRequest").cap(50)
    await Chat(guardian.guard(wire=False), agent(lite(provider, max_tokens=20))).say()
    assert provider.requests[0].max_tokens == 20


@pytest.mark.parametrize("extra_body", [{"model": "other-model"}, {"messages": []}])
async def test_extra_body_that_replaces_the_model_or_the_prompt_is_refused(guardian, provider, extra_body):
    with pytest.raises(Denied) as caught:
        await Chat(guardian.guard(wire=False), agent(lite(provider, extra_body=extra_body))).say()
    assert "extra_body" in caught.value.reasoning and not provider.requests


@pytest.mark.parametrize("kind", ["client", "litellm", "responses"])
async def test_a_models_own_extra_body_is_capped_and_redacted(guardian, provider, kind):
    limit = {"generationConfig": {"maxOutputTokens": 900}} if kind == "client" else {"max_output_tokens": 900}
    given = {"extra_body": {"note": SECRET, **limit}}
    if kind == "responses":
        model = OpenAIResponsesLlm(
            model="gpt-x", base_url=provider.base_url, api_key="key", extra_request_args=given
        )
    else:
        model = (gemini if kind == "client" else lite)(provider, **given)
    guardian.on("modelCallRequest").cap(50).redact(SECRET)
    await Chat(guardian.guard(wire=False, send_content=True), agent(model)).say()
    [sent] = provider.requests
    assert (sent.json["note"], sent.max_tokens) == ("[REDACTED]", 50)
    assert guardian.received("modelCallRequest")[0].payload["max_tokens"] == 900
    assert given == {"extra_body": {"note": SECRET, **limit}} and "900" in str(limit)


async def test_a_signed_thought_that_a_redaction_matches_is_left_out(guardian):
    thought = types.Part(text=f"It is {SECRET}", thought=True, thought_signature=b"signed")
    model = Local(script=[said([thought, types.Part(text="Fine.")])])
    guardian.on("modelCallRequest").redact(SECRET)
    chat = Chat(guardian.guard(send_content=True), agent(model))
    assert [await chat.say(), await chat.say()][-1] == "Done."
    assert [part.text for part in model.requests[-1].contents[1].parts] == ["Fine."]


STREAMS = {
    "repeated": [said("It is zq41", partial=True), said("11secret", partial=True), said(f"It is {SECRET}")],
    "only_partials": [said("It is zq41", partial=True), said("11secret", partial=True)],
    "different": [said(f"It is {SECRET}", partial=True), said("Never mind.")],
}


@pytest.mark.parametrize("shape", STREAMS)
async def test_a_redacted_stream_keeps_no_copy(guardian, shape):
    guardian.on("modelCallResult").redact(SECRET)
    stream = [response.model_copy(update={"custom_metadata": {"raw": SECRET}}) for response in STREAMS[shape]]
    chat = Chat(guardian.guard(send_content=True), agent(Local(script=[stream]), output_key="answer"))
    await chat.say(config=SSE)
    assert texts(event for event in chat.events if event.partial) == "It is [REDACTED]"
    assert "zq41" not in await chat.everything()
    assert json.dumps(guardian.received("modelCallResult")[0].payload).count(SECRET) == 1


async def test_a_redacted_call_keeps_its_signature(guardian):
    guardian.on("modelCallResult").redact(SECRET)
    call = calls("missing", key=SECRET)
    call.content.parts[0].thought_signature = b"\xff\xfe"
    chat = Chat(guardian.guard(send_content=True), agent(Local(script=[call])))
    await chat.say()
    part = chat.events[0].content.parts[0]
    assert (part.function_call.args, part.thought_signature) == ({"key": "[REDACTED]"}, b"\xff\xfe")


async def test_an_error_response_is_a_failed_call(guardian):
    failed = said("").model_copy(update={"content": None, "error_code": "OVERLOADED"})
    chat = Chat(guardian.guard(), agent(Local(script=[failed])))
    await chat.say()
    result = guardian.received("modelCallResult")[0].payload
    assert (result["exit_status"], result["error_type"]) == ("failure", "OVERLOADED")
    assert chat.events[0].error_code == "OVERLOADED"
