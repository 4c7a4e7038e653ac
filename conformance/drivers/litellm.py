"""LiteLLM's SDK, and its Router where the agent has a fallback."""

from typing import ClassVar

import litellm
from litellm.types.utils import GenericStreamingChunk

import acs_harness_litellm
from acs_harness_litellm.installation import deactivate
from conformance.chat_loop import ChatLoopDriver
from conformance.driver import Feature

_NO_AGENT = "LiteLLM makes model calls and runs no agent"


class InProcess(litellm.CustomLLM):
    def __init__(self, local_model):
        super().__init__()
        self._model = local_model

    def completion(self, *, model_response, **call):
        model_response.choices[0].message.content = self._answer(**call)
        return model_response

    async def acompletion(self, **call):
        return self.completion(**call)

    def streaming(self, **call):
        yield GenericStreamingChunk(
            text=self._answer(**call), is_finished=True, finish_reason="stop", usage=None, index=0
        )

    async def astreaming(self, **call):
        for chunk in self.streaming(**call):
            yield chunk

    def _answer(self, messages, optional_params, **_):
        return self._model.answer(str(messages), optional_params.get("max_tokens"))


class Driver(ChatLoopDriver):
    extra_body_sets_model = False
    lacks: ClassVar = {
        **dict.fromkeys(
            (
                Feature.AGENT_LOOP,
                Feature.TOOL_HOOKS,
                Feature.PAUSES,
                Feature.MESSAGE_HOOKS,
                Feature.HISTORY,
                Feature.COMPACTION,
                Feature.JUDGE,
                Feature.SUBAGENT,
                Feature.MCP_SERVER,
                Feature.TOOL_TIMEOUT,
                Feature.FORCED_ARGUMENTS,
            ),
            _NO_AGENT,
        ),
        Feature.OVER_LITELLM: "it is LiteLLM",
    }

    def __init__(self, spec):
        super().__init__(spec)
        options = {
            "max_tokens": spec.max_tokens,
            "extra_body": spec.extra_body and dict(spec.extra_body),
            "timeout": spec.timeout,
            "user": spec.user,
            "litellm_session_id": spec.session,
        }
        self._options = {name: value for name, value in options.items() if value}
        self._client = litellm
        if spec.local_model:
            litellm.custom_provider_map = [
                {"provider": "local", "custom_handler": InProcess(spec.local_model)}
            ]
            self._options["model"] = f"local/{spec.local_model.name}"
        elif spec.fallback:
            self._client = litellm.Router(
                [
                    {"model_name": name, "litellm_params": _deployment(model)}
                    for name, model in (("first", spec.model), ("second", spec.fallback))
                ],
                fallbacks=[{"first": ["second"]}],
                num_retries=spec.retries,
            )
            self._options["model"] = "first"
        else:
            self._options |= _deployment(spec.model, spec.retries)
        if spec.not_chat:
            self._options |= {"model": f"anthropic/{spec.model.name}", "api_base": spec.model.url}
        if spec.forgiving:
            self._options |= {"num_retries": 2, "fallbacks": [f"openai/{spec.model.name}"]}

    def complete(self, **request):
        self._install()
        if self.spec.embedder:
            litellm.embedding(input="news", **_deployment(self.spec.embedder))
        return self._client.completion(**request, **self._options)

    async def acomplete(self, **request):
        self._install()
        if self.spec.embedder:
            await litellm.aembedding(input="news", **_deployment(self.spec.embedder))
        return await self._client.acompletion(**request, **self._options)

    async def aclose(self):
        deactivate()
        litellm.custom_provider_map = []
        if self._client is not litellm:
            self._client.retire()

    def _install(self):
        """The line is for the whole process, and a scenario may have several agents."""
        if self.spec.guard:
            acs_harness_litellm.install(self.spec.guard)
        else:
            deactivate()


def _deployment(model, retries=0):
    return {
        "model": f"openai/{model.name}",
        "api_base": model.base_url,
        "api_key": model.api_key,
        "max_retries": retries,
    }
