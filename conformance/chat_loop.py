"""The tool loop that an application writes for itself around a library that only makes model calls."""

import asyncio
import inspect
import json
from abc import abstractmethod
from contextlib import aclosing, closing

from conformance.driver import BaseDriver, Seen, chat_content


class ChatLoopDriver(BaseDriver):
    """Supplies `tools`, `instructions`, `output_type`, `tool_text_in_instructions` and a session's messages.

    A subclass sends the request and applies the rest of the spec.
    """

    api = "chat"

    @abstractmethod
    def complete(self, **request):
        """Send `messages`, `stream` and any `tools` or `response_format`. Return OpenAI-shaped objects."""

    @abstractmethod
    async def acomplete(self, **request):
        """The same, async."""

    def __init__(self, spec):
        super().__init__(spec)
        self.tools = {tool.__name__: tool for tool in spec.tools}
        self._kept = []

    async def run(self, prompt):
        return [seen async for seen in self._turn(prompt, stream=False)][-1]

    def stream(self, prompt):
        return self._turn(prompt, stream=True)

    def run_sync(self, prompt):
        return list(self._turn_sync(prompt, stream=False))[-1]

    def stream_sync(self, prompt):
        return self._turn_sync(prompt, stream=True)

    async def _turn(self, prompt, *, stream):
        messages = [*self._kept, {"role": "user", "content": chat_content(prompt, self.spec.image)}]
        while True:
            answer = _Answer(self.spec.output_type)
            response = await self.acomplete(**self._request(messages, stream))
            if stream:
                async with aclosing(response):
                    async for chunk in response:
                        yield answer.add(chunk, "delta")
            else:
                yield answer.add(response, "message")
            messages.append(answer.message())
            if not answer.calls:
                break
            for call in answer.calls:
                result = await asyncio.to_thread(self._call, call)
                messages.append(_tool_message(call, await result if inspect.isawaitable(result) else result))
        for seen in self._finish(messages):
            yield seen

    def _turn_sync(self, prompt, *, stream):
        messages = [*self._kept, {"role": "user", "content": prompt}]
        while True:
            answer = _Answer(self.spec.output_type)
            response = self.complete(**self._request(messages, stream))
            if stream:
                with closing(response if hasattr(response, "close") else (c for c in response)) as chunks:
                    for chunk in chunks:
                        yield answer.add(chunk, "delta")
            else:
                yield answer.add(response, "message")
            messages.append(answer.message())
            if not answer.calls:
                break
            messages += [_tool_message(call, self._call(call)) for call in answer.calls]
        yield from self._finish(messages)

    def _request(self, messages, stream):
        instructions = [self.spec.instructions]
        if self.spec.tool_text_in_instructions:
            instructions += [message["content"] for message in messages if message["role"] == "tool"]
        request = {"messages": [{"role": "system", "content": " ".join(instructions)}, *messages]}
        if self.tools:
            request["tools"] = [_definition(tool) for tool in self.tools.values()]
        if self.spec.output_type:
            schema = {"name": "output", "schema": self.spec.output_type.model_json_schema()}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        return request | {"stream": stream}

    def _call(self, call):
        return self.tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))

    def _finish(self, messages):
        if self.spec.session:
            self._kept = messages
        if self.spec.output_type:
            parsed = self.spec.output_type.model_validate_json(messages[-1]["content"])
            yield Seen(parsed.model_dump_json(), parsed)


class _Answer:
    """An assistant message, put together from a response or its chunks."""

    def __init__(self, output_type):
        self.text = ""
        self.calls = []
        self._shows_text = output_type is None

    def add(self, response, member):
        if not response.choices:
            return Seen("", response)
        part = getattr(response.choices[0], member)
        self.text += part.content or ""
        for call in part.tool_calls or ():
            if call.id:
                function = {"name": call.function.name, "arguments": ""}
                self.calls.append({"id": call.id, "type": "function", "function": function})
            self.calls[-1]["function"]["arguments"] += call.function.arguments or ""
        return Seen(part.content or "" if self._shows_text else "", response)

    def message(self):
        calls = {"tool_calls": self.calls} if self.calls else {}
        return {"role": "assistant", "content": self.text or None, **calls}


def _definition(tool):
    properties = {name: {"type": "string"} for name in inspect.signature(tool).parameters}
    parameters = {"type": "object", "properties": properties}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}


def _tool_message(call, result):
    return {"role": "tool", "tool_call_id": call["id"], "content": str(result)}
