import copy
import hashlib
import json

import pytest

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.openai.chat import ChatAnswer, ChatRequest, ChunkAnswer
from tests.core.formats.openai_samples import (
    JSON,
    MASK,
    SECRET,
    Exchange,
    assert_gone,
    chat_chunks,
    chunk,
    completion,
    logprobs,
    mask,
    parts_of,
    read_stream,
    request_for,
    shown,
    sse,
)

HELLO = [{"role": "user", "content": "hello"}]


def chat(**members):
    return request_for("/v1/chat/completions", {"model": "m", "messages": HELLO, **members})


def text(content):
    return {"type": "text", "content": content}


def call(call_id, name, arguments):
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def function(name, arguments, **more):
    return {"function": {"name": name, "arguments": arguments}, **more}


def streamed(*chunks):
    return read_stream(chat(stream=True), sse(chunks, done=True))


def test_a_conversation_is_described():
    exchange = Exchange(completion({"content": "hi"}))
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk=", "detail": "low"}}
    exchange.client.chat.completions.create(
        model="m",
        max_completion_tokens=50,
        temperature=0,
        tools=[{"type": "function", "function": {"name": "crm", "description": "Find", "parameters": {}}}],
        messages=[
            {"role": "system", "content": "Be brief."},
            {"role": "developer", "content": [{"type": "text", "text": "Be kind."}]},
            {"role": "user", "name": "ann", "content": [{"type": "text", "text": "Who?"}, picture]},
            {"role": "assistant", "tool_calls": [function("crm", '{"q": 1}', id="c1", type="function")]},
            {"role": "tool", "tool_call_id": "c1", "content": [{"type": "text", "text": "Bob"}]},
        ],
    )
    request = exchange.request
    media = {
        "type": "media",
        "size": 2,
        "sha256": hashlib.sha256(b"hi").hexdigest(),
        "mime_type": "image/png",
    }
    assert (request.model, request.max_tokens, request.temperature, request.stream) == ("m", 50, 0, None)
    assert shown(request) == {
        "system_instructions": [text("Be brief."), text("Be kind.")],
        "input_messages": [
            {"role": "user", "name": "ann", "parts": [text("Who?"), media]},
            {"role": "assistant", "parts": [call("c1", "crm", {"q": 1})]},
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Bob"}]},
        ],
        "tool_definitions": [{"type": "function", "name": "crm", "description": "Find", "parameters": {}}],
    }


@pytest.mark.parametrize(
    "members",
    [
        {"messages": [{"role": "user", "content": [{"type": "novel", "body": {"lines": [SECRET]}}]}]},
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "a", "note": SECRET}]}]},
        {
            "messages": [
                {
                    "role": "user",
                    "content": [{"type": "image_url", "image_url": {"url": f"http://a/{SECRET}"}}],
                }
            ]
        },
        {
            "messages": [
                {
                    "role": "user",
                    "content": [{"type": "file", "file": {"filename": SECRET, "file_data": "aGk="}}],
                }
            ]
        },
        {"messages": [{"role": "user", "content": [SECRET]}]},
        {"messages": [{"role": "user", "content": "a", "context": SECRET}]},
        {"messages": [{"role": "assistant", "refusal": SECRET}]},
        {"messages": [{"role": "assistant", "reasoning_content": SECRET}]},
        {
            "messages": [
                {"role": "assistant", "function_call": {"name": "f", "arguments": f"not json {SECRET}"}}
            ]
        },
        {"messages": [{"role": "assistant", "tool_calls": [function("f", f'{{"a": "{SECRET}", "a": 1}}')]}]},
        {"messages": [{"role": "assistant", "tool_calls": [function("f", {"a": SECRET})]}]},
        {"messages": [{"role": "assistant", "tool_calls": [{"custom": {"name": "f", "input": SECRET}}]}]},
        {"messages": [{"role": "function", "name": "f", "content": SECRET}]},
        {"messages": [{"role": "tool", "content": {"rows": [SECRET]}}]},
        {
            "messages": [
                {"role": "tool", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": SECRET}]}
            ]
        },
        {"functions": [{"name": "f", "parameters": {"description": SECRET}}]},
        {
            "tools": [
                {"type": "custom", "custom": {"name": "f", "format": {"grammar": {"definition": SECRET}}}}
            ]
        },
        {"prediction": {"type": "content", "content": SECRET}},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": {"description": SECRET}}}},
        {"documents": [{"text": SECRET}]},
        {"metadata": {"note": SECRET}},
    ],
)
def test_text_anywhere_in_a_request_is_shown_and_redactable(members):
    request = chat(**members, x_vendor={"n": 2**70})
    assert mask(request) == 1
    assert_gone(request.encode())
    assert MASK.encode() in request.encode()
    assert json.loads(request.encode())["x_vendor"] == {"n": 2**70}


def test_a_data_sources_key_is_neither_shown_nor_moved():
    source = {"type": "azure_search", "parameters": {"authentication": {"type": "api_key", "key": SECRET}}}
    request = chat(data_sources=[source])
    assert mask(request) == 0
    with pytest.raises(CannotApply):
        request.check_movable()


@pytest.mark.parametrize("members", [{"messages": "hi"}, {"messages": [7]}, {"messages": [{"content": 7}]}])
def test_a_broken_request_is_unreadable(members):
    with pytest.raises(Unreadable):
        chat(**members).content()


@pytest.mark.parametrize(
    ("members", "limits"),
    [
        ({"model": "gpt-5"}, {"max_completion_tokens": 10}),
        ({"model": "llama3"}, {"max_tokens": 10}),
        ({"model": "gpt-5", "max_tokens": 99}, {"max_tokens": 10}),
        ({"max_tokens": 99, "max_completion_tokens": 5}, {"max_tokens": 10, "max_completion_tokens": 5}),
        ({"max_tokens": -1}, {"max_tokens": 10}),
    ],
)
def test_a_cap_uses_the_name_that_the_server_reads(members, limits):
    request = chat(**members)
    assert request.max_tokens in (None, 99)
    request.set_max_tokens(10)
    assert {key: value for key, value in request.body.items() if key.startswith("max_")} == limits


def test_an_added_cap_follows_a_change_of_model():
    request = chat(model="gpt-5")
    request.set_max_tokens(10)
    request.set_model("llama3")
    assert request.body == {"model": "llama3", "messages": HELLO, "max_tokens": 10}


def test_azure_names_the_model_in_the_path():
    exchange = Exchange(completion({"content": "hi"}), azure=True)
    exchange.client.chat.completions.create(model="prod", messages=HELLO)
    request = exchange.request
    assert request.model == request_for(request.path, {"model": "ignored"}).model == "prod"
    request.set_model("a/b")
    assert request.path == "/openai/deployments/a%2Fb/chat/completions"
    assert request.for_route("k") == (
        "/chat/completions?api-version=2024-10-21",
        {"authorization": "Bearer k", "api-key": "k"},
    )
    assert json.loads(request.encode())["model"] == "a/b"


def test_a_route_gets_none_of_the_first_query():
    request = request_for("/v1/chat/completions", {"messages": HELLO}, "key=first")
    assert request.for_route(None) == ("/chat/completions", {})


def test_a_call_that_names_an_upload_cannot_move():
    chat().check_movable()
    with pytest.raises(CannotApply):
        chat(
            messages=[{"role": "user", "content": [{"type": "file", "file": {"file_id": "f"}}]}]
        ).check_movable()


@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        (
            {
                "completion_tokens": 20,
                "total_tokens": 60,
                "completion_tokens_details": {"reasoning_tokens": 30},
            },
            50,
        ),
        (
            {
                "completion_tokens": 30,
                "total_tokens": 40,
                "completion_tokens_details": {"reasoning_tokens": 30},
            },
            30,
        ),
        ({"completion_tokens": 20, "total_tokens": 60}, 50),
        ({"completion_tokens": 10, "total_tokens": 20, "reasoning_tokens": 11}, 10),
        ({"completion_tokens": None}, None),
        ({"completion_tokens": "20"}, None),
    ],
)
def test_output_tokens_include_reasoning(reported, expected):
    usage = ChatAnswer({"usage": {"prompt_tokens": 10, **reported}}).usage
    assert (usage["input_tokens"], usage.get("output_tokens")) == (10, expected)


def test_usage_of_all_zeros_is_unknown():
    assert ChatAnswer({"usage": {"prompt_tokens": 0, "completion_tokens": 0}}).usage is None


def test_a_redacted_answer_keeps_no_copy():
    message = {
        "content": SECRET,
        "annotations": [{"type": "url_citation", "url_citation": {"title": SECRET, "url": "http://a"}}],
        "provider_specific_fields": {"raw": SECRET},
        "tool_calls": [function("f", "{}", id="c", extra_content={"google": {"thought_signature": "x"}})],
    }

    def redact_the_first_part(answer):
        answer.content().redact(["output_messages", "0", "parts", "0", "content"], MASK)
        return True

    exchange = Exchange(
        completion(message, logprobs={"content": logprobs(SECRET.split("-"))}), edit=redact_the_first_part
    )
    result = exchange.client.chat.completions.create(model="m", messages=HELLO).choices[0].message
    assert result.content == MASK
    assert result.tool_calls[0].extra_content == {"google": {"thought_signature": "x"}}
    assert_gone(exchange.delivered)


@pytest.mark.parametrize(
    "message",
    [
        {"audio": {"id": "a", "data": "aGk=", "transcript": SECRET}},
        {
            "reasoning": SECRET,
            "reasoning_details": [{"type": "reasoning.text", "text": SECRET, "signature": "s"}],
        },
        {
            "reasoning_content": SECRET,
            "thinking_blocks": [{"type": "thinking", "thinking": SECRET, "signature": "s"}],
        },
    ],
)
def test_speech_and_signed_reasoning_are_shown_but_refuse_a_redaction(message):
    for answer in ChatAnswer(completion(message)), streamed(chunk(message))[0]:
        with pytest.raises(CannotApply):
            mask(answer)


def test_the_sdks_stream_helper_reads_a_redacted_stream():
    chunks = chat_chunks(["It is sésame", "-", "4711."], ['{"to": "sésame-', '4711"}'])
    exchange = Exchange(sse(chunks, done=True), edit=mask)
    with exchange.client.chat.completions.stream(model="m", messages=HELLO) as stream:
        message = stream.get_final_completion().choices[0].message
    assert message.content == f"It is {MASK}."
    assert json.loads(message.tool_calls[0].function.arguments) == {"to": MASK}
    assert b'"sig"' in exchange.delivered
    assert_gone(exchange.delivered)


def test_a_live_stream_passes_text_and_withholds_from_the_first_tool_call():
    chunks = chat_chunks(["a", "b"], ["{}"])
    answer, passed, withheld = streamed(*chunks)
    assert (passed, withheld) == (sse(chunks[:3]), sse(chunks[3:], done=True))
    assert parts_of(answer) == [text("ab"), call("call_1", "send", {})]
    assert answer.finish_reasons == ["tool_call"]


def test_azures_empty_chunks_are_kept_and_name_nothing():
    empty = {"id": "", "model": "", "choices": [], "prompt_filter_results": []}
    verdicts = {"index": 0, "content_filter_results": {"hate": {"severity": "safe"}}}
    request = chat(stream=True)
    request.ask_for_usage()
    stream = sse([empty, chunk({"content": "a"}, "stop"), empty | {"choices": [verdicts]}], done=True)
    answer, passed, withheld = read_stream(request, stream)
    assert (answer.model, answer.response_id, parts_of(answer)) == ("m-1", "chatcmpl-1", [text("a")])
    assert passed + withheld == stream


@pytest.mark.parametrize(("index", "ids"), [({}, "ab"), ({"index": 0}, "ab"), ({"index": None}, ("", ""))])
def test_tool_calls_without_an_index_of_their_own_stay_apart(index, ids):
    answer, _, _ = streamed(
        chunk({"tool_calls": [function("f", '{"n":', id=ids[0], **index)]}),
        chunk({"tool_calls": [{"function": {"arguments": "1}"}, **index}]}),
        chunk({"tool_calls": [function("f", "{}", id=ids[1], **index)]}),
    )
    assert parts_of(answer) == [call(ids[0] or None, "f", {"n": 1}), call(ids[1] or None, "f", {})]


@pytest.mark.parametrize("names", [("del", "ete"), ("delete", "delete"), ("delete", ""), ("delete", None)])
def test_a_tools_name_may_be_split_or_repeated(names):
    deltas = [function(name, piece, index=0, id="c") for name, piece in zip(names, "{}", strict=True)]
    answer, _, _ = streamed(*(chunk({"tool_calls": [delta]}) for delta in deltas))
    assert parts_of(answer) == [call("c", "delete", {})]


def test_interleaved_choices_are_edited_apart():
    answer, _, _ = streamed(
        chunk({"content": "sésame-"}, index=1),
        chunk({"refusal": "No"}, logprobs={"refusal": logprobs(["No"])}),
        chunk({"content": "4711"}, "length", index=1),
        chunk({"refusal": "."}, "stop"),
    )
    assert [m["parts"] for m in shown(answer)["output_messages"]] == [[text("No.")], [text(SECRET)]]
    assert answer.finish_reasons == ["stop", "length"]
    mask(answer)
    assert_gone(answer.encode())
    assert b'"token": "No"' in answer.encode()


def thinking(piece):
    return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]}


@pytest.mark.parametrize(
    "chunks",
    [
        [chunk({"reasoning_content": piece}) for piece in ("sésame-", "4711")],
        [
            chunk({"reasoning": p, "reasoning_details": [{"index": 0, "text": p}]})
            for p in ("sésame-", "4711")
        ],
        [
            chunk({"content": ""}),
            chunk(thinking("sésame-")),
            chunk(thinking("4711")),
            chunk({"content": "a"}),
        ],
        [chunk(thinking("a")), chunk({"content": "sésame-"}), chunk({"content": "4711"})],
        [
            chunk({"function_call": {"name": "f", "arguments": piece}})
            for piece in ('{"a":"sésame-', '4711"}')
        ],
        [
            chunk({"tool_calls": [{"index": 0, "custom": {"name": "f", "input": p}}]})
            for p in ("sésame-", "4711")
        ],
        [chunk({"novel": {"words": piece}}) for piece in ("sésame-", "4711")],
        [chunk(text=piece) for piece in ("sésame-", "4711")],
        [chunk({"content": "a"}) | {"citations": [SECRET]}] * 2,
        [
            chunk({"content": "sésame-"}, message={"content": "sésame-"}),
            chunk({"content": "4711"}, message={"content": SECRET}),
        ],
        [chunk({"content": "a"}, message={"content": SECRET})],
        [completion({"content": SECRET})],
    ],
)
def test_text_anywhere_in_a_stream_is_shown_once_and_redactable(chunks):
    answer, _, _ = streamed(*chunks)
    assert mask(answer) == 1
    assert_gone(answer.encode())
    assert parts_of(read_stream(chat(stream=True), answer.encode())[0]) == parts_of(answer)


def test_a_surrogate_pair_may_be_split_between_chunks():
    assert parts_of(streamed(chunk({"content": "\ud83d"}), chunk({"content": "\ude00"}))[0]) == [text("😀")]


def test_streamed_sound_is_described_whole():
    answer, _, _ = streamed(*(chunk({"audio": {"id": "a", "data": "aGk="}}) for _ in range(2)))
    assert parts_of(answer) == [{"type": "media", "size": 4, "sha256": hashlib.sha256(b"hihi").hexdigest()}]


@pytest.mark.parametrize("choices", [[], None, [{"index": 0, "delta": {"content": None}}]])
@pytest.mark.parametrize(
    "callers_options", [{}, {"stream_options": None}, {"stream_options": {"include_usage": False}}]
)
def test_usage_that_only_we_asked_for_is_read_and_hidden(choices, callers_options):
    request = chat(stream=True, **callers_options)
    original = copy.deepcopy(request.body)
    assert request.ask_for_usage()
    assert json.loads(request.encode())["stream_options"] == {"include_usage": True}
    chunks = [chunk({"content": "a"}, "stop"), {"choices": choices, "usage": {"prompt_tokens": 3}}]
    answer, passed, withheld = read_stream(request, sse(chunks, done=True))
    assert answer.usage == {"input_tokens": 3}
    assert passed + withheld == answer.encode() == sse(chunks[:1], done=True)
    request.stop_asking_for_usage()
    assert request.body == original


def test_usage_that_the_caller_asked_for_is_delivered():
    request = chat(stream=True, stream_options={"include_usage": True})
    assert not request.ask_for_usage()
    assert not chat().ask_for_usage()
    stream = sse([{"choices": [], "usage": {"prompt_tokens": 3}}])
    assert read_stream(request, stream)[0].encode() == stream


@pytest.mark.parametrize(
    ("frame", "error_type"),
    [
        (b'data: {"error": {"code": "overloaded", "message": "m"}}\n\n', "overloaded"),
        (b'{\n "error": {"code": 502}\n}\n', "502"),
        (b'event: error\ndata: {"code": "a sentence, with a prompt"}\n\n', "provider_error"),
    ],
)
def test_an_error_in_a_stream_is_reported_and_delivered(frame, error_type):
    answer, _, withheld = read_stream(chat(stream=True), sse([chunk({"content": "a"})]) + frame)
    assert (answer.error_type, withheld) == (error_type, frame)
    assert shown(answer)["output_messages"][0]["finish_reason"] == "error"


@pytest.mark.parametrize(
    "frame", [b"data: words\n\n", b"data: [1]\n\n", b'data: {"choices": "words"}\n\n', b"Plain words\n\n"]
)
def test_a_stream_that_could_hide_text_is_unreadable(frame):
    with pytest.raises(Unreadable):
        read_stream(chat(stream=True), frame)


def test_an_answer_is_read_whatever_its_content_type_says():
    request = chat(stream=True)
    assert parts_of(request.read_answer(JSON, sse([chunk({"content": "a"})]))) == [text("a")]
    assert parts_of(read_stream(request, json.dumps(completion({"content": "a"}), indent=1).encode())[0]) == [
        text("a")
    ]


def test_parsed_dicts_are_edited_in_place():
    body, reply, chunks = (
        {"messages": [{"content": SECRET}]},
        completion({"content": SECRET}),
        [chunk({"content": SECRET})],
    )
    answer = ChunkAnswer(chunks)
    assert mask(ChatRequest(body)) == mask(ChatAnswer(reply)) == mask(answer) == 1
    assert body == {"messages": [{"content": MASK}]}
    assert reply == completion({"content": MASK})
    assert answer.edited_chunks() == [chunk({"content": MASK})]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_legacy_completions():
    choice = {
        "index": 0,
        "text": SECRET,
        "finish_reason": "length",
        "logprobs": {"tokens": SECRET.split("-")},
    }
    exchange = Exchange({"id": "c", "model": "m", "choices": [choice]}, edit=mask)
    assert (
        exchange.client.completions.create(model="m", prompt=["a", "b"], suffix="z").choices[0].text == MASK
    )
    assert_gone(exchange.delivered)
    assert exchange.request.operation == "text_completion"
    assert [m["parts"] for m in shown(exchange.request)["input_messages"]] == [[text(t)] for t in "abz"]


@pytest.mark.parametrize(
    ("inputs", "parts"),
    [
        ("a", [text("a")]),
        (["a", "b"], [text("a"), text("b")]),
        ([1, 2], [{"type": "token_ids", "count": 2}]),
        ([[1, 2], [3]], [{"type": "token_ids", "count": 2}, {"type": "token_ids", "count": 1}]),
    ],
)
def test_embeddings(inputs, parts):
    exchange = Exchange(
        {"model": "e-1", "data": [{"embedding": [0.5], "index": 0}], "usage": {"total_tokens": 4}}
    )
    assert exchange.client.embeddings.create(model="e", input=inputs).data[0].embedding == [0.5]
    request = exchange.request
    assert [message["parts"][0] for message in shown(request)["input_messages"]] == parts
    assert (exchange.answer.usage, shown(exchange.answer)) == ({"input_tokens": 4}, {"output_messages": []})
    before = request.encode()
    request.set_max_tokens(5)
    assert request.encode() == before


def test_members_that_a_server_sends_empty_describe_nothing():
    padding = {"function_call": {"name": "", "arguments": ""}, "tool_calls": [], "reasoning_content": ""}
    answer, passed, _ = streamed(chunk({"content": "a", **padding}))
    assert passed
    assert parts_of(answer) == parts_of(ChatAnswer(completion({"content": "a", **padding}))) == [text("a")]
