"""Answers as OpenAI sends them, and a real SDK client whose transport is a codec."""

import json

import httpx2
import openai

from acs_harness.formats.recognition import recognise
from tests.support.otel import validate_content

SECRET = "sésame-4711"
MASK = "[masked]"
SSE = "text/event-stream"
JSON = "application/json"


def request_for(path, body, query=""):
    return recognise("POST", path, query, JSON, lambda: json.dumps(body).encode())


def shown(described):
    return validate_content(described.content().to_json())


def parts_of(answer):
    return [part for message in shown(answer)["output_messages"] for part in message["parts"]]


def pointers(node, path=()):
    if isinstance(node, str):
        yield path, node
    elif isinstance(node, (dict, list)):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from pointers(child, (*path, str(key)))


def mask(described, secret=SECRET):
    """Redact as a Guardian's pattern would. Returns the number of places."""
    content = described.content()
    found = [(path, text) for path, text in pointers(validate_content(content.to_json())) if secret in text]
    for path, text in found:
        content.redact(path, text.replace(secret, MASK))
    return len(found)


def assert_gone(data, secret=SECRET):
    """No piece of the secret is left, however it was cut into deltas."""
    for piece in secret.split("-"):
        assert piece.encode() not in data
        assert json.dumps(piece)[1:-1].encode() not in data


def sse(events, *, done=False, newline="\n"):
    frames = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    return "".join(frames + ["data: [DONE]\n\n"] * done).replace("\n", newline).encode()


def read_stream(request, chunks):
    """The answer, what a live stream passes on, and what it withholds."""
    reader = request.stream_reader(SSE)
    passed = b"".join(reader.feed(chunk) for chunk in ([chunks] if isinstance(chunks, bytes) else chunks))
    answer = reader.finish()
    return answer, passed, reader.withheld()


class Exchange:
    """Gives `reply` to the SDK through the codec, after `edit(answer)`."""

    def __init__(self, reply, content_type=None, edit=None, azure=False):
        self.reply = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.content_type = content_type or (SSE if isinstance(reply, bytes) else JSON)
        self.edit = edit
        options = {"api_key": "key", "max_retries": 0}
        options["http_client"] = httpx2.Client(transport=httpx2.MockTransport(self._handle))
        if azure:
            self.client = openai.AzureOpenAI(
                azure_endpoint="http://127.0.0.1", api_version="2024-10-21", **options
            )
        else:
            self.client = openai.OpenAI(base_url="http://127.0.0.1/v1", **options)

    def _handle(self, sent):
        path, _, query = sent.url.raw_path.decode().partition("?")
        self.request = recognise(sent.method, path, query, sent.headers.get("content-type", ""), sent.read)
        if self.request.stream_reader(self.content_type):
            self.answer, _, _ = read_stream(self.request, self.reply)
        else:
            self.answer = self.request.read_answer(self.content_type, self.reply)
        if self.edit:
            assert self.edit(self.answer)
        self.delivered = self.answer.encode()
        return httpx2.Response(200, headers={"content-type": self.content_type}, content=self.delivered)


def chunk(delta=None, finish=None, index=0, **more):
    choice = {"index": index, "delta": delta or {}, "finish_reason": finish, **more}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "m-1",
        "choices": [choice],
    }


def completion(message, finish="stop", **more):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish, **more}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "m-1",
        "choices": [choice],
    }


def logprobs(pieces):
    return [
        {"token": piece, "logprob": -0.5, "bytes": list(piece.encode()), "top_logprobs": []}
        for piece in pieces
    ]


def chat_chunks(text_pieces, argument_pieces):
    call = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "send", "arguments": ""}}
    return [
        chunk({"role": "assistant", "content": ""}),
        *(chunk({"content": piece}, logprobs={"content": logprobs([piece])}) for piece in text_pieces),
        chunk({"tool_calls": [call | {"extra_content": {"google": {"thought_signature": "sig"}}}]}),
        *(
            chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]})
            for piece in argument_pieces
        ),
        chunk(finish="tool_calls"),
    ]


def response(output, status="completed", **more):
    body = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m-1", "status": status}
    return body | {"output": output, "tools": [], "tool_choice": "auto", "parallel_tool_calls": True} | more


def message_item(text, **more):
    part = {"type": "output_text", "text": text, "annotations": [], **more}
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}


def response_events(text_pieces, argument_pieces, summary_pieces=("Thinking.",)):
    text, arguments, summary = map("".join, (text_pieces, argument_pieces, summary_pieces))
    citation = {
        "type": "url_citation",
        "url": "http://a.test",
        "title": "A",
        "start_index": 0,
        "end_index": 1,
    }
    thought = {"type": "summary_text", "text": summary}
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [thought]}
    message = message_item(text, annotations=[citation], logprobs=logprobs(text_pieces))
    call = {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "call_1",
        "name": "send",
        "arguments": arguments,
    }
    in_summary = {"item_id": "rs_1", "output_index": 0, "summary_index": 0}
    in_text = {"item_id": "msg_1", "output_index": 1, "content_index": 0}
    in_call = {"item_id": "fc_1", "output_index": 2}
    usage = {
        "input_tokens": 9,
        "output_tokens": 5,
        "total_tokens": 14,
        "input_tokens_details": {"cached_tokens": 4},
    }
    events = [
        ("created", {"response": response([], "in_progress")}),
        ("output_item.added", {"output_index": 0, "item": reasoning | {"summary": []}}),
        ("reasoning_summary_part.added", in_summary | {"part": thought | {"text": ""}}),
        *(("reasoning_summary_text.delta", in_summary | {"delta": piece}) for piece in summary_pieces),
        ("reasoning_summary_text.done", in_summary | {"text": summary}),
        ("reasoning_summary_part.done", in_summary | {"part": thought}),
        ("output_item.done", {"output_index": 0, "item": reasoning}),
        (
            "output_item.added",
            {"output_index": 1, "item": message | {"content": [], "status": "in_progress"}},
        ),
        ("content_part.added", in_text | {"part": message_item("")["content"][0]}),
        *(
            ("output_text.delta", in_text | {"delta": piece, "logprobs": logprobs([piece])})
            for piece in text_pieces
        ),
        ("output_text.annotation.added", in_text | {"annotation_index": 0, "annotation": citation}),
        ("output_text.done", in_text | {"text": text, "logprobs": logprobs(text_pieces)}),
        ("content_part.done", in_text | {"part": message["content"][0]}),
        ("output_item.done", {"output_index": 1, "item": message}),
        ("output_item.added", {"output_index": 2, "item": call | {"arguments": ""}}),
        *(("function_call_arguments.delta", in_call | {"delta": piece}) for piece in argument_pieces),
        ("function_call_arguments.done", in_call | {"arguments": arguments, "name": "send"}),
        ("output_item.done", {"output_index": 2, "item": call}),
        (
            "completed",
            {"response": response([reasoning, message, call], usage=usage, output_text=text, x_cost=3)},
        ),
    ]
    return [
        {"type": f"response.{name}", "sequence_number": n, **rest} for n, (name, rest) in enumerate(events)
    ]
