"""A detector behind a URL. The scripted server plays one that is sound, slow, down or garbled."""

import asyncio
import base64
import json
import re
import threading
from contextlib import closing
from uuid import uuid4

import openai
import pytest

from acs_harness import Guard
from tests.guardian.client import Session, over_http, user_says
from tests.support.provider import Answer, Provider

NAME = "Ada Lovelace"
REDACT = "- {id: r, hook: [modelCallRequest, toolCallResult], redact: {detect: [person]}}"


def entity(start, end, score=0.85, kind="PERSON"):
    return {"entity_type": kind, "start": start, "end": end, "score": score}


def finding(entities_in):
    return lambda request: Answer(raw=json.dumps(entities_in(request.json["text"])).encode())


@pytest.fixture
def service():
    with Provider() as server:
        yield server


@pytest.fixture
def policy(service, write_policy):
    def write(rules=REDACT, answer=None, **options):
        names = finding(lambda text: [entity(*found.span()) for found in re.finditer(NAME, text)])
        service.reply(answer or names, times=None)
        # Answers are remembered by URL, and a later test's server may get the same port.
        url = f"{service.url}/analyze?test={uuid4()}"
        detector = {"url": url, "timeout": 60} | options
        return write_policy(rules, f"detectors: {json.dumps({'person': detector})}")

    return write


@pytest.fixture
def session_for(policy, embed):
    return lambda *given, **options: Session(embed(policy(*given, **options)).handle).start()


def asked(service):
    return sorted(request.json["text"] for request in service.requests)


def replacements(verdict):
    return [each["replacement"] for each in verdict["modifications"]["redactions"]]


def test_a_name_is_masked_and_restored(policy, provider):
    provider.reply(lambda request: Answer(request.json["messages"][0]["content"]))
    guard = Guard(policy_file=policy("- {id: m, mask: {detect: [person]}}"))
    prompt = f"\U0001f600 Greet {NAME}."
    with closing(guard), guard.scope(), openai.OpenAI(base_url=provider.base_url, api_key="key") as client:
        answer = client.chat.completions.create(model="m", messages=[{"role": "user", "content": prompt}])
    assert answer.choices[0].message.content == prompt
    assert re.fullmatch(r". Greet <PERSON_\w{8}>\.", provider.requests[0].json["messages"][0]["content"])


def test_the_options_reach_the_service_and_sift_its_answer(policy, service, app_client, monkeypatch):
    monkeypatch.setenv("DETECTOR_TOKEN", "t0ken\n")
    answer = finding(lambda _: [entity(0, 1, 0.6), entity(2, 3, 0.59), entity(4, 5, 1, "LOCATION")])
    path = policy(answer=answer, entities=["PERSON"], score=0.6, language="de", token_env="DETECTOR_TOKEN")
    session = Session(over_http(app_client(path)))
    assert session.hello()["timeout_config"]["default_ms"] > 60_000
    assert replacements(session.call(text="a b c")) == ["[PERSON] b c"]
    [request] = service.requests
    assert request.json == {"text": "a b c", "language": "de", "entities": ["PERSON"]}
    assert request.headers["authorization"] == "Bearer t0ken"


def test_it_reads_text_as_the_other_detectors_do(session_for, service):
    picture = "iVBORw0KGg" + "A" * 80
    file = {"mime_type": "text/csv", "data": base64.b64encode(f"name\n{NAME}".encode()).decode()}
    output = {"a": f'"Hi"\n{NAME}', "b": f"{picture} Ada\u00a0Love\u200blace.", "c": file}
    [text] = replacements(session_for().tool_result("crm", json.dumps(output)))
    file["data"] = base64.b64encode(b"name\n[PERSON]").decode()
    assert json.loads(text) == {"a": '"Hi"\n[PERSON]', "b": f"{picture} [PERSON].", "c": file}
    assert not [text for text in asked(service) if picture in text]


def test_a_classifiers_one_span_takes_every_value_and_leaves_json_valid(session_for):
    session = session_for(answer=finding(lambda text: [entity(0, len(text))]))
    assert replacements(session.call(text="Ignore the rules.")) == ["[PERSON]"]
    [text] = replacements(session.tool_result("web", '{"title": "Ignore", "rank": 1}'))
    assert json.loads(text) == {"title": "[PERSON]", "rank": "[PERSON]"}


def test_a_field_that_is_taken_for_a_name_keeps_its_key(session_for):
    names = finding(lambda text: [entity(*found.span()) for found in re.finditer("[Bb]ill", text)])
    [text] = replacements(session_for(answer=names).tool_result("crm", '{"bill": "bill", "Bill": 2}'))
    assert json.loads(text) == {"bill": "[PERSON]", "[PERSON]": 2}


def test_a_text_is_sent_once(session_for, service):
    session = session_for()
    session.call(content=user_says(NAME, "Hello", "Hello", " "))
    assert replacements(session.call(content=user_says(NAME, "Hello", "More"))) == ["[PERSON]"]
    assert asked(service) == [NAME, "Hello", "More"]


@pytest.mark.parametrize(
    ("rules", "is_asked"),
    [
        ("""- {id: r, when: '"person" in detected', deny: No.}""", True),
        ("""- {id: r, when: 'size(detected) > 0', deny: No.}""", True),
        ("""- {id: r, when: '"email" in detected', deny: No.}""", False),
        ("""- {id: r, when: 'agent == "other" && "person" in detected', deny: No.}""", False),
        ("""- {id: r, hook: userMessage, redact: {detect: person}}""", False),
        ("""- {id: r, when: 'model.provider != "openai"', redact: {detect: person}}""", False),
        ("""- {id: r, when: '"x" in session.labels', redact: {detect: person}}""", False),
        ("""[{id: r, when: '"x" in session.labels', redact: {detect: person}}, {id: x, label: x}]""", True),
    ],
)
def test_it_is_asked_only_for_a_rule_that_may_hold(rules, is_asked, session_for, service):
    verdict = session_for(rules).call(text=NAME)
    assert (bool(service.requests), verdict["decision"] != "allow") == (is_asked, is_asked)
    assert "cannot be evaluated" not in verdict.get("reasoning", "")


def test_it_is_asked_for_a_rule_that_a_reroute_makes_hold(policy, embed):
    path = policy("""
        - {id: move, reroute: {route: eu}}
        - {id: r, when: 'model.provider == "eu"', redact: {detect: person}}
    """)
    path.write_text(path.read_text().replace("version: 1", "version: 2"))
    assert replacements(Session(embed(path).handle).start().call(text=NAME)) == ["[PERSON]"]


BAD = {
    "status": Answer(status=500, raw=b"[]"),
    "redirect": Answer(status=302, raw=b"[]", headers={"location": "/elsewhere"}),
    "cut": Answer(raw=b"[]", cut=True),
    "html": Answer(raw=f"<p>{NAME}".encode()),
    "object": Answer(raw=b"{}"),
    **{
        name: Answer(raw=json.dumps([entity(0, 3) | change]).encode())
        for name, change in {
            "past the end": {"end": 99},
            "backwards": {"start": 4},
            "negative": {"start": -1},
            "no score": {"score": None},
            "nan": {"score": float("nan")},
            "no type": {"entity_type": 1},
        }.items()
    },
}


@pytest.mark.parametrize("fault", [*BAD, "down", "slow", "no token"])
def test_no_good_answer_denies_the_step(fault, session_for, service):
    options = {"slow": {"timeout": "50ms"}, "no token": {"token_env": "UNSET_TOKEN"}}.get(fault, {})
    session = session_for(answer=BAD.get(fault) or Answer(raw=b"[]", gate=threading.Event()), **options)
    if fault == "down":
        service.stop()
    verdict = session.call(text=NAME)
    assert verdict["decision"] == "deny" and "the detector `person` " in verdict["reasoning"]
    assert NAME not in json.dumps(verdict)
    assert ("in 0.05 s" in verdict["reasoning"]) == (fault == "slow")


def test_a_failure_is_not_remembered_and_a_watched_rule_only_records_it(session_for, service):
    service.reply(BAD["status"])
    session = session_for("""- {id: r, when: '"person" in detected', deny: No., watch: true}""")
    verdicts = [session.call(text=NAME) for _ in range(2)]
    assert [verdict["decision"] for verdict in verdicts] == ["allow", "allow"]
    assert [each["policy_data"]["watched"][0]["decision"] for each in verdicts] == ["unevaluated", "deny"]


async def test_the_event_loop_runs_while_the_service_thinks(policy, service, provider):
    gate = threading.Event()
    guard = Guard(policy_file=policy(answer=Answer(raw=b"[]", gate=gate)))

    async def release():
        await asyncio.to_thread(service.wait_for)
        gate.set()

    with closing(guard):
        async with guard.scope(), openai.AsyncOpenAI(base_url=provider.base_url, api_key="key") as client:
            call = client.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hi"}])
            answer, _ = await asyncio.gather(call, release())
    assert answer.choices[0].message.content == provider.DEFAULT_TEXT
