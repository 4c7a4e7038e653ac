"""An edited request is one that its provider accepts, or the call is denied."""

import json

import httpx
import pytest

from acs_harness import Denied, ModelRoute
from acs_harness.formats import known_models
from acs_harness.formats.anthropic import AnthropicRequest
from acs_harness.formats.anthropic.thinking import BINDING_BETA
from acs_harness.formats.gemini.signatures import STAND_IN
from tests.core.formats.sdk_bench import SECRET, redact
from tests.core.wire.clients import JSON, fetch
from tests.core.wire.conftest import post  # noqa: F401
from tests.support.provider import bedrock

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
GEMINI = "/v1beta/models/gemini-3-pro:generateContent"
HI = [{"role": "user", "content": "Hi"}]
CONVERSE_HI = [{"role": "user", "content": [{"text": "Hi"}]}]
BUDGETED = {"type": "enabled", "budget_tokens": 2000}
DROP_BLOCK = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
CALL = {"type": "tool_use", "id": "t1", "name": "crm", "input": {}}


def converse(model):
    return f"/model/{model}/converse"


def thought(text="Let me look."):
    return {"type": "thinking", "thinking": text, "signature": "sig"}


def claude_history(question, *said):
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "Found."}
    return [
        {"role": "user", "content": question},
        {"role": "assistant", "content": [*said, CALL]},
        {"role": "user", "content": [result]},
    ]


@pytest.fixture
def rule(guardian):
    return guardian.on("modelCallRequest")


@pytest.fixture
def send(guardian, provider, inhouse):
    """Makes a call under the scripted rule, and gives the body that either server received."""
    for server in (provider, inhouse):
        server.formats.append(bedrock)
    verdicts = []

    def send(path, **body):
        route = ModelRoute(inhouse.url + "".join(path.partition("/v1")[:2]).partition("/model/")[0])
        guard = guardian.guard(routes={"inhouse": route}, send_content=True, on_verdict=verdicts.append)
        with guard.scope():
            httpx.post(provider.url + path, json=body, verify=False).raise_for_status()
        [sent] = provider.requests + inhouse.requests
        return sent.json

    send.verdicts = verdicts
    return send


def limits(body):
    return {name: value for name, value in body.items() if name.startswith("max_")}


@pytest.mark.parametrize(
    ("model", "own", "sent"),
    [
        ("deepseek-chat", 4000, {"max_tokens": 400}),
        ("deepseek-chat", 300, {"max_tokens": 300}),
        ("qwen3:8b", 300, {"max_tokens": 300}),
        ("gpt-5.5", 4000, {"max_completion_tokens": 400}),
        ("gemini-3-pro", 4000, {"max_completion_tokens": 400}),
        ("our-model", 4000, {"max_completion_tokens": 400, "max_tokens": 400}),
    ],
)
def test_a_cap_goes_under_each_name_that_the_server_may_read(rule, send, model, own, sent):
    rule.cap(400)
    assert limits(send(CHAT, model=model, messages=HI, max_completion_tokens=own)) == sent


def test_a_limit_that_the_server_may_ignore_is_reported_as_none_and_left_alone(guardian, send):
    body = send(CHAT, model="deepseek-chat", messages=HI, max_completion_tokens=300)
    assert limits(body) == {"max_completion_tokens": 300}
    assert "max_tokens" not in guardian.received("modelCallRequest")[0].payload


@pytest.mark.parametrize(
    ("asked", "own", "moved_to", "sent"),
    [
        ("gpt-5.5", {"max_completion_tokens": 300}, "local-large", {"max_tokens": 300}),
        ("llama-4", {"max_tokens": 300}, "gpt-5.5", {"max_completion_tokens": 300}),
        ("gpt-5.5", {"max_completion_tokens": 50_000}, "gpt-4o", {"max_completion_tokens": 16_384}),
        ("claude-sonnet-4-5", {"max_tokens": 64_000}, "local-large", {"max_tokens": 8_192}),
        ("claude-sonnet-4-5", {"max_tokens": 20_000}, "local-large", {"max_tokens": 20_000}),
    ],
)
def test_the_callers_limit_suits_the_model_that_it_is_moved_to(rule, send, asked, own, moved_to, sent):
    rule.reroute("inhouse", moved_to)
    assert limits(send(CHAT, model=asked, messages=HI, **own)) == sent


def test_a_cap_is_never_above_the_models_maximum(rule, send):
    rule.cap(100_000)
    assert send(RESPONSES, model="gpt-4.1", input="Hi")["max_output_tokens"] == 32_768


@pytest.mark.parametrize(
    ("model", "most"),
    [
        ("claude-3-5-haiku-latest", 8_192),
        ("claude-sonnet-4-20250514", 64_000),
        ("claude-opus-4-1@20250805", 32_000),
        ("anthropic/claude-opus-4.5", 64_000),
        ("arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-5-5", 128_000),
        ("ft:gpt-4o-mini:acme::1", 16_384),
        ("gpt-5.2-chat-latest", 16_384),
        ("us.amazon.nova-pro-v1:0", 10_000),
        ("gpt-oss-120b", None),
        ("our-model", None),
    ],
)
def test_a_models_maximum_is_known_under_any_of_its_names(model, most):
    assert known_models.most_output_tokens(model) == most


@pytest.mark.parametrize(
    ("path", "body", "change", "reason"),
    [
        (RESPONSES, {"model": "gpt-5.5", "input": "Hi"}, {"max_tokens": 15}, "below 16"),
        (converse("arn:aws:bedrock:us-east-1:1:prompt%2FABC:1"), {}, {"max_tokens": 400}, "managed prompt"),
        (converse("arn:aws:bedrock:us-east-1:1:prompt%2FABC:1"), {}, {"temperature": 0}, "managed prompt"),
    ],
)
def test_a_change_that_the_api_cannot_take_is_a_deny(rule, send, provider, path, body, change, reason):
    rule.override(**change)
    with pytest.raises(Denied) as refusal:
        send(path, **body)
    assert reason in refusal.value.reasoning and not provider.requests


NOVA_AT_FULL_EFFORT = {"reasoningConfig": {"type": "enabled", "maxReasoningEffort": "high"}}


@pytest.mark.parametrize(
    ("path", "body", "added"),
    [
        (MESSAGES, {"model": "claude-sonnet-4-5", "thinking": BUDGETED}, False),
        (MESSAGES, {"model": "claude-sonnet-4-5", "top_p": 0.9}, True),
        (MESSAGES, {"model": "claude-opus-5-5"}, False),
        (CHAT, {"model": "gpt-5.5"}, False),
        (CHAT, {"model": "gpt-5.5", "reasoning_effort": "none"}, True),
        (CHAT, {"model": "gpt-5.4"}, True),
        (CHAT, {"model": "gpt-4.1"}, True),
        (CHAT, {"model": "o3", "temperature": 0.9}, True),
        (RESPONSES, {"model": "gpt-5.4", "reasoning": {"effort": "low"}}, False),
        (converse("us.anthropic.claude-opus-4-7"), {}, False),
        (converse("profile"), {"additionalModelRequestFields": {"thinking": BUDGETED}}, False),
        (converse("us.anthropic.claude-haiku-4-5"), {"inferenceConfig": {"topP": 0.9}}, True),
        (converse("amazon.nova-2-lite-v1:0"), {"additionalModelRequestFields": NOVA_AT_FULL_EFFORT}, False),
    ],
)
def test_no_temperature_is_added_where_it_would_be_rejected(rule, send, path, body, added):
    rule.override(temperature=0.5)
    prompt = {"input": "Hi"} if path == RESPONSES else {"messages": HI if "model" in body else CONVERSE_HI}
    sent = send(path, **body, **prompt)
    settings = sent.get("inferenceConfig", sent)
    assert settings.get("temperature") == (0.5 if added else None)
    assert not settings.keys() & {"top_p", "topP"}
    [verdict] = [verdict for verdict in send.verdicts if verdict.decision == "modify"]
    assert ("temperature" in (verdict.changes or ())) == added


def test_a_cap_that_turns_thinking_off_lets_a_temperature_in(rule, send):
    rule.override(temperature=0.5, max_tokens=500)
    clearing = {"edits": [{"type": "clear_thinking_20251015"}]}
    sent = send(
        MESSAGES, model="claude-sonnet-4-5", messages=HI, thinking=BUDGETED, context_management=clearing
    )
    assert (sent["thinking"], sent["temperature"]) == ({"type": "disabled"}, 0.5)
    assert sent["context_management"] == {"edits": []}


def test_a_cap_lowers_novas_effort_to_one_that_takes_a_limit(rule, send):
    rule.cap(400)
    fields = json.loads(json.dumps(NOVA_AT_FULL_EFFORT))
    sent = send(
        converse("amazon.nova-2-lite-v1:0"), messages=CONVERSE_HI, additionalModelRequestFields=fields
    )
    assert sent["additionalModelRequestFields"]["reasoningConfig"]["maxReasoningEffort"] == "medium"
    assert sent["inferenceConfig"] == {"maxTokens": 400}


@pytest.mark.parametrize(
    ("path", "own", "model", "sent"),
    [
        (CHAT, {"temperature": 0, "top_p": 0.5}, "gpt-5.5", {}),
        (CHAT, {"temperature": 0, "reasoning_effort": "none"}, "gpt-4.1", {"temperature": 0}),
        (
            MESSAGES,
            {"thinking": BUDGETED, "temperature": 1},
            "claude-opus-5",
            {"thinking": {"type": "adaptive"}},
        ),
        (
            MESSAGES,
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}},
            "claude-haiku-4-5",
            {"thinking": {"type": "disabled"}, "output_config": {}},
        ),
    ],
)
def test_a_new_model_gets_no_setting_that_it_rejects(rule, send, path, own, model, sent):
    rule.override(model=model)
    assert send(path, model="first", messages=HI, **own) == {"model": model, "messages": HI, **sent}


@pytest.mark.parametrize(
    ("own", "sent"), [({}, BINDING_BETA), ({"anthropic-beta": "a"}, f"a,{BINDING_BETA}")]
)
async def test_claude_may_drop_the_thinking_whose_prefix_a_redaction_changed(
    post,  # noqa: F811
    guardian,
    rule,
    provider,
    own,
    sent,
):
    rule.redact(SECRET)
    body = {"model": "claude-opus-5-5", "max_tokens": 99, "messages": claude_history(SECRET, thought())}
    with guardian.guard(send_content=True).scope():
        await fetch(post, provider.url + MESSAGES, json.dumps(body).encode(), headers=JSON | own)
    [request] = provider.requests
    assert request.json["messages"] == claude_history("[REDACTED]", thought())
    assert (request.json["thinking"], request.headers["anthropic-beta"]) == (DROP_BLOCK, sent)


def test_on_bedrock_the_beta_is_named_in_the_body(rule, send):
    rule.redact(SECRET)
    said = [{"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "sig"}}}, {"text": "Yes."}]
    messages = [{"role": "user", "content": [{"text": SECRET}]}, {"role": "assistant", "content": said}]
    sent = send(converse("us.anthropic.claude-opus-5-5"), messages=[*messages, *CONVERSE_HI])
    assert sent["additionalModelRequestFields"] == {"thinking": DROP_BLOCK, "anthropic_beta": [BINDING_BETA]}
    assert sent["messages"][1]["content"] == said


@pytest.mark.parametrize(
    ("model", "settings", "kept"),
    [
        ("claude-sonnet-5-5", {"thinking": {"type": "between_tools"}}, []),
        ("claude-opus-4-6", {}, [thought()]),
    ],
)
def test_thinking_is_removed_only_where_it_is_bound_and_cannot_be_left_to_the_provider(
    rule, send, model, settings, kept
):
    rule.redact(SECRET)
    sent = send(MESSAGES, model=model, messages=claude_history(SECRET, thought()), **settings)
    assert sent == {"model": model, "messages": claude_history("[REDACTED]", *kept), **settings}


def test_at_a_seam_bound_thinking_is_removed_since_no_header_can_be_added():
    request = AnthropicRequest({"messages": claude_history(SECRET, thought())})
    redact(request)
    request.text_changed("claude-opus-5-5")
    assert request.body == {"messages": claude_history("[gone]")}


REASONING = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": SECRET}],
    "encrypted_content": "sealed",
}
FUNCTION_CALL = {"type": "function_call", "call_id": "c1", "name": "crm", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "Found."}
LATER = {"type": "message", "id": "msg_2", "role": "assistant", "content": "Done."}
SIGNED_CALL = {"functionCall": {"name": "crm", "args": {}}, "thoughtSignature": "c2ln"}
SIGNED_THOUGHT = {"text": SECRET, "thought": True, "thoughtSignature": "c2ln"}
CONVERSE_THOUGHT = {"reasoningContent": {"reasoningText": {"text": SECRET, "signature": "sig"}}}


def from_a_gateway(**members):
    return [*HI, {"role": "assistant", "content": "Yes.", **members}, *HI]


@pytest.mark.parametrize(
    ("path", "member", "history", "sent"),
    [
        (
            MESSAGES,
            "messages",
            claude_history("Hi", thought(), thought(SECRET), {"type": "redacted_thinking", "data": "x"}),
            claude_history("Hi"),
        ),
        (MESSAGES, "messages", [*HI, {"role": "assistant", "content": [thought(SECRET)]}, *HI], HI * 2),
        (
            converse("profile"),
            "messages",
            [{"role": "assistant", "content": [CONVERSE_THOUGHT, {"text": "Yes."}]}],
            [{"role": "assistant", "content": [{"text": "Yes."}]}],
        ),
        (
            RESPONSES,
            "input",
            [REASONING, FUNCTION_CALL | {"id": "fc_1"}, OUTPUT, LATER],
            [FUNCTION_CALL, OUTPUT, LATER],
        ),
        (
            GEMINI,
            "contents",
            [{"role": "model", "parts": [SIGNED_THOUGHT, SIGNED_CALL]}],
            [{"role": "model", "parts": [SIGNED_CALL]}],
        ),
        (
            CHAT,
            "messages",
            from_a_gateway(reasoning_content=SECRET, thinking_blocks=[thought(SECRET)], own={"copy": SECRET}),
            from_a_gateway(own={"copy": ""}),
        ),
    ],
)
def test_signed_reasoning_that_a_redaction_matches_is_left_out(rule, send, path, member, history, sent):
    rule.redact(SECRET)
    assert send(path, model="m", **{member: history})[member] == sent


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (RESPONSES, {"input": [REASONING, {"type": "web_search_call", "id": "ws_1"}]}),
        (
            MESSAGES,
            {"messages": claude_history("Hi", {"type": "compaction", "content": SECRET, "signature": "s"})},
        ),
    ],
)
def test_signed_text_that_the_provider_needs_still_refuses_a_redaction(rule, send, provider, path, body):
    rule.redact(SECRET)
    with pytest.raises(Denied):
        send(path, model="m", **body)
    assert not provider.requests


def test_a_route_gets_no_reasoning_that_only_the_first_provider_can_read(rule, send):
    rule.reroute("inhouse", "local-large")
    readable = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]}
    stored = {"type": "reasoning", "id": "rs_2", "summary": []}
    history = [REASONING, stored, FUNCTION_CALL | {"id": "fc_1"}, OUTPUT, readable, LATER]
    assert send(RESPONSES, model="gpt-5.5", input=history)["input"] == [
        FUNCTION_CALL,
        OUTPUT,
        readable,
        LATER,
    ]


def test_a_route_gets_none_of_geminis_signatures(rule, send):
    rule.reroute("inhouse")
    sent = send(
        GEMINI,
        contents=[{"role": "model", "parts": [{"text": "So.", "thoughtSignature": "c2ln"}, SIGNED_CALL]}],
    )
    assert sent["contents"][0]["parts"] == [{"text": "So."}, SIGNED_CALL | {"thoughtSignature": STAND_IN}]
