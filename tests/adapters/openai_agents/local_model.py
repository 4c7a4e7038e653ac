"""A `Model` that lives in the process."""

import json

from agents import Model, ModelResponse, Usage
from openai.types import responses


class LocalModel(Model):
    """`answer(prompt, max_tokens)` gives the text of each answer."""

    def __init__(self, name, answer):
        self.model = name
        self._answer = answer

    async def get_response(self, system_instructions, input, model_settings, *args, **kwargs):
        message = self._message(system_instructions, input, model_settings)
        return ModelResponse(output=[message], usage=Usage(), response_id=None)

    async def stream_response(self, system_instructions, input, model_settings, *args, **kwargs):
        message = self._message(system_instructions, input, model_settings)
        text = message.content[0].text
        for delta in (text[:3], text[3:]):
            yield responses.ResponseTextDeltaEvent(
                type="response.output_text.delta",
                delta=delta,
                item_id=message.id,
                output_index=0,
                content_index=0,
                logprobs=[],
                sequence_number=0,
            )
        response = responses.Response.model_construct(id="local", object="response", output=[message])
        yield responses.ResponseCompletedEvent(
            type="response.completed", response=response, sequence_number=1
        )

    def _message(self, instructions, input, settings):
        text = self._answer(f"{instructions} {json.dumps(input)}", settings.max_tokens)
        content = [responses.ResponseOutputText(type="output_text", text=text, annotations=[])]
        return responses.ResponseOutputMessage(
            id="message", type="message", role="assistant", status="completed", content=content
        )
