import json

import pytest

from acs_harness.errors import CannotApply
from acs_harness.formats.openai.responses import EventsAnswer, ResponsesAnswer
from tests.core.formats.openai_samples import (
    MASK,
    SECRET,
    Exchange,
    assert_gone,
    completion,
    logprobs,
    mask,
    message_item,
    parts_of,
    read_stream,
    request_for,
    response,
    response_events,
    shown,
    sse,
)

ARGUMENTS = json.dumps({"to": SECRET})
AGENTS_CALLS = [
    {"type": "function_call", "call_id": "c", "name": "f", "arguments": ARGUMENTS},
    {"type": "custom_tool_call", "call_id": "c", "name": "f", "input": SECRET},
    {"type": "computer_call", "call_id": "c", "action": {"type": "type", "text": SECRET}},
    {"type": "local_shell_call", "call_id": "c", "action": {"type": "exec", "command": ["echo", SECRET]}},
    {"type": "shell_call", "call_id": "c", "action": {"commands": [SECRET]}},
    {"type": "apply_patch_call", "call_id": "c", "operation": {"type": "create_file", "diff": SECRET}},
    {"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {"q": SECRET}},
    {"type": "mcp_approval_request", "id": "c", "name": "f", "arguments": ARGUMENTS},
    {"type": "novel_call", "call_id": "c", "wish": SECRET},
]
OTHER_ITEMS = [
    message_item(SECRET, logprobs=logprobs(SECRET.split("-"))),
    {"type": "message", "role": "assistant", "content": [{"type": "refusal", "refusal": SECRET}]},
    {"type": "reasoning", "id": "r", "summary": [], "content": [{"type": "reasoning_text", "text": SECRET}]},
    {"type": "web_search_call", "id": "w", "action": {"type": "search", "query": SECRET}},
    {"type": "file_search_call", "id": "f", "queries": ["q"], "results": [{"text": SECRET}]},
    {"type": "code_interpreter_call", "id": "i", "code": "1", "outputs": [{"type": "logs", "logs": SECRET}]},
    {"type": "mcp_call", "id": "m", "name": "crm", "arguments": "{}", "output": SECRET},
    {"type": "mcp_list_tools", "id": "l", "tools": [{"name": "crm", "description": SECRET}]},
    {"type": "image_generation_call", "id": "g", "result": "aGk=", "revised_prompt": SECRET},
    {
        "type": "shell_call",
        "call_id": "c",
        "action": {"commands": [SECRET]},
        "environment": {"type": "container_reference"},
    },
    {
        "type": "shell_call_output",
        "call_id": "c",
        "output": [{"stdout": SECRET, "outcome": {"type": "exit"}}],
    },
    {"type": "function_call_output", "call_id": "c", "output": SECRET},
    {
        "type": "function_call_output",
        "call_id": "c",
        "output": [
            {"type": "input_text", "text": SECRET},
            {"type": "input_image", "image_url": "data:image/png;base64,aGk="},
        ],
    },
    {"type": "program", "id": "p", "call_id": "c", "code": SECRET, "fingerprint": "f"},
    {"type": "novel", "body": [SECRET]},
]


def responses(**members):
    return request_for("/v1/responses", {"model": "m", "input": "hello", **members})


def streamed(events):
    return read_stream(responses(stream=True), sse(events))


def item_events(item):
    return [
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response([item])},
    ]


def test_a_request_is_described():
    exchange = Exchange(response([message_item("hi")]))
    tool = {"type": "function", "name": "crm", "description": "Find", "parameters": {}}
    exchange.client.responses.create(
        model="m",
        instructions="Be brief.",
        max_output_tokens=50,
        include=["reasoning.encrypted_content"],
        tools=[
            tool,
            {"type": "mcp", "server_label": "wiki", "authorization": SECRET, "headers": {"a": SECRET}},
        ],
        input=[
            {"role": "developer", "content": "Be kind."},
            {"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]},
            {"type": "function_call", "call_id": "c", "name": "crm", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "Bob"},
        ],
    )
    assert exchange.request.max_tokens == 50
    assert shown(exchange.request) == {
        "system_instructions": [{"type": "text", "content": text} for text in ("Be brief.", "Be kind.")],
        "input_messages": [
            {"role": "user", "parts": [{"type": "file", "modality": "document", "file_id": "file-1"}]},
            {
                "role": "assistant",
                "parts": [{"type": "tool_call", "id": "c", "name": "crm", "arguments": {}}],
            },
            {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c", "response": "Bob"}]},
        ],
        "tool_definitions": [tool, {"type": "mcp", "name": "wiki"}],
    }


@pytest.mark.parametrize(
    "members",
    [
        *({"input": [item]} for item in AGENTS_CALLS + OTHER_ITEMS),
        {"input": SECRET},
        {"input": [message_item(SECRET, type="novel", logprobs=logprobs([SECRET]))]},
        {"instructions": SECRET},
        {"prompt": {"id": "pmpt_1", "variables": {"id": SECRET}}},
        {"prompt": {"id": "pmpt_1", "variables": {"a": {"type": "input_text", "text": SECRET}}}},
        {"text": {"format": {"type": "json_schema", "schema": {"description": SECRET}}}},
        {"tools": [{"type": "namespace", "name": "n", "tools": [{"name": "f", "description": SECRET}]}]},
        {
            "input": [
                {
                    "type": "additional_tools",
                    "role": "developer",
                    "tools": [{"name": "f", "description": SECRET}],
                }
            ]
        },
    ],
)
def test_text_anywhere_in_a_request_is_shown_and_redactable(members):
    request = responses(**json.loads(json.dumps(members)))
    assert mask(request) == 1
    assert_gone(request.encode())


@pytest.mark.parametrize("item", AGENTS_CALLS + OTHER_ITEMS, ids=lambda item: item["type"])
def test_each_kind_of_item_in_an_answer(item):
    """It is redactable, and is a tool call, which a live stream withholds, only if the agent is to run it."""
    from_stream, passed, _ = streamed(item_events(item))
    is_call = item in AGENTS_CALLS
    assert (passed == b"") is is_call
    for answer in ResponsesAnswer(json.loads(json.dumps(response([item])))), from_stream:
        assert [part["type"] for part in parts_of(answer)].count("tool_call") == is_call
        assert answer.finish_reasons == ["tool_call" if is_call else "stop"]
        assert mask(answer) == 1
        assert_gone(answer.encode())


def test_a_screenshot_is_described_and_never_sent():
    output = {"type": "computer_screenshot", "image_url": "data:image/png;base64,aGk="}
    content = shown(responses(input=[{"type": "computer_call_output", "call_id": "c", "output": output}]))
    assert content["input_messages"][0]["parts"][0]["response"]["image_url"]["size"] == 2


def test_encrypted_reasoning_refuses_a_redaction():
    item = {
        "type": "reasoning",
        "summary": [{"type": "summary_text", "text": SECRET}],
        "encrypted_content": "x",
    }
    for described in (
        responses(input=[item, {"type": "web_search_call", "id": "ws_1"}]),
        ResponsesAnswer(response([item])),
        streamed(item_events(item))[0],
    ):
        with pytest.raises(CannotApply):
            mask(described)


@pytest.mark.parametrize(
    "members",
    [
        {"previous_response_id": "resp_1"},
        {"conversation": {"id": "conv_1"}},
        {"prompt": {"id": "pmpt_1"}},
        {"background": True},
        {"tools": [{"type": "mcp", "server_label": "wiki", "authorization": "token"}]},
        {"input": [{"id": "msg_1"}]},
        {"input": [{"type": "compaction", "encrypted_content": "x"}]},
        {"input": [{"role": "user", "content": [{"type": "input_image", "file_id": "f"}]}]},
        {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]},
    ],
)
def test_what_the_provider_holds_keeps_a_call_from_moving(members):
    responses(previous_response_id=None).check_movable()
    with pytest.raises(CannotApply):
        responses(**members).check_movable()


@pytest.mark.parametrize(
    ("members", "reasons", "error_type"),
    [
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, ["length"], None),
        (
            {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}},
            ["content_filter"],
            None,
        ),
        ({"status": "failed", "error": {"code": "server_error", "message": "m"}}, ["error"], "server_error"),
        ({"status": "queued"}, [], None),
    ],
)
def test_how_a_response_ended(members, reasons, error_type):
    body = response([], **members)
    for answer in (
        ResponsesAnswer(body),
        streamed([{"type": f"response.{body['status']}", "response": body}])[0],
    ):
        assert (list(answer.finish_reasons), answer.error_type) == (reasons, error_type)


def test_a_stream_is_described_once_and_withheld_from_the_tool_call():
    events = response_events(["a", "b"], ["{", "}"])
    answer, passed, withheld = streamed(events)
    assert (passed, withheld) == (sse(events[:-6]), sse(events[-6:]))
    assert [(part["type"], part.get("content")) for part in parts_of(answer)] == [
        ("reasoning", "Thinking."),
        ("text", "ab"),
        ("text", "http://a.test"),
        ("text", "A"),
        ("tool_call", None),
    ]
    assert (answer.model, answer.response_id) == ("m-1", "resp_1")
    assert answer.usage == {"input_tokens": 9, "output_tokens": 5, "cache_read_input_tokens": 4}
    assert answer.encode() == sse(events)


def test_the_sdks_stream_helper_reads_a_redacted_stream():
    events = response_events(["It is sésame", "-4711."], ['{"to": "sésame-', '4711"}'], ["sésame-", "4711?"])
    exchange = Exchange(sse(events), edit=mask)
    with exchange.client.responses.stream(model="m", input="hello") as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        final = stream.get_final_response()
    assert "".join(deltas) == final.output_text == f"It is {MASK}."
    assert json.loads(final.output[2].arguments) == {"to": MASK}
    assert final.output[0].summary[0].text == f"{MASK}?"
    assert b'"x_cost":3' in exchange.delivered
    assert_gone(exchange.delivered)


@pytest.mark.parametrize("left_out", ["output_item", "content_part", ".delta", ".done", "completed"])
def test_a_stream_that_lacks_one_kind_of_event_gives_the_same_answer(left_out):
    events = response_events(["sésame-", "4711"], ["{}"])
    answer, _, _ = streamed([event for event in events if left_out not in event["type"]])
    assert parts_of(answer) == parts_of(streamed(events)[0])
    assert mask(answer) == 1
    assert_gone(answer.encode())


def test_a_final_response_with_no_output_hides_nothing():
    events = response_events([SECRET], ["{}"])
    events[-1]["response"] = response([])
    assert parts_of(streamed(events)[0]) == parts_of(streamed(response_events([SECRET], ["{}"]))[0])


def test_a_gateway_may_renumber_and_rename_items():
    events = response_events([SECRET], ["{}"])
    _, message, call = events[-1]["response"]["output"]
    events[-1]["response"]["output"] = [call | {"id": "other"}, message | {"id": "other"}]
    answer, _, _ = streamed(events)
    assert parts_of(answer) == parts_of(streamed(response_events([SECRET], ["{}"]))[0])


def test_deltas_that_differ_from_the_final_text_are_shown_too():
    events = response_events(["harmless"], ["{}"])
    next(event for event in events if event["type"] == "response.output_text.delta")["delta"] = SECRET
    answer, _, _ = streamed(events)
    assert mask(answer) == 1
    assert_gone(answer.encode())


def test_a_call_that_changes_its_name_is_shown_under_both():
    events = response_events(["a"], ["{}"])
    events[-5]["item"] = events[-5]["item"] | {"name": "delete"}
    assert {part.get("name") for part in parts_of(streamed(events)[0])} == {None, "delete", "send"}


def test_a_stream_cut_in_a_delta():
    events = response_events(["sésame-", "4711"], ["{}"])
    cut = sse(events).rpartition(b"response.output_text.annotation.added")[0]
    answer, _, withheld = read_stream(responses(stream=True), cut)
    assert (answer.error_type, withheld) == ("incomplete_stream", b"")
    assert parts_of(answer)[-1] == {"type": "text", "content": SECRET}


def test_events_of_an_unknown_kind_are_withheld_shown_and_redactable():
    keepalive = {"type": "keepalive", "sequence_number": 0}
    answer, passed, _ = streamed(
        [
            keepalive,
            *(
                {"type": "response.novel.delta", "delta": p, "logprobs": logprobs([p])}
                for p in ("sésame-", "4711")
            ),
        ]
    )
    assert passed == sse([keepalive])
    assert mask(answer) == 1
    assert_gone(answer.encode())


def test_a_whole_action_can_be_replaced_in_a_stream():
    answer, _, _ = streamed(item_events({"type": "computer_call", "call_id": "c", "action": {"x": 4711}}))
    answer.content().redact(["output_messages", "0", "parts", "0", "arguments"], MASK)
    assert_gone(answer.encode())


def test_parsed_events_are_edited_in_place():
    answer = EventsAnswer(response_events([SECRET], ["{}"]))
    assert mask(answer) == 1
    assert_gone(sse(answer.edited_events()))


def test_compaction_counting_and_conversation_uploads_carry_the_prompt():
    history = [{"role": "user", "content": SECRET}]
    compacted = {"id": "c", "output": [{"type": "compaction", "id": "c", "encrypted_content": "x"}]}
    for operation, send in [
        ("compaction", lambda client: client.responses.compact(model="m", input=history)),
        ("count_tokens", lambda client: client.responses.input_tokens.count(input=history)),
        ("store_conversation", lambda client: client.conversations.create(items=history)),
        ("store_conversation", lambda client: client.conversations.items.create("conv_1", items=history)),
    ]:
        exchange = Exchange(compacted)
        send(exchange.client)
        exchange.request.set_max_tokens(5)
        assert exchange.request.operation == operation
        assert mask(exchange.request) == 1
        assert "max_output_tokens" not in exchange.request.body
        shown(exchange.answer)


def test_fetching_a_stored_answer_is_a_model_call():
    plain = Exchange(response([message_item(SECRET)]), edit=mask)
    assert plain.client.responses.retrieve("resp_1").output_text == MASK
    assert plain.client.responses.cancel("resp_1").output_text == MASK
    stream = Exchange(sse(response_events([SECRET], ["{}"])), edit=mask)
    assert list(stream.client.responses.retrieve("resp_1", stream=True))[-1].response.output_text == MASK
    chat = Exchange(completion({"content": SECRET}), edit=mask)
    assert chat.client.chat.completions.retrieve("chatcmpl-1").choices[0].message.content == MASK
