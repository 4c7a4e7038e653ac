import json

import pytest

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats import recognition
from acs_harness.formats.recognition import is_model_path, recognise

JSON = "application/json"
CHAT = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}


def post(path, body, content_type=JSON, **options):
    raw = json.dumps(body).encode() if isinstance(body, (dict, list)) else body
    return recognise("POST", path, "", content_type, lambda: raw, **options)


def never_read():
    raise AssertionError("the body was read")


@pytest.mark.parametrize(
    ("path", "body", "operation", "model"),
    [
        ("/v1/chat/completions", CHAT, "chat", "m"),
        ("/v1//chat/completions/", CHAT, "chat", "m"),
        ("/v1/chat/%63ompletions", CHAT, "chat", "m"),
        ("/v1beta/openai/chat/completions", CHAT, "chat", "m"),
        ("/v1/projects/p/locations/l/endpoints/openapi/chat/completions", CHAT, "chat", "m"),
        ("/openai/deployments/d/embeddings", {"input": "a"}, "embeddings", "d"),
        ("/api/v1/embeddings", {"model": "m", "input": "a"}, "embeddings", "m"),
        ("/v1/completions", {"prompt": "a"}, "text_completion", None),
        ("/v1/fim/completions", {"model": "m", "prompt": "a"}, "text_completion", "m"),
        ("/v1/responses", {"prompt": {"id": "pmpt_1"}}, "chat", None),
        ("/api/projects/p/openai/responses", {"input": "a"}, "chat", None),
        ("/v1/moderations", {"input": "a"}, "moderation", None),
        ("/v2/rerank", {"model": "m", "query": "a"}, "rerank", "m"),
        ("/v1/messages", CHAT, "chat", "m"),
        ("/api/chat", CHAT, "chat", "m"),
        ("/v1beta/models/g:generateContent", {"contents": []}, "generate_content", "g"),
        ("/model/b/converse", {"messages": []}, "chat", "b"),
    ],
)
@pytest.mark.parametrize("content_type", [JSON, "", "text/plain", "application/x-www-form-urlencoded"])
def test_model_calls(path, body, operation, model, content_type):
    request = post(path, body, content_type)
    assert (request.operation, request.model, request.path) == (operation, model, path)
    assert request.content() is not None
    assert is_model_path("POST", path)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/channels/1/messages", {"content": "hi"}),
        ("/v1/messages", {"to": "+1", "messages": [{"text": "hi"}]}),
        ("/messages", {"jsonrpc": "2.0", **CHAT}),
        ("/forms/1/responses", {"input": "yes", "prompt": "Do you?"}),
        ("/v1/responses", {"answers": []}),
        ("/cars/responses", {"model": "Golf"}),
        ("/collections/c/embeddings", {"embeddings": [[0.5]], "input": "a"}),
        ("/courses/1/completions", {"prompt": "Well done"}),
        ("/v1/batches", {"payments": []}),
        ("/conversations", {"items": [{"sku": 1}]}),
        ("/api/videos", {"prompt": "a"}),
        ("/threads/9d1c/runs", {"assistant_id": "agent"}),
        ("/realtime/sessions", {}),
        ("/v1/traces", {"spans": [CHAT]}),
        ("/search", {"input": "a"}),
        ("/forms/1/responses", b'{"a": 1, "a": 2}'),
        ("/forms/1/responses", b"a=1&model=2"),
        ("/forms/1/responses", b"[" * 5000),
        ("/forms/1/responses", None),
        ("/_bulk", b'{"index": {}}\n{"model": "m", "messages": []}\n'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_traffic_that_only_looks_like_a_model_call_passes(path, body):
    assert post(path, body) is None


def test_most_traffic_passes_unread():
    assert recognise("GET", "/forms/1/responses/7", "", "", never_read) is None
    assert recognise("GET", "/realtime/v1/websocket", "vsn=1", "", never_read) is None
    assert recognise("DELETE", "/v1/responses/resp_1", "", "", never_read) is None
    assert recognise("POST", "/upload", "", "multipart/form-data; boundary=b", never_read) is None
    assert not is_model_path("POST", "/upload")


@pytest.mark.parametrize(
    ("path", "body", "reason"),
    [
        ("/v1/chat/completions", b"{", "not valid JSON"),
        ("/v1/chat/completions", None, "not a JSON object"),
        ("/v1/chat/completions", {**CHAT, "Model": "other"}, "only in case"),
        ("/v1/responses", None, "cannot be read"),
        ("/v1/responses", b'{"model": "a", "model": "b", "input": ""}', "twice"),
        ("/v1/embeddings", b'{"model": "a", "input": "\xff"} trailing', "not valid JSON"),
        # Python's own parser gives up on the first before 3.12, and on the second in every version.
        ("/v1/responses", b'{"model": "a", "input": ' + b"[" * 1200 + b"]" * 1200 + b"}", "deeper"),
        ("/v1/responses", b'{"model": "a", "input": ' + b"[" * 10**6 + b"]" * 10**6 + b"}", "deeper"),
        ("/v1/batches", {"input_file_id": "f"}, "batch"),
        ("/v1/batch/jobs", {"endpoint": "/v1/chat/completions", "input_files": []}, "batch"),
        ("/v1/realtime/client_secrets", {}, "realtime"),
        ("/v1/realtime/calls", b"v=0", "realtime"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_judged_is_refused(path, body, reason):
    with pytest.raises(Unreadable, match=reason):
        post(path, body)


@pytest.mark.parametrize(
    "path", ["/v1/realtime", "/ws/google.ai.v1beta.GenerativeService.BidiGenerateContent"]
)
def test_a_realtime_socket_is_refused(path):
    with pytest.raises(Unreadable, match="realtime"):
        recognise("GET", path, "model=m", "", never_read)


def test_a_request_has_a_size_limit(monkeypatch):
    monkeypatch.setattr(recognition, "MAX_REQUEST_BYTES", 10)
    with pytest.raises(Unreadable, match="larger than"):
        post("/v1/chat/completions", CHAT)


@pytest.mark.parametrize(
    ("path", "body", "options"),
    [
        ("/anything", CHAT, {}),
        ("/v1/threads/thread_1/runs", {"assistant_id": "asst_1", "model": "m", "instructions": "hi"}, {}),
        ("/run", {"model": "m", "inputs": "hi"}, {"in_model_seam": True}),
        ("/run", {"model": "m", "question": "hi"}, {"at_model_host": True}),
    ],
)
def test_an_unknown_format_shows_its_text_and_takes_no_change_of_settings(path, body, options):
    request = post(path, body, **options)
    [message] = request.content().to_json()["input_messages"]
    assert (request.model, message["parts"]) == ("m", [{"type": "text", "content": "hi"}])
    for edit in request.check_movable, lambda: request.set_model("x"), lambda: request.set_max_tokens(1):
        with pytest.raises(CannotApply):
            edit()
    answer = request.read_answer(JSON, b'{"model": "m-1"}')
    assert (answer.model, answer.encode()) == ("m-1", b'{"model": "m-1"}')


def test_a_token_request_in_a_model_seam_passes():
    assert post("/token", b"grant_type=refresh&prompt=none", "", in_model_seam=True) is None
    assert post("/token", {"grant_type": "refresh"}, in_model_seam=True) is None


def test_ordinary_json_is_not_parsed(monkeypatch):
    monkeypatch.setattr(recognition, "parse", lambda *_: never_read())
    assert post("/api/tickets/7", {"title": "Printer", "model": "LaserJet"}) is None
