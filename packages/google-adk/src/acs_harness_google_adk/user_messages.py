"""Shows the Guardian a whole message: the user's, or a tool's result that ends the turn."""

from __future__ import annotations

from google.adk.flows.llm_flows.functions import REQUEST_EUC_FUNCTION_CALL_NAME
from google.genai import types

from acs_harness.adapter import CannotApply, Editable, Flow, Function, Media, MessageItem, Run, as_text
from acs_harness_google_adk.content import like, parts_of


def judged_content(run: Run, content: types.Content, judge: Function) -> Flow[types.Content]:
    parts = [part.model_copy() for part in parts_of(content)]
    shown = [(part, item) for part in parts if (item := _item_for(part)) is not None]
    changed = yield from judge(run, [item for _, item in shown])
    if changed is None:
        return content
    for (part, _), item in zip(shown, changed, strict=True):
        if isinstance(item, str):
            part.text = item
    return content.model_copy(update={"parts": parts})


def _item_for(part: types.Part) -> MessageItem | None:
    if part.text:
        return part.text
    if part.inline_data is not None:
        return Media(part.inline_data.data or b"", part.inline_data.mime_type)
    if part.file_data is not None:
        return {"type": "file", "value": part.file_data.file_uri or ""}
    # Credentials go to ADK's own store and never to a model, so they are no one else's business.
    if (result := part.function_response) is None or result.name == REQUEST_EUC_FUNCTION_CALL_NAME:
        return None

    def write(text: str) -> None:
        response = like({}, text)
        if not isinstance(response, dict):
            if (result.name or "").startswith("adk_"):
                raise CannotApply("the answer to a request of ADK's would no longer be a JSON object")
            response = {"result": response}
        part.function_response = result.model_copy(update={"response": response})

    return {"type": "text", "value": Editable(as_text(result.response), write)}
