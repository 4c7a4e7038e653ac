"""The rules that the kit's seam gate keeps for every adapter."""

import pytest

from acs_harness import Denied
from acs_harness.adapter import (
    CannotApply,
    Chunk,
    SeamAnswer,
    SeamCall,
    SeamRequest,
    Settings,
    attribute_of,
    call_model,
    judge_stored_answer,
    run_sync,
    setting_of,
    stream_model,
    text_part,
)
from tests.core.toy import ToyModel, run_agent

SECRET = "zq4111secret"
END = None


class Answer(SeamAnswer):
    def __init__(self, text):
        self.text = text
        super().__init__([[text_part(attribute_of(self, "text"))]])


class Call(SeamCall):
    """A model whose answer is a list of pieces. `END` closes it. Only its output limit can be changed."""

    def __init__(self, *pieces, **options):
        self.pieces, self.options, self.sent, self.has_ended = [*pieces, END], options, [], False

    def describe(self):
        limit = setting_of(self.options, "max_tokens")
        return SeamRequest(Settings(self.options, model="toy", max_tokens=limit), stream=True)

    def send(self, edited):
        self.sent.append(self.options)
        yield from self.pieces
        self.has_ended = True

    def read(self, result):
        return Answer("".join(filter(None, result)))

    def rebuild(self, result, answer):
        return [answer.text, END]

    def read_chunk(self, item):
        return Chunk(waits=True) if item is END else Chunk(item)

    def with_text(self, item, text, reasoning, *, alone):
        return text


def _read(guard, call):
    """Each item that the caller got, and whether the model had ended by then."""
    return run_agent(guard, lambda: [(item, call.has_ended) for item in stream_model(call)])


def test_text_is_live_and_the_end_waits(guard_under):
    assert _read(guard_under(), Call("One", " two")) == [("One", False), (" two", False), (END, True)]


def test_a_stream_is_held_if_its_answer_may_be_denied(guardian):
    assert _read(guardian.guard(), Call("One")) == [("One", True), (END, True)]


def test_a_match_across_pieces_is_filtered(guard_under):
    guard = guard_under({"hook": "modelCallResult", "redact": SECRET})
    items = _read(guard, Call("It is ", SECRET[:5], SECRET[5:], " or ", SECRET[:5]))
    assert items[0] == ("It is ", False)
    assert "".join(item or "" for item, _ in items) == f"It is [REDACTED] or {SECRET[:5]}"


def test_live_text_that_the_model_takes_back_is_judged(guardian):
    class Revising(Call):
        def read(self, result):
            return Answer("Fine.")

    _read(guardian.guard(streaming="live", send_content=True), Revising(SECRET))
    assert SECRET in str(guardian.received("modelCallResult")[0].payload)


@pytest.mark.parametrize("change", [{"model": "other"}, {"temperature": 0}], ids=["model", "temperature"])
def test_a_change_that_the_call_cannot_carry_is_a_deny(guardian, change):
    guardian.on("modelCallRequest").override(**change)
    with pytest.raises(Denied) as refusal:
        _read(guardian.guard(), call := Call("One"))
    assert refusal.value.reason_codes == ["modify_unsupported"] and not call.sent


def test_a_cap_reaches_extra_body(guardian):
    guardian.on("modelCallRequest").cap(50)
    extra_body = {"max_completion_tokens": 900}
    _read(guardian.guard(), call := Call("One", extra_body=extra_body))
    assert call.sent == [{"max_tokens": 50, "extra_body": {"max_completion_tokens": 50}}]
    assert extra_body == {"max_completion_tokens": 900}


def test_an_extra_body_that_replaces_the_prompt_is_refused(guardian):
    with pytest.raises(Denied) as refusal:
        _read(guardian.guard(), call := Call("One", extra_body={"messages": []}))
    assert "extra_body" in refusal.value.reasoning and not call.sent


def test_an_error_in_prepare_is_a_refusal(guardian):
    class Stubborn(Call):
        def prepare(self, edited):
            raise CannotApply("it does not fit")

    guardian.on("modelCallRequest").cap(50)
    with pytest.raises(Denied) as refusal:
        _read(guardian.guard(), call := Stubborn("One"))
    assert "it does not fit" in refusal.value.reasoning and not call.sent
    assert guardian.received("modelCallResult")[0].payload["error_type"] == "not_sent"


def test_a_stored_answer_is_judged_even_for_a_stock_model(guardian):
    call = Call()
    call.reaches_wire = True
    guardian.on("modelCallResult").redact(SECRET)
    guard = guardian.guard(send_content=True)
    assert run_agent(guard, lambda: run_sync(judge_stored_answer(call, [SECRET]))) == ["[REDACTED]", END]
    facts = guardian.received("modelCallRequest")[0].payload["x_harness"]
    assert (facts["gate"], facts["stored_answer"], call.sent) == ("seam", True, [])


@pytest.mark.parametrize(
    ("models", "asked"), [(["toy"], 1), (["other"], 2), (["toy", "toy"], 2)], ids=["same", "another", "twice"]
)
def test_an_approval_covers_one_call_below_to_the_same_model(guard_under, models, asked):
    class Delegating(Call):
        def send(self, edited):
            return [ToyModel(name=name).ask() for name in models]

    questions = []
    guard = guard_under({"ask": "Send it?"}, approver=lambda request: questions.append(request) or True)
    run_agent(guard, lambda: run_sync(call_model(Delegating())))
    assert len(questions) == asked


def test_a_redaction_in_an_output_class_is_a_deny(guard_under):
    class Output:
        model_json_schema = staticmethod(lambda: {"type": "string", "description": SECRET})

    with pytest.raises(Denied) as refusal:
        _read(guard_under({"redact": SECRET}), call := Call("One", response_format=Output))
    assert "output class" in refusal.value.reasoning and not call.sent
