"""A tool call waits for the verdict even where the format does not put one."""

import pytest

from tests.core.formats import canned_answers as canned
from tests.core.formats.sdk_bench import SSE, as_events, output_parts, read, request_for

CALL = {"type": "function_call", "id": "c1", "name": "wipe", "arguments": {}}
START = {"event_type": "step.start", "index": 0, "step": {"type": "model_output"}}
TOOL_USE = {"type": "tool_use", "id": "c1", "name": "wipe", "input": {}}


@pytest.mark.parametrize(
    ("api", "events"),
    [
        ("anthropic", canned.anthropic_stream(({"type": "text", "text": ""}, [TOOL_USE]))),
        ("interactions", [START, {"event_type": "step.delta", "index": 0, "delta": CALL}]),
        ("interactions", [START | {"step": {"type": "model_output", "content": [CALL]}}]),
    ],
)
def test_a_call_in_a_delta_or_a_message_is_withheld(api, events):
    answer, passed, withheld = read(request_for(*canned.STREAMS[api][:2]), SSE, as_events(events))
    assert [part["name"] for part in output_parts(answer) if part["type"] == "tool_call"] == ["wipe"]
    assert b"wipe" not in passed and b"wipe" in withheld
