"""Which of a provider's events the seam gate may pass on, and how their text is rewritten."""

import pytest

from acs_harness.adapter import Chunk
from acs_harness.adapter.codecs import ANTHROPIC_EVENTS, CHAT_EVENTS, GEMINI_EVENTS, RESPONSES_EVENTS


def chat(index=0, **delta):
    return {"id": "a1", "choices": [{"index": index, "delta": delta}]}


def anthropic(**delta):
    return {"type": "content_block_delta", "index": 1, "delta": delta}


def gemini(**part):
    return {"candidates": [{"content": {"role": "model", "parts": [part]}}]}


@pytest.mark.parametrize(
    ("events", "event"),
    [
        (CHAT_EVENTS, chat(content="old")),
        (RESPONSES_EVENTS, {"type": "response.output_text.delta", "delta": "old"}),
        (ANTHROPIC_EVENTS, anthropic(type="text_delta", text="old")),
        (GEMINI_EVENTS, gemini(text="old")),
    ],
)
def test_text_passes_and_can_be_rewritten(events, event):
    assert events.chunk_of(event) == Chunk("old")
    assert events.chunk_of(events.rewrite(event, "new", "", alone=False)) == Chunk("new")


@pytest.mark.parametrize(
    ("events", "event"),
    [
        (CHAT_EVENTS, chat(tool_calls=[{"index": 0, "function": {"name": "pay"}}])),
        (CHAT_EVENTS, chat(index=1, content="another candidate")),
        (RESPONSES_EVENTS, {"type": "response.function_call_arguments.delta", "delta": "{"}),
        (
            ANTHROPIC_EVENTS,
            {"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use"}},
        ),
        (GEMINI_EVENTS, gemini(functionCall={"name": "pay"})),
    ],
)
def test_tool_calls_and_further_candidates_wait(events, event):
    assert events.chunk_of(event).waits


@pytest.mark.parametrize(
    ("events", "event"),
    [
        (CHAT_EVENTS, chat(content="one text", refusal="and another")),
        (RESPONSES_EVENTS, {"type": "response.output_text.done", "text": "a repeat"}),
        (ANTHROPIC_EVENTS, anthropic(type="thinking_delta", thinking="to be signed")),
    ],
)
def test_text_that_a_filter_cannot_follow_is_fixed(events, event):
    assert events.chunk_of(event).fixed


def test_a_copy_that_carries_only_text_repeats_no_role_or_usage():
    event = chat(role="assistant", content="old") | {"usage": {"completion_tokens": 1}}
    assert CHAT_EVENTS.rewrite(event, "rest", "", alone=True) == chat(content="rest")
