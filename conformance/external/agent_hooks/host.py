"""The kit's `Harness`: a real agent with the adapter's line, a provider on loopback, and the bridge."""

import asyncio
from typing import ClassVar

import openai
from agent_framework import Agent, FunctionTool
from agent_framework.openai import OpenAIChatCompletionClient
from agent_hooks import EnforcementMode, IdentityProvider, InterceptionEmitter
from agent_hooks.ctk import Capability, RunOutcome, RunRecord
from agent_hooks.ctk.scripted import redact_paths

from acs_harness import Denied
from acs_harness_agent_framework import acs_middleware
from conformance.external.agent_hooks.bridge import Bridge
from tests.support.provider import ToolCall


class Host:
    name = "acs-harness-agent-framework"
    capabilities: ClassVar = {
        Capability.MODEL_CALLS,
        Capability.TOOL_CALLS,
        Capability.INT64_JSON,
        Capability.BIGINT_JSON,
        Capability.HOST_DECLARATION,
    }

    def __init__(self, guardian, provider):
        self._guardian = guardian
        self._provider = provider
        self._invocations = []

    def setup(
        self, scenario, interceptors, resolver, mode, composition, identity_provider, redact_for_approval
    ):
        self._scenario, self._bridge = scenario, Bridge(scenario.tools)
        if identity_provider == "ctk-fault":
            identity_provider = IdentityProvider("ctk-fault", _fail)
        emitter = InterceptionEmitter(
            mode=mode,
            resolver=resolver and self._bridge,
            composition=composition,
            identity_provider=identity_provider,
            timeout=None,
        )
        for interceptor in interceptors:
            emitter.register(interceptor)
        if redact_for_approval:
            emitter.set_approval_redactor(lambda context: redact_paths(context, redact_for_approval))
        self._bridge.emitter, self._bridge.resolver = emitter, resolver

    def setup_declared(self, scenario, document, registry):
        self._scenario, self._bridge = scenario, Bridge(scenario.tools)
        self._bridge.emitter = InterceptionEmitter.from_declaration_value(document, registry)

    async def run(self):
        emitter = self._bridge.emitter
        self._guardian.on().reply(self._bridge.reply_from(asyncio.get_running_loop()))
        guard = self._guardian.guard(
            send_content=True,
            mode="enforce" if emitter.mode is EnforcementMode.ENFORCE else "watch",
            approver=self._bridge.approve,
        )
        for answer in self._scenario.model_script:
            calls = [ToolCall(call["name"], call["args"], id=call["id"]) for call in answer.tool_calls]
            self._provider.reply(answer.content or "", tool_calls=calls)
        tools = [self._tool(spec) for spec in self._scenario.tools.values()]

        async with openai.AsyncOpenAI(base_url=self._provider.base_url, api_key="key", max_retries=0) as sdk:
            client = OpenAIChatCompletionClient(model="mock", async_client=sdk)
            agent = Agent(client, tools=tools, middleware=acs_middleware(guard))
            try:
                outcome, output = (
                    RunOutcome.COMPLETED,
                    (await agent.run(self._scenario.input["content"])).text,
                )
            except Denied:
                outcome, output = RunOutcome.BLOCKED, None
        return RunRecord(
            outcome=outcome,
            final_output=output,
            tool_invocations=self._invocations,
            identities=[(record.input_identity, record.enforced_identity) for record in emitter.results],
            records=[record.to_wire() for record in emitter.results],
        )

    def teardown(self):
        """The fixtures close the Guardian and the provider."""

    def _tool(self, spec):
        async def invoke(**arguments):
            self._invocations.append({"name": spec.name, "args": arguments})
            value, is_error = spec.invoke(arguments)
            if is_error:
                raise RuntimeError(value)
            return value

        return FunctionTool(name=spec.name, func=invoke, input_model={"type": "object", "properties": {}})


def _fail(_):
    raise RuntimeError("The vector asks for an identity provider that fails.")
