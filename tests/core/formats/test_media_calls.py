import hashlib
import json

import pytest

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.recognition import recognise
from tests.core.formats.openai_samples import (
    JSON,
    MASK,
    SECRET,
    Exchange,
    mask,
    parts_of,
    request_for,
    shown,
    sse,
)

SOUND = b"\xff\xfb\r\n\r\n--sound"


def media(data, **more):
    return {"type": "media", "size": len(data), "sha256": hashlib.sha256(data).hexdigest(), **more}


def text(content):
    return {"type": "text", "content": content}


def sent_parts(exchange):
    return shown(exchange.request)["input_messages"][0]["parts"]


def test_an_image_prompt_is_shown_and_redactable():
    exchange = Exchange(
        {"created": 1, "size": "1024x1024", "data": [{"b64_json": "aGk=", "revised_prompt": "a"}]}
    )
    exchange.client.images.generate(model="m", prompt=SECRET, size="1024x1024")
    assert (exchange.request.operation, sent_parts(exchange)) == ("image_generation", [text(SECRET)])
    assert parts_of(exchange.answer) == [text("a"), media(b"hi")]
    mask(exchange.request)
    assert json.loads(exchange.request.encode())["prompt"] == MASK


def test_speech_is_described():
    exchange = Exchange(SOUND, "audio/mpeg")
    assert exchange.client.audio.speech.create(model="m", voice="ash", input="a").content == SOUND
    assert (sent_parts(exchange), parts_of(exchange.answer)) == (
        [text("a")],
        [media(SOUND, mime_type="audio/mpeg")],
    )


@pytest.mark.parametrize("azure", [False, True])
@pytest.mark.parametrize(
    ("reply", "content_type"),
    [
        ({"text": SECRET, "words": [{"word": "sésame"}]}, JSON),
        (SECRET.encode(), "text/plain"),
        (sse([{"type": "transcript.text.delta", "delta": piece} for piece in ("sésame-", "4711")]), None),
    ],
)
def test_a_transcription_is_shown_but_not_editable(reply, content_type, azure):
    exchange = Exchange(reply, content_type, azure=azure)
    exchange.client.audio.transcriptions.with_raw_response.create(
        model="m", file=("a.mp3", SOUND, "audio/mpeg"), prompt=SECRET, language="fr"
    )
    assert (exchange.request.operation, exchange.request.model) == ("transcription", "m")
    assert sent_parts(exchange) == [text(SECRET), media(SOUND, mime_type="audio/mpeg")]
    assert parts_of(exchange.answer) == [text(SECRET)]
    assert exchange.delivered == exchange.reply
    for described in exchange.request, exchange.answer:
        with pytest.raises(CannotApply):
            mask(described)


def test_rerank_documents_are_redactable():
    request = request_for("/v1/rerank", {"model": "m", "query": "q", "documents": [SECRET, {"text": SECRET}]})
    assert mask(request) == 2
    assert request.body["documents"] == [MASK, {"text": MASK}]
    assert parts_of(request.read_answer(JSON, b'[{"index": 0, "score": 0.5}]')) == []


def form(path, *fields, end=b"--b--\r\n"):
    body = b"".join(
        b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n' % field for field in fields
    )
    return recognise("POST", path, "", "multipart/form-data; boundary=b", lambda: body + end)


def test_an_ordinary_upload_passes():
    assert form("/api/videos", (b"file", b"a")) is None
    assert form("/v1/videos", (b"title", b"a")) is None


def test_a_broken_or_ambiguous_upload_is_refused():
    with pytest.raises(Unreadable, match="multipart"):
        form("/v1/audio/transcriptions", (b"file", b"a"), end=b"")
    with pytest.raises(Unreadable, match="two models"):
        form("/v1/audio/transcriptions", (b"file", b"a"), (b"model", b"a"), (b"model", b"b"))
