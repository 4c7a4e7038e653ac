"""A request and answers for each codec, from the samples that the tests use."""

import json

from checks.fuzz.bench import SECRET
from tests.core.formats import canned_answers as canned
from tests.core.formats import openai_samples as openai
from tests.core.formats import test_block_requests as blocks
from tests.core.formats import test_cohere as cohere
from tests.core.formats import test_endpoints as endpoints
from tests.core.formats import test_openai_responses as responses
from tests.core.formats.sdk_bench import FRAMES, JSON, SSE, as_events, as_frames, as_json, as_lines

PIECES = ["a " + SECRET[:3], SECRET[3:] + " b"]
ARGUMENTS = canned.argument_pieces(PIECES)
TEXT = "".join(PIECES)
ITEMS = json.loads(
    as_json(responses.AGENTS_CALLS + responses.OTHER_ITEMS).decode().replace(openai.SECRET, SECRET)
)
CALL = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": "".join(ARGUMENTS)}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CHAT = {
    "model": "m",
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": TEXT}, IMAGE]},
        {"role": "assistant", "tool_calls": [CALL], "reasoning_content": TEXT},
        {"role": "tool", "tool_call_id": "c1", "content": TEXT},
    ],
    "tools": [{"type": "function", "function": {"name": "f", "description": TEXT, "parameters": {}}}],
    "max_tokens": 50,
    "stream": True,
}
QUESTION = {"type": "choice", "instructions": TEXT, "criteria": {"a": TEXT}}


def _with_secret(sample):
    """The tests' samples have a secret of their own, which their streams send in two pieces."""
    text = json.dumps(sample).replace(cohere.SECRET, SECRET)
    return json.loads(text.replace('"a hun"', f'"a {SECRET[:3]}"').replace('"ter2"', f'"{SECRET[3:]}"'))


_BODIES = {
    **{target.partition("?")[0]: _with_secret(body) for target, body, *_ in endpoints.CALLS},
    "/v1/chat": _with_secret(cohere.V1_REQUEST),
    "/v2/chat": _with_secret(cohere.V2_REQUEST),
    **{path: make(TEXT) for path, make in blocks.REQUESTS.items()},
    "/v1/chat/completions": CHAT,
    "/v1/completions": {"model": "m", "prompt": [TEXT], "suffix": TEXT},
    "/v1/responses": {"model": "m", "input": ITEMS, "instructions": TEXT},
    "/v1/conversations": {"items": CHAT["messages"][:1]},
    "/v1/embeddings": {"model": "m", "input": [TEXT]},
    "/v1/images/generations": {"model": "m", "prompt": TEXT},
    "/v1/decisions": {
        "model": "m",
        "input": [{"role": "user", "content": [{"type": "input_json", "data": {"a": TEXT}}]}],
        "questions": [QUESTION],
    },
    "/v1beta/decisions": {"model": "m", "input": TEXT, "questions": {"q": QUESTION}},
    "/v1beta/cachedContents": {"model": "models/m", **blocks.gemini(TEXT)},
    "/v1/messages/count_tokens": blocks.anthropic(TEXT),
    "/model/anthropic.c/invoke": blocks.anthropic(TEXT),
    "/model/amazon.titan-embed/invoke": {"inputText": TEXT},
    "/model/m/count-tokens": {"input": {"converse": blocks.converse(TEXT)}},
    "/api/generate": {"model": "m", "prompt": TEXT, "system": TEXT, "options": {"num_predict": 9}},
    "/api/embed": {"model": "m", "input": [TEXT]},
}
_FORM = (
    b'--b\r\ncontent-disposition: form-data; name="model"\r\n\r\nm\r\n'
    b'--b\r\ncontent-disposition: form-data; name="file"; filename="a"\r\n'
    b"content-type: audio/wav\r\n\r\nRIFF\r\n"
    b"--b--\r\n"
)
_TEXT_FILE = b"text/plain\r\n\r\n" + TEXT.encode()
# The path and the content type, and the body.
REQUESTS = [
    *(((path, JSON), as_json(body)) for path, body in _BODIES.items()),
    (("/v1/audio/transcriptions", "multipart/form-data; boundary=b"), _FORM),
]
# Only the host tells that these are a model's.
AT_MODEL_HOST = ("/v1/files", "/v1/unknown")
REQUESTS += [
    (("/v1/files", "multipart/form-data; boundary=b"), _FORM.replace(b"audio/wav\r\n\r\nRIFF", _TEXT_FILE)),
    (("/v1/unknown", JSON), as_json(CHAT | {"note": [TEXT]})),
    (("/v1/unknown", "application/x-www-form-urlencoded"), f"a=b&q={SECRET}".encode()),
    (("/v1/unknown", "application/jsonl"), as_lines([{"text": piece} for piece in PIECES])),
]

# The fuzzer cannot guess a frame's checksums, so it changes JSON lines, and the target frames them.
FRAMED_LINES = "framed lines"
_CHAT = {"model": "m", "messages": []}
_ASK = {"model": "m", "input": "hi", "prompt": "hi", "questions": []}
_COMPLETION = {"choices": [{"index": 0, "text": TEXT, "finish_reason": "stop"}]}
_COHERE_V1 = {"message": "hi", "stream": True}
_NO_CODEC = ("/generate", {"inputs": "hi"})
_TOKENS = [*({"token": {"text": piece}} for piece in PIECES), {"generated_text": TEXT}]
_FRAMED = {
    "converse": canned.converse_events(PIECES),
    "bedrock anthropic": canned.anthropic_events(PIECES),
    "bedrock nova": canned.converse_events(PIECES),
    "bedrock chat": canned.chat_chunks(PIECES),
    "bedrock llama": canned.llama_chunks(PIECES),
}
# The request's target and body and the answer's type, and the answer.
STREAMS = [
    *(
        ((path, body, kind), make(PIECES).replace(b"\r", b""))
        for path, body, kind, make in canned.STREAMS.values()
        if kind != FRAMES
    ),
    *(((*canned.STREAMS[name][:2], FRAMED_LINES), as_lines(events)) for name, events in _FRAMED.items()),
    (("/model/m/converse-stream", {}, FRAMES), as_frames(_FRAMED["converse"])),
    (("/v1/chat/completions", _CHAT, SSE), openai.sse(openai.chat_chunks(PIECES, ARGUMENTS), done=True)),
    (("/v1/completions", _ASK, SSE), openai.sse([_COMPLETION], done=True)),
    (("/v1/responses", _ASK, SSE), openai.sse(openai.response_events(PIECES, ARGUMENTS))),
    (("/v2/chat", _CHAT, SSE), as_events(_with_secret(cohere.V2_EVENTS), "type")),
    (("/v1/chat", _COHERE_V1, "application/stream+json"), as_lines(_with_secret(cohere.V1_EVENTS))),
    ((*_NO_CODEC, SSE), as_events(_TOKENS)),
    ((*_NO_CODEC, SSE), openai.sse(openai.chat_chunks(PIECES, ARGUMENTS), done=True)),
    ((*_NO_CODEC, "application/jsonl"), as_lines([*_TOKENS, CALL])),
    ((*_NO_CODEC, FRAMED_LINES), as_lines(_TOKENS)),
]
_WHOLE = [
    ("/v1/chat/completions", _CHAT, openai.completion({"content": TEXT, "tool_calls": [CALL]})),
    ("/v1/completions", _ASK, _COMPLETION),
    ("/v1/responses", _ASK, openai.response([openai.message_item(TEXT), *ITEMS])),
    ("/v1/embeddings", _ASK, {"data": [{"embedding": [0.5]}], "usage": {"prompt_tokens": 1}}),
    ("/v1/images/generations", _ASK, {"data": [{"b64_json": "AAAA", "revised_prompt": TEXT}]}),
    ("/v1/decisions", _ASK, {"answers": [{"type": "choice", "choice": TEXT}]}),
    ("/v1beta/decisions", _ASK | {"questions": {}}, {"answers": {"q": {"choice": TEXT}}}),
    ("/v1beta/models/m:countTokens", {}, {"totalTokens": 1}),
    ("/model/meta.llama3/invoke", _ASK, {"generation": TEXT, "stop_reason": "stop"}),
    ("/api/generate", _ASK | {"stream": False}, {"response": TEXT, "context": [1], "done": True}),
    ("/v2/chat", _CHAT, _with_secret(cohere.V2_ANSWER)),
    ("/v1/chat", _COHERE_V1 | {"stream": False}, _with_secret(cohere.V1_ANSWER)),
    (*_NO_CODEC, {"results": [{"generated_text": TEXT, "input_token_count": 1}], "outputs": [CALL]}),
    (*_NO_CODEC, {"urls": {}, "output": PIECES}),
]
ANSWERS = [
    *(((path, body, kind), make(PIECES)) for path, body, kind, make in canned.WHOLE_ANSWERS.values()),
    *(((path, body, JSON), as_json(answer)) for path, body, answer in _WHOLE),
]
