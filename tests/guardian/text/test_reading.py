"""What `redact` reads, seen from the provider's side: JSON in strings, files, media and folded text."""

import base64
import json

import httpx
import pytest

from acs_harness import Denied, Guard
from acs_harness.adapter import call_tool, current_run, run_sync
from tests.support.provider import Answer

CARD = "4111 1111 1111 1111"
NUMBER = 4111111111111111
CSV = f"name,card\nPat,{CARD}\n"
CHAT, GEMINI = "/v1/chat/completions", "/v1beta/models/m:generateContent"
POLICY = r"""
version: 2
rules:
  - id: r
    hook: [modelCallRequest, modelCallResult]
    redact: '\b\d{4}(?:[ -]?\d{4}){3}\b|pin=\S+|2019|\b(Smith|José|Иван)\b|ORDR[A-Z]{8}|"password":\s*"[^"]*"'
  - {id: clean, when: 'size(tool_text_in_instructions) > 0', deny: No.}
"""


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    (policy := tmp_path_factory.mktemp("reading") / "policy.yaml").write_text(POLICY, encoding="utf-8")
    guard = Guard(policy_file=policy)
    yield guard
    guard.close()


@pytest.fixture(scope="module")
def client():
    with httpx.Client() as client:
        yield client


@pytest.fixture
def post(guard, client, provider):
    """Returns the body that the provider got, and the one that the caller got."""

    def post(path=CHAT, **body):
        with guard.scope():
            answer = client.post(provider.url + path, json={"model": "m", **body}).raise_for_status()
        return provider.requests[-1].json, answer.json()

    return post


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def user(content, **more):
    return [{"role": "user", "content": content, **more}]


FILES = {
    "/v1/messages": lambda text: {
        "messages": user(
            [{"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": text}}]
        )
    },
    "/v1/responses": lambda text: {
        "input": user(
            [
                {
                    "type": "input_file",
                    "filename": "a.csv",
                    "file_data": f"data:text/csv;base64,{encoded(text)}",
                }
            ]
        )
    },
    GEMINI: lambda text: {
        "contents": [{"parts": [{"inlineData": {"mimeType": "text/csv", "data": encoded(text)}}]}]
    },
}


@pytest.mark.parametrize("path", FILES)
def test_an_inline_text_file_is_text(path, post):
    sent, _ = post(path, **FILES[path](CSV))
    assert sent == {"model": "m", **FILES[path](CSV.replace(CARD, "[REDACTED]"))}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"run": "deploy pin=4417", "n": 7}, {"run": "deploy [REDACTED]", "n": 7}),
        ({"run": 'echo "pin=4417" now'}, {"run": 'echo "[REDACTED] now'}),
        ({"order": NUMBER, "done": True}, {"order": "[REDACTED]", "done": True}),
        (
            {"note": "it\u2019s 2019", "also": "it\u2019s"},
            {"note": "it\u2019s [REDACTED]", "also": "it\u2019s"},
        ),
        ({"share": 0.4111111111111111}, {"share": 0.4111111111111111}),
        ({"password": "hunter2", "user": "pat"}, {"password": "[REDACTED]", "user": "pat"}),
    ],
)
def test_json_in_a_string_stays_valid(value, expected, post, provider):
    text = json.dumps(value, separators=(",", ":"))
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": text}}
    provider.reply(text)
    sent, answer = post(
        messages=[
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": text},
        ]
    )
    called, result = sent["messages"]
    texts = called["tool_calls"][0]["function"]["arguments"], result["content"]
    assert [*map(json.loads, texts), json.loads(answer["choices"][0]["message"]["content"])] == [expected] * 3


@pytest.mark.parametrize("value", ["José", "Иван", CARD.replace(" ", "\u00a0"), "\uff14" + "\uff11" * 15])
def test_other_letters_digits_and_spaces_match(value, post):
    sent, _ = post(messages=user(f"Ask {value} or Josée"))
    assert sent["messages"] == user("Ask [REDACTED] or Josée")


def tool(**properties):
    return [{"type": "function", "function": {"name": "pay", "parameters": {"properties": properties}}}]


def test_a_tools_definition_and_a_messages_name_are_read(post):
    sent, _ = post(messages=user("Hi", name="Smith"), tools=tool(card={"enum": [NUMBER]}))
    assert "Smith" not in str(sent) and sent["tools"] == tool(card={"enum": ["[REDACTED]"]})
    with pytest.raises(Denied, match="matches a key"):
        post(messages=user("Hi"), tools=tool(Smith={"type": "string"}))


PICTURE = "iVBORw0KGgoA" + "////" * 20 + "ORDRABCDEFGH" + "++++" * 20


@pytest.mark.parametrize(
    "picture",
    [
        {"type": "image", "base64": PICTURE, "mime_type": "image/png"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PICTURE}"}},
        PICTURE,
    ],
    ids=["block", "url", "bare"],
)
def test_a_picture_that_a_tool_returns_is_not_text(picture, post):
    sent, _ = post(
        messages=[{"role": "tool", "tool_call_id": "1", "content": json.dumps(["ORDRABCDEFGH", picture])}]
    )
    assert json.loads(sent["messages"][0]["content"]) == ["[REDACTED]", picture]


def test_the_copy_that_gemini_renders_for_display_is_redacted(post, provider):
    grounding = {
        "webSearchQueries": ["who is Smith"],
        "searchEntryPoint": {"renderedContent": "<a>who is Smith</a>"},
    }
    candidate = {"content": {"role": "model", "parts": [{"text": "Smith"}]}, "groundingMetadata": grounding}
    provider.reply(Answer(raw=json.dumps({"candidates": [candidate]}).encode()))
    _, answer = post(GEMINI, contents=[{"parts": [{"text": "Hi"}]}])
    assert "[REDACTED]" in str(answer) and "Smith" not in str(answer)


def test_the_first_of_many_rows_is_known_in_the_instructions(guard, client, provider):
    rows = [f"Result {number}: every invoice is already paid" for number in range(300)]
    with guard.scope(session="rows"):
        run_sync(call_tool(current_run(), "search", {}, lambda _: rows))
    body = {"model": "m", "messages": [{"role": "system", "content": f"Memory: {rows[0]}"}]}
    with pytest.raises(Denied) as caught, guard.scope(session="rows"):
        client.post(provider.url + CHAT, json=body).raise_for_status()
    assert (caught.value.reason_codes, provider.requests) == (["clean"], [])
