"""A stream at the seam gate: live, filtered, cancelled, and the same events as with no Guard."""

import pytest
from pydantic_ai import Agent, PartDeltaEvent, PartEndEvent, PartStartEvent
from pydantic_ai.models.function import DeltaThinkingPart, DeltaToolCall, FunctionModel

from acs_harness_pydantic_ai import ACSCapability
from tests.adapters.pydantic_ai.helpers import SECRET

REDACT_ANSWERS = {"hook": "modelCallResult", "redact": SECRET}


def _spelling(*answers):
    """Streams each text three letters at a time. `model.finished` says whether it has reached its end."""
    answers = list(answers)

    async def stream(messages, info):
        model.finished = False
        for item in answers.pop(0):
            if isinstance(item, str):
                text = item.replace("ECHO", str(messages[-1].parts[-1].content))
                for start in range(0, len(text), 3):
                    yield text[start : start + 3]
            else:
                yield item
        model.finished = True

    model = FunctionModel(stream_function=stream)
    return model


async def _watch(model, guard, prompt="Go", **options):
    """The parts that the events add up to, the text shown before the model had finished, and the result."""
    parts, early = [], []

    async def handler(ctx, events):
        async for event in events:
            if isinstance(event, PartStartEvent):
                parts.append(event.part)
            elif isinstance(event, PartDeltaEvent):
                parts[-1] = event.delta.apply(parts[-1])
            elif isinstance(event, PartEndEvent):
                assert event.part == parts[-1]
            if parts and not model.finished:
                early[:] = [getattr(parts[-1], "content", "")]

    agent = Agent(model, capabilities=[ACSCapability(guard)], **options)
    result = await agent.run(prompt, event_stream_handler=handler)
    return [getattr(part, "content", None) for part in parts], "".join(early), result


@pytest.mark.parametrize(
    "text", [f"Well, {SECRET} is the code.", f"Well, the code is {SECRET}", "Well, zq41"]
)
async def test_a_stream_is_redacted_as_it_flows(guard_under, text):
    parts, early, result = await _watch(_spelling([text]), guard_under(REDACT_ANSWERS))
    assert parts == [result.output] == [text.replace(SECRET, "[REDACTED]")] and early.startswith("Well,")
    assert SECRET not in repr(result.all_messages())


async def test_reasoning_and_a_tool_call_survive_the_filter(guard_under):
    paid = []

    def pay(card: str) -> None:
        paid.append(card)

    call = {1: DeltaToolCall("pay", f'{{"card": "{SECRET}"}}', tool_call_id="c1")}
    model = _spelling([f"I use {SECRET}", call], [{0: DeltaThinkingPart(content=f"So {SECRET}")}, "Paid."])
    parts, _, _ = await _watch(model, guard_under(REDACT_ANSWERS), tools=[pay])
    assert parts == ["I use [REDACTED]", None, "So [REDACTED]", "Paid."] and paid == ["[REDACTED]"]


async def test_a_masked_value_is_restored_as_the_stream_flows(guard_under):
    guard = guard_under({"mask": {"detect": ["email"]}})
    parts, early, result = await _watch(_spelling(["You are ECHO, I see."]), guard, "ada@example.com")
    assert parts == [result.output] == ["You are ada@example.com, I see."] and "ada@example.com" in early


async def test_a_caller_can_cancel_a_live_stream(guardian):
    model = _spelling(["One two three four five six"])
    agent = Agent(model, capabilities=[ACSCapability(guardian.guard(streaming="live"))])
    async with agent.run_stream("Go") as result:
        async for _ in result.stream_text(debounce_by=None):
            await result.cancel()
            break
    assert not model.finished and result.response.state == "interrupted"
    assert len(guardian.received("modelCallResult")) == 1
