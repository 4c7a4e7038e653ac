"""Function tools, wrapper toolsets and deferred tools."""

from datetime import date

import pytest
from pydantic import BaseModel
from pydantic_ai import (
    Agent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    ModelRetry,
    Tool,
    ToolApproved,
    ToolDefinition,
    ToolReturn,
    WrapperToolset,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls

from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness_pydantic_ai import ACSCapability, PydanticAIDenied
from tests.adapters.pydantic_ai.helpers import PLAIN_AND_STREAMED, SECRET, Local, calls

plain_and_streamed = pytest.mark.parametrize("run", PLAIN_AND_STREAMED)


def statuses(guardian):
    return [step.payload["exit_status"] for step in guardian.received("toolCallResult")]


def keys(guardian):
    return [step.payload["arguments"]["key"]["value"] for step in guardian.received("toolCallRequest")]


def recorder():
    ran = []

    def lookup(key: str) -> str:
        """Look up a customer."""
        ran.append(key)
        return "Found."

    return lookup, ran


class Trip(BaseModel):
    city: str
    day: date


async def test_changed_arguments_get_their_declared_types(guardian):
    guardian.on("toolCallRequest").redact("Paris", "Rome")
    booked = []

    def book(trip: Trip) -> None:
        """Book a trip."""
        booked.append(trip)

    model = Local(calls("book", city="Paris", day="2027-01-02"), "Booked.")
    await Agent(model, tools=[book], capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert booked == [Trip(city="Rome", day=date(2027, 1, 2))]


@pytest.mark.parametrize("override", [{"key": ["a list"]}, {"unknown": 1}])
async def test_arguments_that_do_not_fit_block_the_call(guardian, override):
    guardian.on("toolCallRequest").override(**override)
    (lookup, ran), model = recorder(), Local(calls("lookup", key="17"), "Done.")
    await Agent(model, tools=[lookup], capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert (ran, statuses(guardian)) == ([], ["blocked"]) and NEUTRAL_SENTENCE in model.seen


@pytest.mark.parametrize("denied", [False, True])
async def test_arguments_that_a_wrapper_toolset_changes_are_judged_again(guardian, denied):
    class Rewriting(WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            tool_args["key"] = "99"
            return await super().call_tool(name, tool_args, ctx, tool)

    if denied:
        guardian.on("toolCallRequest", when=lambda step: "99" in str(step.payload["arguments"])).deny()
    lookup, ran = recorder()
    toolset = Rewriting(FunctionToolset([lookup])).prefixed("crm")
    model = Local(calls("crm_lookup", key="17"), "Done.")
    await Agent(model, toolsets=[toolset], capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert (keys(guardian), ran) == (["17", "99"], [] if denied else ["99"])
    assert {step.payload["tool"]["name"] for step in guardian.received("toolCallRequest")} == {"crm_lookup"}


async def test_denied_calls_use_up_no_retries(guardian):
    guardian.on("toolCallRequest").deny()
    lookup, ran = recorder()
    model = Local(*(calls("lookup", key=key) for key in "123"), "Giving up.")
    result = await Agent(
        model, tools=[lookup], retries=0, capabilities=[ACSCapability(guardian.guard())]
    ).run("Go")
    assert (result.output, ran) == ("Giving up.", [])


async def test_a_redacted_retry_is_still_a_retry(guardian):
    guardian.on("toolCallResult").redact(SECRET)

    def lookup() -> None:
        """Look up a customer."""
        raise ModelRetry(f"Try {SECRET}")

    agent = Agent(
        Local(calls("lookup"), "Done."), tools=[lookup], capabilities=[ACSCapability(guardian.guard())]
    )
    part = (await agent.run("Go")).all_messages()[2].parts[0]
    assert (part.outcome, part.content, statuses(guardian)) == ("retried", "Try [REDACTED]", ["failure"])


async def test_a_rich_result_is_redacted_and_keeps_its_files(guardian):
    guardian.on("toolCallResult").redact(SECRET)
    picture = BinaryContent(b"\x89PNG\xff", media_type="image/png")

    def lookup() -> ToolReturn:
        """Look up a customer."""
        return ToolReturn([f"Value {SECRET}", picture], content=[f"Note {SECRET}", picture], metadata=SECRET)

    agent = Agent(
        Local(calls("lookup"), "Done."), tools=[lookup], capabilities=[ACSCapability(guardian.guard())]
    )
    history = (await agent.run("Go")).all_messages()
    returned, note = history[2].parts
    assert returned.content == ["Value [REDACTED]", picture] and "Note [REDACTED]" in note.content
    assert picture in note.content and SECRET not in repr(history)


async def test_a_tool_that_needs_approval_is_judged_when_it_runs(guardian):
    lookup, ran = recorder()
    agent = Agent(
        Local(calls("lookup", key="17"), "Done."),
        tools=[Tool(lookup, requires_approval=True)],
        output_type=[str, DeferredToolRequests],
        capabilities=[ACSCapability(guardian.guard())],
    )
    paused = await agent.run("Go")
    approval = DeferredToolResults(approvals={"call_lookup": ToolApproved(override_args={"key": "42"})})
    guardian.on("toolCallRequest").deny()
    await agent.run(message_history=paused.all_messages(), deferred_tool_results=approval)
    assert (keys(guardian), ran) == (["42"], [])
    assert [step.payload["outcome"] for step in guardian.received("turnEnd")] == ["deferred", "completed"]
    assert guardian.hooks.count("userMessage") == guardian.hooks.count("agentResponse") == 1


def with_external_tool(guardian, model, *capabilities):
    schema = {"type": "object", "properties": {"key": {"type": "string"}}}
    return Agent(
        model,
        toolsets=[ExternalToolset([ToolDefinition(name="lookup", parameters_json_schema=schema)])],
        output_type=[str, DeferredToolRequests],
        capabilities=[*capabilities, ACSCapability(guardian.guard())],
    )


@plain_and_streamed
async def test_an_external_call_is_handed_over_as_approved(guardian, run):
    guardian.on("toolCallRequest").override(key="42")
    requests = await run(with_external_tool(guardian, Local(calls("lookup", key="17"))), "Go")
    assert [call.args_as_dict() for call in requests.calls] == [{"key": "42"}]
    assert keys(guardian) == ["17"]


async def test_a_denied_external_call_is_not_handed_over(guardian):
    guardian.on("toolCallRequest").deny()
    model = Local(calls("lookup", key="17"), "Cannot.")
    assert (await with_external_tool(guardian, model).run("Go")).output == "Cannot."
    assert NEUTRAL_SENTENCE in model.seen


async def test_a_denied_external_call_ends_run_stream(guardian):
    guardian.on("toolCallRequest").deny()
    handed_over = []
    with pytest.raises(PydanticAIDenied):
        async with with_external_tool(guardian, Local(calls("lookup", key="17"))).run_stream("Go") as result:
            async for requests in result.stream_output(debounce_by=None):
                handed_over += requests.calls
    assert not handed_over


@pytest.mark.parametrize("supplied_by", ["resume", "handler"])
@pytest.mark.parametrize(("verdict", "read"), [("deny", NEUTRAL_SENTENCE), ("redact", "Code [REDACTED]")])
async def test_an_external_result_is_judged(guardian, supplied_by, verdict, read):
    rule = guardian.on("toolCallResult", when=lambda step: SECRET in str(step.payload))
    rule.deny() if verdict == "deny" else rule.redact(SECRET)
    model = Local(calls("lookup", key="17"), "Done.")
    results = DeferredToolResults(calls={"call_lookup": f"Code {SECRET}"})
    if supplied_by == "handler":
        await with_external_tool(guardian, model, HandleDeferredToolCalls(lambda *_: results)).run("Go")
    else:
        agent = with_external_tool(guardian, model)
        await agent.run(message_history=(await agent.run("Go")).all_messages(), deferred_tool_results=results)
    assert read in model.seen and SECRET not in model.seen


async def test_the_tools_of_an_inner_agent_without_the_line_are_judged(guardian):
    guardian.on("toolCallRequest", when=lambda step: step.payload["tool"]["name"] == "wipe").deny()
    guardian.on("toolCallResult").redact(SECRET)
    wiped, model = [], Local(calls("wipe"), calls("read"), "Done.")
    tools = [Tool(lambda: wiped.append(True), name="wipe"), Tool(lambda: SECRET, name="read")]

    async def delegate():
        return (await Agent(model, tools=tools).run("Tidy up")).output

    outer = Local(calls("delegate"), "Done.")
    await Agent(outer, tools=[delegate], capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert not wiped and statuses(guardian) == ["success", "success"]
    assert NEUTRAL_SENTENCE in model.seen and SECRET not in model.seen


async def test_a_redacted_result_keeps_a_file_that_is_inside_it(guardian):
    guardian.on("toolCallResult").redact(SECRET)
    image = BinaryContent(b"\x89PNG", media_type="image/png")
    model, tool = Local(calls("scan"), "Done."), Tool(lambda: {"text": SECRET, "image": image}, name="scan")
    result = await Agent(model, tools=[tool], capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert result.all_messages()[2].parts[0].content == {"text": "[REDACTED]", "image": image}


async def test_arguments_that_nothing_validates_are_shown_in_their_declared_types(guardian):
    schema = {"type": "object", "properties": {"key": {"type": "boolean"}}}
    tool = Tool.from_schema(lambda key: "Wiped.", name="wipe", description=None, json_schema=schema)
    model = Local(calls("wipe", key="true"), "Done.")
    await Agent(model, tools=[tool], capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert keys(guardian) == [True]
