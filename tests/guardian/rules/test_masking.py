"""`mask` as an application meets it: a real Guardian, the OpenAI SDK and a provider on loopback."""

import base64
import json
import logging
import re
import threading
from contextlib import closing
from urllib.parse import quote

import anthropic
import openai
import pytest

from acs_harness import ConfigError, Denied, Guard, cli
from acs_harness.masking import memory
from acs_harness.protocol.placeholders import PLACEHOLDER
from tests.core.toy import ToyModel, run_agent
from tests.guardian.client import KEY_ID, SECRET, Session
from tests.support.provider import Answer, ToolCall

EMAIL = "ada@example.com"
NAME = "Ada Lovelace"
RECORD = json.dumps({"customer_name": NAME})
MASK = "- {id: personal, mask: {detect: [email], keys: [customer_name]}}"


def placeholders(request):
    return re.findall(PLACEHOLDER, request.text)


def echo(request):
    return Answer(request.json["messages"][-1]["content"])


def calling(*tools, key=lambda request: placeholders(request)[0]):
    return lambda request: Answer(tool_calls=[ToolCall(tool, {"to": key(request)}) for tool in tools])


@pytest.fixture
def guard_under(write_policy, cleanup):
    def make(rules=MASK, head="", **settings):
        return cleanup.enter_context(closing(Guard(policy_file=write_policy(rules, head), **settings)))

    return make


@pytest.fixture
def client(provider):
    with openai.OpenAI(base_url=provider.base_url, api_key="key", max_retries=0) as client:
        yield client


@pytest.fixture
def ask(provider, client):
    """Returns the answer's message. Without `answer`, the model repeats the last thing it was sent."""

    def ask(*messages, answer=echo, model="m", **settings):
        provider.reply(answer)
        messages = [{"role": "user", "content": each} if isinstance(each, str) else each for each in messages]
        return client.chat.completions.create(model=model, messages=messages, **settings).choices[0].message

    return ask


@pytest.fixture
def sent(provider):
    """The text of each message that the provider last received."""
    return lambda: [message.get("content") for message in provider.requests[-1].json["messages"]]


def arguments_of(message):
    return {call.function.name: json.loads(call.function.arguments)["to"] for call in message.tool_calls}


@pytest.mark.parametrize("form", ["embedded", "served"])
def test_the_provider_gets_a_placeholder_and_the_caller_the_value(
    form, guard_under, write_policy, serve, provider, client, ask, sent
):
    if form == "served":
        url = serve(write_policy(MASK)).url
        guard = Guard(url=url, secret=SECRET, key_id=KEY_ID, send_content=True)
    else:
        guard = guard_under()
    with closing(guard), guard.scope():
        assert ask(f"Write to {EMAIL}.").content == f"Write to {EMAIL}."
        assert re.fullmatch(r"Write to <EMAIL_[a-z0-9]{8}>\.", sent()[0])
        provider.reply(echo)
        stream = client.chat.completions.create(
            model="m", messages=[{"role": "user", "content": f"And {EMAIL} again"}], stream=True
        )
        text = "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)
    assert text == f"And {EMAIL} again"
    assert not [request for request in provider.requests if EMAIL in request.text]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_a_placeholder_belongs_to_one_state_tenant_user_and_value(
    store, state_in, guard_under, monkeypatch, ask, sent
):
    def placeholder(guard, text=EMAIL, **caller):
        with guard.scope(**{"tenant": "eu", "user": "u1"} | caller):
            ask(text)
        return sent()[0]

    elsewhere = guard_under()
    monkeypatch.setenv("ACS_HARNESS_STATE", state_in(store))
    first, second = guard_under(), guard_under()
    usual = placeholder(first)
    assert placeholder(second, session="other") == usual
    others = [
        placeholder(first, user="u2"),
        placeholder(first, tenant="us"),
        placeholder(first, tenant="euu", user="1"),
        placeholder(first, "Ada@example.com"),
        placeholder(elsewhere),
    ]
    assert len({usual, *others}) == 6


def test_a_value_found_as_two_kinds_has_one_placeholder(guard_under, ask, provider):
    with guard_under().scope():
        ask(json.dumps({"customer_name": EMAIL}), EMAIL)
    assert len(set(placeholders(provider.requests[0]))) == 1


def test_a_value_is_masked_wherever_it_is_a_whole_word(guard_under, ask, sent):
    texts = ["Rose's, (Rose) and \uff32ose", "Roses, Primrose, rose", "\u79c1\u306fRose\u3067\u3059", "Al"]
    with guard_under().scope():
        ask(*texts, json.dumps([{"customer_name": "Rose"}, {"customer_name": "Al", "Rose": 1}]))
    assert [re.sub(PLACEHOLDER, "#", text) for text in sent()] == [
        "#'s, (#) and #",
        "Roses, Primrose, rose",
        "\u79c1\u306f#\u3067\u3059",
        "Al",
        '[{"customer_name": "#"}, {"customer_name": "#", "#": 1}]',
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{'customer_name': \"O'Neil\", 'city': 'Oslo'}", "{'customer_name': \"#\", 'city': 'Oslo'}"),
        ("Row(customer_name='Ada L', age=41)", "Row(customer_name='#', age=41)"),
        (
            'Tool: {"customer_name": {"a": ["Ada", 7]}, "n": 1}',
            'Tool: {"customer_name": {"a": ["#", #]}, "n": 1}',
        ),
        (r'Tool: "{\"customer_name\": \"Ada\"}"', r'Tool: "{\"customer_name\": \"#\"}"'),
        (
            "Say 'customer_name': it is 'fine'. customer_name=None",
            "Say 'customer_name': it is 'fine'. customer_name=None",
        ),
    ],
)
def test_keys_are_found_in_a_repr_and_in_json_that_prose_quotes(text, expected, guard_under, ask, sent):
    with guard_under().scope():
        assert ask(text).content == text
    assert re.sub(PLACEHOLDER, "#", sent()[0]) == expected


@pytest.mark.parametrize("value", ["city", "E-123456"])
def test_names_ids_and_schemas_are_left_alone(value, guard_under, ask, provider):
    properties = {value: {"enum": [value]}, "customer_name": {"type": "string"}}
    schema = {"type": "object", "properties": properties, "required": [value]}
    call = {"id": value, "type": "function", "function": {"name": value, "arguments": '{"city": 1}'}}
    settings = {
        "tools": [{"type": "function", "function": {"name": value, "parameters": schema}}],
        "tool_choice": {"type": "function", "function": {"name": value}},
        "response_format": {"type": "json_schema", "json_schema": {"name": value, "schema": schema}},
    }
    history = [
        {"role": "user", "name": value, "content": "A string."},
        {"role": "assistant", "tool_calls": [call]},
    ]
    result = {"role": "tool", "tool_call_id": value, "content": json.dumps({"customer_name": value})}
    with guard_under(r"- {id: m, mask: {pattern: 'E-\d{6}', keys: [customer_name]}}").scope():
        ask(*history, result, prediction={"type": "content", "content": value}, **settings)
    [request] = provider.requests
    assert {name: request.json[name] for name in settings} == settings
    assert request.json["messages"][:2] == history
    assert request.json["messages"][2]["tool_call_id"] == value
    assert value not in request.json["messages"][2]["content"] + request.json["prediction"]["content"]


def test_a_value_stays_masked_for_its_session_and_subagents_and_no_further(guard_under, ask, sent):
    guard, summary = guard_under(), f"We spoke of {NAME}."

    def masks_summary():
        assert ask(summary).content == summary
        return NAME not in sent()[0]

    with guard.scope(session="chat"):
        ask(RECORD)
    assert run_agent(guard, masks_summary, session="chat", agent="acs-harness")
    assert run_agent(guard, lambda: run_agent(guard, masks_summary), session="chat", agent="acs-harness")
    assert run_agent(guard, lambda: (run_agent(guard, lambda: ask(RECORD)), masks_summary())[1])
    with guard.scope(session="another"):
        assert not masks_summary()
    guard.end_session("chat")
    with guard.scope(session="chat"):
        assert not masks_summary()


def test_a_known_value_is_masked_in_json_numbers_and_files(guard_under, ask, sent):
    csv = base64.b64encode(f"name\n{NAME}\n".encode()).decode()
    nested = json.dumps({"rows": json.dumps([f"Dear\n{NAME}", 90210]), "mime_type": "text/csv", "data": csv})
    with guard_under().scope():
        ask(json.dumps({"customer_name": [NAME, 90210]}))
        ask(nested)
    masked = json.loads(sent()[0])
    assert [re.sub(PLACEHOLDER, "#", item) for item in json.loads(masked["rows"])] == ["Dear\n#", "#"]
    assert re.fullmatch(f"name\n{PLACEHOLDER}\n", base64.b64decode(masked["data"]).decode())


def test_many_values_are_found_like_a_few(guard_under, ask, sent):
    names = [f"Ada No{number}" for number in range(200)]
    with guard_under().scope():
        ask(json.dumps({"customer_name": names}))
        assert ask(" and ".join(names)).content == " and ".join(names)
    assert len(set(re.findall(PLACEHOLDER, sent()[0]))) == 200 and "Ada" not in sent()[0]


def test_a_session_forgets_its_oldest_values_past_the_limit(guard_under, ask, sent, monkeypatch):
    monkeypatch.setattr(memory, "MAX_MASKED_VALUES", 3)
    with guard_under().scope():
        ask(json.dumps({"customer_name": ["Anna", "Bert", "Cleo", "Dora"]}))
        ask("Anna Bert Cleo Dora")
    assert re.sub(PLACEHOLDER, "#", sent()[0]) == "Anna Bert # #"


def test_only_the_rules_that_hold_keep_their_values_masked(guard_under, ask, sent):
    rules = """
        - {id: names, when: 'model.name != "ours"', mask: {keys: [customer_name]}}
        - {id: addresses, mask: {detect: [email]}}
    """
    with guard_under(rules).scope():
        ask(RECORD)
        ask(f"{NAME}, {EMAIL}", model="ours")
    assert re.fullmatch(f"{NAME}, {PLACEHOLDER}", sent()[0])


def test_a_planted_placeholder_yields_nothing(guard_under, ask, sent):
    guard = guard_under()
    with guard.scope(session="chat", user="ada"):
        ask(EMAIL)
        [planted] = sent()
        with guard.scope(user="eve"):
            assert ask(planted).content == planted
    for caller in ({"session": "chat", "user": "eve"}, {"session": "other", "user": "ada"}):
        with guard.scope(**caller):
            assert ask(planted).content == planted
    with guard.scope(session="chat", user="ada"):
        assert ask(planted).content == EMAIL


def test_a_subagent_for_another_person_restores_nothing_of_its_parents(guard_under, ask, sent):
    guard = guard_under()

    def parent():
        ask(EMAIL)
        [planted] = sent()
        for user, expected in (("ada", EMAIL), ("eve", planted)):
            with guard.scope(user=user):
                assert ask(planted).content == expected

    run_agent(guard, parent, user="ada")


def test_a_call_outside_a_turn_restores_only_its_own_request(guard_under, ask, sent):
    guard, answers = guard_under(), []

    def two_calls():
        answers.append(ask(EMAIL).content)
        answers.append(ask(sent()[0]).content)

    with guard.scope():
        thread = threading.Thread(target=two_calls)
        thread.start()
        thread.join()
    guard.install()
    two_calls()
    assert answers == [EMAIL, sent()[0]] * 2


def test_a_tool_gets_a_value_only_if_each_rule_that_found_it_says_so(guard_under, ask, sent):
    rules = """
        - {id: wide, mask: {detect: [email], tools: [send, log]}}
        - {id: narrow, mask: {keys: [customer_name], tools: [send]}}
    """
    with guard_under(rules).scope():
        given = arguments_of(ask(EMAIL, answer=calling("send", "log", "search")))
        [placeholder] = sent()
        assert given == {"send": EMAIL, "log": EMAIL, "search": placeholder}
        given = arguments_of(ask(json.dumps({"customer_name": EMAIL}), answer=calling("send", "log")))
        assert given == {"send": EMAIL, "log": placeholder}


@pytest.mark.parametrize("together", [True, False], ids=["one request", "a later request"])
def test_a_value_is_masked_whole_where_a_rule_finds_only_a_part_of_it(together, guard_under, ask, sent):
    contact = f"{NAME} <{EMAIL}>"
    record, prose = json.dumps({"customer_name": contact}), f"Ask {contact}, or just {EMAIL}."
    with guard_under().scope():
        if not together:
            ask(record)
        assert ask(*[record] * together, prose).content == prose
    assert re.fullmatch(r"Ask <VALUE_\w+>, or just <EMAIL_\w+>\.", sent()[-1])


def test_a_match_that_takes_in_a_placeholders_bracket_is_not_masked(guard_under, ask, sent):
    with guard_under(r"- {id: m, mask: {pattern: '<\w+'}}").scope():
        ask("Hi <VALUE_k3f9a2b7>")
    assert sent() == ["Hi <VALUE_k3f9a2b7>"]


def test_a_placeholder_in_the_history_is_not_masked_again(guard_under, ask, sent):
    with guard_under("- {id: m, mask: {pattern: '[a-z0-9]{8}', keys: [customer_name]}}").scope():
        ask(RECORD)
        [once] = sent()
        ask(once)
    assert json.loads(sent()[0]).popitem()[1] == json.loads(once).popitem()[1]


@pytest.mark.parametrize(
    ("mangle", "wanted"),
    [
        (lambda placeholder: placeholder[1:-1], EMAIL),
        (str.upper, EMAIL),
        (str.lower, EMAIL),
        (lambda placeholder: f"/find?q={quote(placeholder)}", "/find?q=ada%40example.com"),
    ],
    ids=["bare", "upper", "lower", "in a URL"],
)
def test_a_tool_gets_the_value_of_a_placeholder_that_the_model_rewrote(mangle, wanted, guard_under, ask):
    with guard_under().scope():
        answer = ask(EMAIL, answer=calling("send", key=lambda request: mangle(placeholders(request)[0])))
    assert arguments_of(answer) == {"send": wanted}


@pytest.mark.parametrize("around", ['{"to": "%s"}', "[Write](mailto:%s)"])
def test_an_answer_gets_the_value_of_a_placeholder_that_lost_its_brackets(around, guard_under, ask):
    with guard_under().scope():
        answer = ask(EMAIL, answer=lambda request: Answer(around % placeholders(request)[0][1:-1]))
    assert answer.content == around % EMAIL


def test_a_value_can_be_a_key_of_a_tools_arguments(guard_under, ask, provider):
    def pays(request):
        return Answer(tool_calls=[ToolCall("pay", {"to": {placeholders(request)[0]: 5}})])

    with guard_under().scope():
        answer = ask(EMAIL, answer=pays)
        assert arguments_of(answer) == {"pay": {EMAIL: 5}}
    with guard_under().scope():
        ask(answer.model_dump(exclude_none=True), "Go on.")
    assert EMAIL not in provider.requests[-1].text and len(placeholders(provider.requests[-1])) == 1


@pytest.mark.parametrize("made_up", ["<EMAIL_abcdefgh>", "<EMAIL_1>", "<PHONE_k3f9a2b7>", "EMAIL_k3f9a2b7"])
@pytest.mark.parametrize("prompt", [EMAIL, "Nothing personal."])
def test_a_made_up_placeholder_stays_in_text_and_reaches_no_trusted_tool(made_up, prompt, guard_under, ask):
    verdicts = []
    guard = guard_under("- {id: m, mask: {detect: [email], tools: [send]}}", on_verdict=verdicts.append)
    with pytest.raises(Denied) as caught, guard.scope():
        assert ask(prompt, answer=Answer(made_up)).content == made_up
        assert arguments_of(ask(prompt, answer=calling("log", key=lambda _: made_up))) == {"log": made_up}
        ask(prompt, answer=calling("send", key=lambda _: made_up))
    assert caught.value.reason_codes == ["placeholder_unknown"]
    [line] = [verdict for verdict in verdicts if verdict.blocked]
    assert (line.event, line.request_id) == ("harness_refusal", caught.value.request_id)
    assert sum(bool(verdict.usage) for verdict in verdicts) == 3


def test_a_templates_own_words_are_no_placeholders(guard_under, ask):
    template = "postgres://<DB_username>@<DB_hostname>/<EMAIL_list> EMAIL_abcd2345"
    with guard_under().scope():
        assert arguments_of(ask(EMAIL, answer=calling("write", key=lambda _: template))) == {
            "write": template
        }


@pytest.mark.parametrize("wrap", ["{}", "```json\n{}\n```"])
def test_structured_output_stays_valid(wrap, guard_under, ask):
    name = 'Ada "Al"\\\nLovelace'

    def as_go_writes_it(request):
        return Answer(wrap.format(json.dumps({"who": placeholders(request)[0]}).replace("<", "\\u003c")))

    with guard_under().scope():
        text = ask(json.dumps({"customer_name": name}), answer=as_go_writes_it).content
    assert text == wrap.format(json.dumps({"who": name}))


def test_the_answer_is_judged_with_its_values(guard_under, ask):
    rule = "- {id: no-ada, hook: modelCallResult, when: 'text.contains(\"ada@\")', deny: No.}"
    with pytest.raises(Denied) as caught, guard_under(f"{MASK}\n{rule}").scope():
        ask(EMAIL)
    assert caught.value.reason_codes == ["no-ada"]


@pytest.mark.parametrize("pattern", [r"ada@example\.com", "example", r"com or \w+"])
def test_redact_wins(pattern, guard_under, ask, sent):
    rule = f"- {{id: gone, hook: modelCallRequest, redact: '{pattern}'}}"
    with guard_under(f"{MASK}\n{rule}").scope():
        answer = ask(f"bob@corp.org or {EMAIL} or else").content
    assert re.fullmatch(rf"{PLACEHOLDER} or \[REDACTED\]( or else)?", sent()[0])
    assert answer.startswith("bob@corp.org or [REDACTED]")


def test_a_call_with_no_answer_to_restore_is_redacted(guard_under, ask, client, provider):
    with guard_under().scope():
        ask(RECORD)
        client.embeddings.create(model="e", input=[f"{NAME} is {EMAIL}"])
    assert provider.requests[-1].json["input"] == ["[VALUE] is [EMAIL]"]


def test_signed_reasoning_and_hosted_tools_are_left_as_the_model_wrote_them(guard_under, provider):
    def thinks(request):
        [placeholder] = set(placeholders(request))
        blocks = [
            {"type": "thinking", "thinking": f"{placeholder}, or bob@corp.org?", "signature": "sig"},
            {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": placeholder}},
            {"type": "text", "text": placeholder},
        ]
        written.append(blocks)
        return Answer(raw=json.dumps({"type": "message", "role": "assistant", "content": blocks}).encode())

    written, history = [], [{"role": "user", "content": EMAIL}]
    provider.reply(thinks, times=2)
    with guard_under().scope(), anthropic.Anthropic(base_url=provider.url, api_key="key") as client:
        answer = client.messages.create(model="m", max_tokens=9, messages=history)
        blocks = [block.model_dump(exclude_none=True) for block in answer.content]
        assert blocks == [*written[0][:2], {"type": "text", "text": EMAIL}]
        history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": "Go on."}]
        client.messages.create(model="m", max_tokens=9, messages=history)
    assert provider.requests[1].json["messages"][1]["content"] == written[0]


def test_history_that_the_provider_holds_is_restored_in_its_session(guard_under, client, provider):
    guard = guard_under()
    with guard.scope(session="chat"):
        first = client.responses.create(model="m", input=EMAIL)
    provider.reply(placeholders(provider.requests[0])[0])
    with guard.scope(session="chat"):
        assert (
            client.responses.create(model="m", input="Who?", previous_response_id=first.id).output_text
            == EMAIL
        )


def test_the_seam_gate_masks_and_restores(guard_under):
    model = ToyModel(lambda: model.received[-1]["messages"][0]["content"])
    assert run_agent(guard_under(), lambda: model.ask(f"Hello, {EMAIL}")) == f"Hello, {EMAIL}"
    assert EMAIL not in str(model.received)


def test_two_guards_each_restore_their_own(guard_under, ask, provider):
    prompt = json.dumps({"customer_name": f"{NAME} <{EMAIL}>"})
    outer = guard_under("- {id: a, mask: {keys: [customer_name]}}")
    with outer.scope(), guard_under("- {id: b, mask: {detect: [email]}}").scope():
        assert ask(prompt).content == prompt
    assert NAME not in provider.requests[0].text


@pytest.mark.parametrize("how", ["rule", "harness"])
def test_watching_changes_nothing(how, guard_under, ask, sent):
    verdicts = []
    rules = MASK.replace("}}", "}, watch: true}") if how == "rule" else MASK
    guard = guard_under(rules, mode="watch" if how == "harness" else "enforce", on_verdict=verdicts.append)
    with guard.scope():
        ask(EMAIL)
    assert sent() == [EMAIL]
    [line] = [verdict for verdict in verdicts if verdict.method == "steps/modelCallRequest"]
    assert (line.watched[0]["decision"] if how == "rule" else line.decision) == "modify"


def test_a_harness_that_cannot_restore_is_refused_only_what_needs_masking(write_policy, embed):
    session = Session(embed(write_policy(MASK)).handle).start()

    def verdict(text, operation="chat"):
        content = {"input_messages": [{"role": "user", "parts": [{"type": "text", "content": text}]}]}
        return session.send("modelCallRequest", operation=operation, model={}, content=content)

    assert verdict("Hello")["decision"] == "allow" and "mask" not in verdict("Hello").get("policy_data", {})
    assert verdict(EMAIL)["decision"] == "deny" and "Upgrade" in verdict(EMAIL)["reasoning"]
    assert verdict(EMAIL, "embeddings")["modifications"]["redactions"][0]["replacement"] == "[EMAIL]"


@pytest.mark.parametrize(
    "mask",
    [
        "all",
        {"rules": [{"id": "m"}]},
        {"rules": [{"id": "m", "values": {"ada": EMAIL}}]},
        {"rules": [{"id": "m", "values": {}, "tools": "send"}]},
        {"rules": [{"id": rule, "values": {"<EMAIL_abcd2345>": rule}} for rule in ("one", "other")]},
    ],
)
def test_a_mask_that_cannot_be_followed_is_a_deny(mask, guardian):
    guardian.on("hello").reply({"x_harness": {"mask": True}})
    guardian.on("modelCallRequest").reply({"policy_data": {"mask": mask}})
    model = ToyModel()
    with pytest.raises(Denied) as caught:
        run_agent(guardian.guard(send_content=True), model.ask)
    assert (caught.value.reason_codes, model.received) == (["modify_unsupported"], [])
    assert EMAIL not in caught.value.reasoning


def test_another_guardians_member_of_that_name_is_ignored(guardian):
    guardian.on("modelCallRequest").reply({"policy_data": {"mask": "all"}})
    assert run_agent(guardian.guard(), ToyModel().ask) == "Fine."


@pytest.mark.parametrize(("mode", "changed"), [("watch", 0), ("enforce", 2)])
def test_the_report_says_which_agent_sends_which_kind_where(
    mode, changed, guard_under, ask, provider, tmp_path, capsys
):
    audit = str(tmp_path / "audit.jsonl")
    with guard_under(mode=mode, audit_file=audit, agent_id="billing").scope():
        ask(f"{EMAIL}, bob@example.com")
        ask("Hello")
        ask(EMAIL)
    assert cli.main(["report", audit, "--json"]) == 0
    where = {"agent": "billing", "kind": "email", "destination": f"127.0.0.1:{provider.port}"}
    counts = {"calls": 2, "values": 3, "blocked": 0, "changed": changed}
    assert json.loads(capsys.readouterr().out)["found"] == [where | counts]
    assert cli.main(["report", audit]) == 0
    assert "billing: email to 127.0.0.1" in capsys.readouterr().out


def test_no_value_is_in_any_record(guard_under, ask, provider, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("ACS_HARNESS_STATE", str(tmp_path / "state.db"))
    caplog.set_level(logging.DEBUG, "acs_harness")
    verdicts = []
    guard = guard_under(audit_file=tmp_path / "audit.jsonl", on_verdict=verdicts.append)
    with pytest.raises(Denied) as caught, guard.scope(session="chat"):
        ask(EMAIL, RECORD, answer=calling("send"))
        ask(EMAIL, answer=calling("send", key=lambda _: "<EMAIL_abcd2345>"))
    files = "".join(path.read_text(encoding="latin-1") for path in tmp_path.iterdir())
    records = files + caplog.text + repr(verdicts) + repr(vars(caught.value))
    assert "personal" in files and "placeholder_unknown" in files
    assert not [secret for secret in (EMAIL, NAME, *placeholders(provider.requests[0])) if secret in records]


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ("mask: {tools: [send]}", "nothing to find"),
        ("mask: {detect: [emial]}", "emial"),
        ("mask: {pattern: '('}", "pattern"),
        ("mask: {detect: [email], with: x}", "with"),
        ("mask: {detect: [email]}, hook: agentResponse", "modelCallRequest"),
    ],
)
def test_a_mistake_is_named(rule, complaint, guard_under):
    with pytest.raises(ConfigError, match=complaint):
        guard_under(f"- {{id: m, {rule}}}")
