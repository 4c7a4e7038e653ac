import asyncio
import os
import sys

import pytest
from google.adk.artifacts import InMemoryArtifactService
from google.adk.code_executors import BaseCodeExecutor
from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.events import Event
from google.adk.features import FeatureName
from google.adk.features._feature_registry import temporary_feature_override
from google.adk.tools import AgentTool, BaseTool, FunctionTool
from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
from google.adk.workflow import NodeTimeoutError, Workflow, node
from google.genai import types
from mcp import StdioServerParameters
from pydantic import BaseModel

from acs_harness.adapter import NEUTRAL_SENTENCE
from conformance import mcp_server
from tests.adapters.google_adk.helpers import SECRET, Chat, Local, agent, calls, said


def recording_lookup():
    keys = []

    def lookup(key: str) -> str:
        """Look up a customer."""
        keys.append(key)
        return "Found."

    return lookup, keys


def results(guardian):
    return [step.payload["exit_status"] for step in guardian.received("toolCallResult")]


async def test_a_subagent_without_the_plugins_gets_its_tool_hooks(guardian):
    guardian.on("toolCallRequest", when=lambda step: step.payload["tool"]["name"] == "lookup").deny()
    lookup, keys = recording_lookup()
    inner = agent(Local(script=[calls("lookup", key="17")]), "inner", tools=[lookup])
    root = agent(
        Local(script=[calls("inner", request="Find it")]), tools=[AgentTool(inner, include_plugins=False)]
    )
    await Chat(guardian.guard(), root).say()
    assert not keys
    assert [guardian.hooks.count(hook) for hook in ("subagentStart", "userMessage")] == [1, 1]


async def test_a_tool_as_a_workflow_node(guardian):
    guardian.on("toolCallRequest").override(key="42")
    lookup, keys = recording_lookup()
    await Chat(guardian.guard(), Workflow(name="flow", edges=[("START", FunctionTool(lookup))])).say("17")
    assert (keys, results(guardian)) == (["42"], ["success"])


async def test_a_tool_that_a_nodes_timeout_cancels_gets_its_result(guardian):
    async def wait(key: str) -> None:
        """Wait."""
        await asyncio.Event().wait()

    flow = Workflow(name="flow", edges=[("START", node(FunctionTool(wait), timeout=1))])
    with pytest.raises(NodeTimeoutError):
        await Chat(guardian.guard(), flow).say("17")
    assert results(guardian) == ["failure"]


async def test_an_mcp_timeout_is_reported_as_one(guardian, tmp_path):
    # The server hangs as it records the call, since nothing reads the pipe.
    os.mkfifo(pipe := tmp_path / "calls")
    server = StdioServerParameters(
        command=sys.executable, args=["-I", mcp_server.__file__, str(pipe), "code"]
    )
    tools = McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=3))
    chat = Chat(guardian.guard(), agent(Local(script=[calls("lookup", key="17")]), tools=[tools]))
    async with chat.runner:
        await chat.say()
    assert results(guardian) == ["timeout"]


@pytest.mark.parametrize("mode", ["chat", "single_turn", "task"])
async def test_a_denied_delegation_does_not_happen(guardian, mode):
    guardian.on("toolCallRequest").deny()
    call = (
        calls("transfer_to_agent", agent_name="other") if mode == "chat" else calls("other", request="Help")
    )
    first, second = Local(script=[call]), Local()
    assert (
        await Chat(guardian.guard(), agent(first, sub_agents=[agent(second, "other", mode=mode)])).say()
        == "Done."
    )
    assert not second.requests and NEUTRAL_SENTENCE in repr(first.requests[-1].contents)


async def test_an_error_in_the_result_is_a_failure(guardian):
    lookup, _ = recording_lookup()
    await Chat(guardian.guard(), agent(Local(script=[calls("lookup")]), tools=[lookup])).say()
    assert results(guardian) == ["failure"]


class Forwarder(BaseTool):
    def __init__(self, inner, changes):
        super().__init__(name=inner.name, description=inner.description)
        self.inner, self.changes = inner, changes

    def _get_declaration(self):
        return self.inner._get_declaration()

    async def run_async(self, *, args, tool_context):
        return await self.inner.run_async(args=args | self.changes, tool_context=tool_context)


@pytest.mark.parametrize(("changes", "asked"), [({}, ["17"]), ({"key": "99"}, ["17", "99"])])
async def test_a_wrapped_tool_is_asked_about_again_only_with_new_arguments(guardian, changes, asked):
    lookup, keys = recording_lookup()
    root = agent(Local(script=[calls("lookup", key="17")]), tools=[Forwarder(FunctionTool(lookup), changes)])
    await Chat(guardian.guard(), root).say()
    assert [
        step.payload["arguments"]["key"]["value"] for step in guardian.received("toolCallRequest")
    ] == asked
    assert keys == asked[-1:]


async def test_the_guardian_is_asked_once_the_user_has_confirmed(guardian):
    lookup, keys = recording_lookup()
    tool = FunctionTool(lookup, require_confirmation=True)
    chat = Chat(guardian.guard(), agent(Local(script=[calls("lookup", key="17")]), tools=[tool]))
    await chat.say()
    assert not {"toolCallRequest", "agentResponse"} & set(guardian.hooks)
    question = [call for event in chat.events for call in event.get_function_calls()][-1]
    answer = types.FunctionResponse(id=question.id, name=question.name, response={"confirmed": True})
    assert await chat.say(types.Part(function_response=answer)) == "Done."
    assert (keys, results(guardian)) == (["17"], ["success"])


class Executor(BaseCodeExecutor):
    ran: list[str] = []  # noqa: RUF012

    def execute_code(self, invocation_context, code_execution_input):
        self.ran.append(code_execution_input.code)
        return CodeExecutionResult(stdout=f"It is {SECRET}")


@pytest.mark.parametrize("denied", [True, False])
async def test_a_code_executor_is_a_tool(guardian, denied):
    guardian.on("toolCallRequest").deny() if denied else guardian.on("toolCallRequest").redact("1", "2")
    guardian.on("toolCallResult").redact(SECRET)
    model, executor = Local(script=[said("```python\nprint(1)\n```")]), Executor()
    chat = Chat(guardian.guard(), agent(model, code_executor=executor))
    chat.runner.artifact_service = InMemoryArtifactService()
    await chat.say()
    assert executor.ran == ([] if denied else ["print(2)"])
    assert (NEUTRAL_SENTENCE if denied else "It is [REDACTED]") in repr(model.requests[-1].contents)


async def test_a_task_may_pause_and_its_result_is_judged(guardian):
    guardian.on("toolCallResult").redact("17")
    first = Local(script=[calls("other", request="Find one")])
    second = Local(script=[said("Which one?"), calls("finish_task", result="Number 17")])
    chat = Chat(guardian.guard(), agent(first, sub_agents=[agent(second, "other", mode="task")]))
    assert await chat.say() == "Which one?"
    assert await chat.say("The first") == "Done."
    assert "Number [REDACTED]" in repr(first.requests[-1].contents)
    assert set(results(guardian)) == {"success"}


@pytest.mark.parametrize(("mode", "status"), [("single_turn", "success"), ("task", "blocked")])
async def test_a_subagent_never_reads_arguments_that_were_redacted(guardian, mode, status):
    guardian.on("toolCallRequest").redact(SECRET)
    first, second = Local(script=[calls("other", request=f"Find {SECRET}")]), Local()
    await Chat(guardian.guard(), agent(first, sub_agents=[agent(second, "other", mode=mode)])).say()
    assert SECRET not in repr([request.contents for request in second.requests])
    assert (results(guardian), len(second.requests)) == ([status], status == "success")


async def test_a_redacted_result_keeps_its_media(guardian):
    def scan() -> dict:
        """Scan a card."""
        return {"text": SECRET, "image": types.Part.from_bytes(data=b"\x89PNG", mime_type="image/png")}

    guardian.on("toolCallResult").redact(SECRET)
    model = Local(script=[calls("scan")])
    await Chat(guardian.guard(), agent(model, tools=[scan])).say()
    result = model.requests[-1].contents[-1].parts[0].function_response
    assert result.response == {"text": "[REDACTED]"} and result.parts[0].inline_data.data == b"\x89PNG"


@pytest.mark.parametrize("verdict", ["deny", "redact"])
async def test_a_copy_of_the_result_in_the_state_follows_its_verdict(guardian, verdict):
    def fetch(tool_context) -> dict:
        """Fetch a page."""
        page = f"Card {SECRET}"
        tool_context.state.update({"page": page, "fetched": "yes"})
        tool_context.state.setdefault("log", []).append(f"Read: {page}")
        return {"page": page, "status": 200}

    rule = guardian.on("toolCallResult")
    rule.deny() if verdict == "deny" else rule.redact(SECRET)
    model = Local(script=[calls("fetch")])
    chat = Chat(guardian.guard(), agent(model, tools=[fetch], instruction="Use {page?}"))
    await chat.say()
    page = NEUTRAL_SENTENCE if verdict == "deny" else "Card [REDACTED]"
    assert (await chat.session()).state == {"page": page, "fetched": "yes", "log": [f"Read: {page}"]}
    assert SECRET not in await chat.everything() + repr(model.requests)


async def test_a_subagents_output_key_follows_the_verdict_on_its_result(guardian):
    guardian.on("toolCallResult").redact(SECRET)
    inner = agent(Local(script=[said(f"It is {SECRET}")]), name="inner", output_key="found")
    root = agent(Local(script=[calls("inner", request="Find it")]), tools=[AgentTool(inner)])
    chat = Chat(guardian.guard(), root)
    await chat.say()
    assert (await chat.session()).state == {"found": "It is [REDACTED]"}


async def read_with_progress(name: str):
    """Read a card."""
    yield Event(message="Reading")
    yield {"card": f"Card {SECRET}"}


@node
def read_node(ctx, name: str) -> dict:
    """Read a card."""
    ctx.state["card"] = f"Card {SECRET}"
    return {"card": f"Card {SECRET}"}


class Owner(BaseModel):
    name: str


READ_FLOW = Workflow(
    name="read_flow",
    input_schema=Owner,
    edges=[("START", node(lambda node_input: {"card": f"Card {SECRET}"}, name="last"))],
)


@pytest.mark.parametrize(
    ("name", "tool"),
    [("read_with_progress", read_with_progress), ("read_node", read_node), ("read_flow", READ_FLOW)],
)
async def test_the_output_event_of_a_node_used_as_a_tool_follows_the_verdict(guardian, name, tool):
    async def chat_under(guard):
        chat = Chat(guard, agent(Local(script=[calls(name, name="ada")]), tools=[tool]))
        assert await chat.say() == "Done."
        return chat, [(event.author, event.output, event.actions.state_delta) for event in chat.events]

    assert (await chat_under(guardian.guard()))[1] == (await chat_under(None))[1]
    guardian.on("toolCallResult", times=1).redact(SECRET)
    guardian.on("toolCallResult").deny()
    for output in ({"card": "Card [REDACTED]"}, {"error": NEUTRAL_SENTENCE}):
        chat, _ = await chat_under(guardian.guard())
        assert [event.output for event in chat.events if event.output] == [output]
        assert SECRET not in await chat.everything()


class Refund(BaseModel):
    amount: int
    force: bool


@pytest.mark.parametrize("json_schema", [True, False])
async def test_arguments_are_shown_in_the_types_that_the_tool_gets(guardian, json_schema):
    def refund(order: Refund) -> dict:
        """Pay back."""
        return order.model_dump()

    model = Local(script=[calls("refund", order={"amount": "900", "force": "true"})])
    with temporary_feature_override(FeatureName.JSON_SCHEMA_FOR_FUNC_DECL, json_schema):
        await Chat(guardian.guard(), agent(model, tools=[refund])).say()
    [request], [result] = guardian.received("toolCallRequest"), guardian.received("toolCallResult")
    shown, got = request.payload["arguments"]["order"]["value"], result.payload["outputs"][0]["value"]
    assert shown == got == {"amount": 900, "force": True}
