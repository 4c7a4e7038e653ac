"""agentResponse for a message that no model call of this Run has had judged."""

from __future__ import annotations

from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage

from acs_harness.adapter import CannotApply, Flow, Run, as_text, judge_final_response
from acs_harness_langchain.content import MessageView, is_text

Message = TypeVar("Message", bound=BaseMessage)


def judge_response(run: Run, message: Message, *, frozen: bool = False) -> Flow[Message]:
    """The message itself, or a redacted copy. `frozen` says that a copy of its text is out of our reach."""
    view = MessageView(message)
    texts = [view.text_at(index) for index, block in enumerate(view.blocks) if is_text(block)]
    changed = yield from judge_final_response(run, [text.value for text in texts])
    if changed is None:
        return message
    try:
        if frozen:
            raise CannotApply("the structured response was already made from it")
        for text, new in zip(texts, changed, strict=True):
            if new != text.value:
                text.write(new)
        redacted: Message = view.result()
    except CannotApply as error:
        run.refuse_response(str(error))
    return redacted


def judge_structured_response(run: Run, value: Any) -> Flow[None]:
    """It is shown as JSON, and a redaction of it is a deny."""
    yield from judge_response(run, AIMessage(as_text(value)), frozen=True)
