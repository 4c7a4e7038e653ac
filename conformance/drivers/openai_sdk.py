"""The OpenAI SDK with no adapter, under `guard.scope`."""

from contextlib import aclosing, nullcontext
from functools import cached_property
from typing import ClassVar

import openai

from conformance.chat_loop import ChatLoopDriver
from conformance.driver import Feature

_HAS = {
    Feature.SYNC,
    Feature.SYNC_STREAM,
    Feature.AGENT_LOOP,
    Feature.UNNAMED_RUNS,
    Feature.USER,
    Feature.EXTRA_BODY,
    Feature.OUTPUT_TYPE,
    Feature.EMBEDDER,
    Feature.TOOL_TEXT_IN_INSTRUCTIONS,
}


class Driver(ChatLoopDriver):
    lacks: ClassVar = dict.fromkeys(set(Feature) - _HAS, "a provider's SDK has no adapter and runs no agent")

    def __init__(self, spec):
        super().__init__(spec)
        options = {"model": spec.model.name, "max_tokens": spec.max_tokens, "extra_body": spec.extra_body}
        self._options = {name: value for name, value in options.items() if value}
        if spec.embedder:
            self.tools["search"] = self.search

    def search(self, query: str) -> str:
        """Search the documents."""
        with self._connect(openai.OpenAI, self.spec.embedder) as client:
            client.embeddings.create(model=self.spec.embedder.name, input=query)
        return "Nothing found."

    def complete(self, **request):
        return self._client.chat.completions.create(**request, **self._options)

    async def acomplete(self, **request):
        return await self._async_client.chat.completions.create(**request, **self._options)

    async def run(self, prompt):
        async with self._scope():
            return await super().run(prompt)

    async def stream(self, prompt):
        async with self._scope(), aclosing(super().stream(prompt)) as items:
            async for seen in items:
                yield seen

    def run_sync(self, prompt):
        with self._scope():
            return super().run_sync(prompt)

    def stream_sync(self, prompt):
        with self._scope():
            yield from super().stream_sync(prompt)

    async def aclose(self):
        self._client.close()
        await self._async_client.close()

    def _scope(self):
        spec = self.spec
        return spec.guard.scope(session=spec.session, user=spec.user) if spec.guard else nullcontext()

    @cached_property
    def _client(self):
        return self._connect(openai.OpenAI, self.spec.model)

    @cached_property
    def _async_client(self):
        return self._connect(openai.AsyncOpenAI, self.spec.model)

    def _connect(self, kind, model):
        return kind(
            base_url=model.base_url,
            api_key=model.api_key,
            max_retries=self.spec.retries,
            timeout=self.spec.timeout,
        )
