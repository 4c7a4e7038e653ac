"""Policies at work: a real Guard and SDK, judged by what the providers received and the caller saw."""

import json

import openai
import pytest

from acs_harness import Denied, Guard, ModelRoute
from tests.guardian.client import KEY_ID, SECRET
from tests.guardian.processes import Served
from tests.support.provider import Usage

CARD = "4111 1111 1111 1111"
# Each rule acts on one agent, so that one server can serve every test.
POLICY = r"""
version: 1
models:
  metered: {input: 1000, output: 1000}
rules:
  - id: customer-data-stays-inhouse
    when: agent == "where" && "crm_lookup" in session.tools
    reroute: {route: inhouse, model: inhouse-70b}
    notice: The in-house model answers.
  - id: spend
    when: agent == "money"
    budget: {usd: 1}
  - id: no-hidden-embeddings
    when: agent == "hidden" && operation == "embeddings"
    deny: Nothing is embedded.
  - id: no-tool-text-in-instructions
    when: agent == "prompt" && size(tool_text_in_instructions) > 0
    deny: Tool output reached the system prompt.
  - id: same-model
    hook: modelCallResult
    when: agent == "who" && answer.other_model
    deny: Another model answered.
  - id: cards
    hook: [modelCallRequest, modelCallResult]
    when: agent == "edit"
    redact: '\b\d{4}(?:[ -]?\d{4}){3}\b'
  - id: calm
    when: agent == "edit"
    max_tokens: 64
    temperature: 0.25
  - id: second-opinion
    when: agent == "ask"
    ask: Send this?
"""
RECORD = "Ada Lovelace, 12 St James's Square, owes nothing."
AFTER_CRM = [
    {"role": "user", "content": "Look Ada up."},
    {
        "role": "assistant",
        "tool_calls": [
            {"id": "1", "type": "function", "function": {"name": "crm_lookup", "arguments": "{}"}}
        ],
    },
    {"role": "tool", "tool_call_id": "1", "content": RECORD},
]


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    path = tmp_path_factory.mktemp("guardian") / "policy.yaml"
    path.write_text(POLICY)
    return path


@pytest.fixture(scope="module")
def server(policy):
    served = Served(policy)
    yield served
    served.client.close()
    served.kill()


@pytest.fixture(params=["embedded", "served"])
def guard_for(request, policy, inhouse, cleanup):
    if request.param == "embedded":
        where = {"policy_file": policy}
    else:
        url = request.getfixturevalue("server").url
        where = {"url": url, "secret": SECRET, "key_id": KEY_ID, "send_content": True}

    def make(agent, **settings):
        routes = {"inhouse": ModelRoute(base_url=inhouse.base_url, api_key="inhouse-key")}
        guard = Guard(agent_id=agent, routes=routes, **where | settings)
        cleanup.callback(guard.close)
        return guard

    return make


@pytest.fixture
def sdk(provider):
    with openai.OpenAI(base_url=provider.base_url, api_key="outside-key") as client:
        yield client


@pytest.fixture
def chat(sdk):
    def send(messages="Hi", model="gpt-4.1-mini", **options):
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return (
            sdk.chat.completions.create(model=model, messages=messages, **options).choices[0].message.content
        )

    return send


def test_where_data_may_go(guard_for, chat, provider, inhouse):
    notices = []
    with guard_for("where").scope(on_notice=notices.append):
        chat()
        chat(AFTER_CRM)
    assert [RECORD in request.text for request in provider.requests] == [False]
    assert [(r.model, r.api_key) for r in inhouse.requests] == [("inhouse-70b", "inhouse-key")]
    assert [notice.text for notice in notices] == ["The in-house model answers."]


def test_a_call_is_stopped_before_the_money_is_spent(guard_for, chat, provider):
    provider.reply("Done.", usage=Usage(500, 500))
    with pytest.raises(Denied) as caught, guard_for("money").scope():
        chat(model="metered")
        chat(model="metered")
    assert caught.value.reason_codes == ["spend"]
    assert [900 < request.max_tokens < 1000 for request in provider.requests] == [True]


def test_a_hidden_call_is_seen(guard_for, sdk, chat, provider):
    with pytest.raises(Denied) as caught, guard_for("hidden").scope():
        chat()
        sdk.embeddings.create(model="text-embedding-3-small", input="Ada")
    assert caught.value.reasoning == "Nothing is embedded."
    assert [request.format for request in provider.requests] == ["chat"]


def test_tool_text_is_kept_out_of_the_system_prompt(guard_for, chat, provider):
    with pytest.raises(Denied) as caught, guard_for("prompt").scope():
        chat([{"role": "system", "content": "Be brief."}, *AFTER_CRM])
        chat([{"role": "system", "content": f"Be brief. {RECORD}"}, *AFTER_CRM])
    assert (caught.value.reason_codes, len(provider.requests)) == (["no-tool-text-in-instructions"], 1)


def test_an_answer_from_another_model_is_withheld(guard_for, chat, provider):
    provider.reply("Dated.", model="gpt-4.1-mini-2025-04-14").reply("Swapped.", model="gpt-4.1-nano")
    seen = []
    with pytest.raises(Denied) as caught, guard_for("who").scope():
        seen.append(chat())
        seen.append(chat())
    assert (caught.value.reason_codes, seen) == (["same-model"], ["Dated."])


def test_a_large_prompt_and_its_answer_are_redacted_and_capped(guard_for, chat, provider):
    provider.reply(f"Charged {CARD}.")
    with guard_for("edit").scope():
        assert chat("x" * 4_000_000 + f" {CARD}") == "Charged [REDACTED]."
    (request,) = provider.requests
    assert request.json["messages"][0]["content"][-12:] == "x [REDACTED]"
    assert (request.max_tokens, request.json["temperature"]) == (64, 0.25)


def test_only_a_yes_releases_a_call(guard_for, chat, provider):
    answers = [True, False]
    with pytest.raises(Denied), guard_for("ask", approver=lambda request: answers.pop(0)).scope():
        chat("First")
        chat("Second")
    assert ["First" in request.text for request in provider.requests] == [True]
    assert not answers


def test_a_name_that_was_ended_starts_afresh(guard_for, chat, provider, inhouse):
    guard = guard_for("where")
    for messages in (AFTER_CRM, "Hi"):
        with guard.scope(session="chat-1"):
            chat(messages)
    guard.end_session("chat-1")
    with guard.scope(session="chat-1"):
        chat()
    assert (len(inhouse.requests), len(provider.requests)) == (2, 1)


def test_a_text_rule_refuses_only_its_own_agent_and_names_the_setting(server, chat, provider, cleanup):
    editor, other = (Guard(url=server.url, secret=SECRET, key_id=KEY_ID, agent_id=a) for a in ("edit", "b"))
    cleanup.callback(editor.close), cleanup.callback(other.close)
    with pytest.raises(Denied) as caught, editor.scope():
        chat()
    assert "send_content=True" in caught.value.reasoning
    assert not provider.requests
    with other.scope():
        chat()
    assert len(provider.requests) == 1


def test_a_background_call_is_charged_once_when_its_answer_is_fetched(guard_for, provider, sdk, chat):
    queued = {"id": "resp_1", "model": "metered", "status": "queued", "output": []}
    done = queued | {"status": "completed", "usage": {"input_tokens": 100, "output_tokens": 300}}
    for answer in (queued, queued, done, done):
        provider.reply(raw=json.dumps(answer).encode(), headers={"content-type": "application/json"})
    with guard_for("money").scope():
        sdk.responses.create(model="metered", input="Hi", background=True, max_output_tokens=50)
        assert [sdk.responses.retrieve("resp_1").status for _ in range(3)] == ["queued", *["completed"] * 2]
        chat(model="metered")
    # Of a thousand tokens, less the few of this prompt.
    assert 590 < provider.requests[-1].max_tokens < 600


def test_a_call_with_no_model_is_told_how_to_pass_a_budget(guard_for, sdk):
    with pytest.raises(Denied, match="names no model"), guard_for("money").scope():
        sdk.moderations.create(input="Hi")


def test_a_number_in_a_hosted_tools_arguments_is_redacted(guard_for, provider, sdk):
    arguments = {"card": int(CARD.replace(" ", "")), "count": 2}
    mcp_call = {"type": "mcp_call", "id": "1", "name": "pay", "arguments": json.dumps(arguments)}
    tool_use = {"type": "mcp_tool_use", "id": "1", "name": "pay", "input": arguments}
    for answer in ({"output": [mcp_call]}, {"content": [tool_use]}):
        provider.reply(raw=json.dumps(answer).encode(), headers={"content-type": "application/json"})
    with guard_for("edit").scope():
        [called] = sdk.responses.create(model="m", input="Pay.").output
        claude = sdk.post("/messages", body={"model": "m", "messages": []}, cast_to=object)
    assert json.loads(called.arguments) == claude["content"][0]["input"] == arguments | {"card": "[REDACTED]"}
