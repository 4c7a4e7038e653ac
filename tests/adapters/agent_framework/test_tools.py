"""Tool hooks, on the ways to a tool that function middleware does not see."""

from typing import Annotated

import pytest
from agent_framework import (
    SKIP_PARSING,
    Agent,
    AgentSession,
    Content,
    FunctionTool,
    Message,
    MiddlewareFailure,
    function_middleware,
    tool,
)
from pydantic import AfterValidator

from acs_harness.errors import NEUTRAL_SENTENCE
from acs_harness_agent_framework import acs_middleware
from conformance.outcome import all_text
from tests.adapters.agent_framework.helpers import SECRET, Client, about, ask, both_ways, call


@pytest.fixture
def run(guardian):
    """Has the model call the tool once, and gives the result that the model then reads."""

    async def run(function, *middleware, **arguments):
        client = Client(call(getattr(function, "name", None) or function.__name__, **arguments), "Done.")
        agent = Agent(client, tools=[function], middleware=[*acs_middleware(guardian.guard()), *middleware])
        assert (await agent.run("Hello")).text == "Done."
        return client.calls[-1]["messages"][-1].contents[0]

    return run


def _arguments(guardian):
    requests = guardian.received("toolCallRequest")
    return [{name: given["value"] for name, given in step.payload["arguments"].items()} for step in requests]


async def test_the_guardian_sees_validated_arguments_and_each_is_validated_once(guardian, run):
    def pay(amount: int, account: Annotated[str, AfterValidator(lambda name: f"eu-{name}")]) -> str:
        return f"{amount!r} to {account}"

    guardian.on("toolCallRequest").override(amount="5")
    assert (await run(pay, amount="900", account="ada")).result == "5 to eu-ada"
    assert _arguments(guardian) == [{"amount": 900, "account": "eu-ada"}]


async def test_invalid_arguments_fail_as_they_do_with_no_adapter(guardian, run):
    def pay(amount: int) -> str:
        return "Paid."

    client = Client(call("pay", amount="much"), "Done.")
    await Agent(client, tools=[pay]).run("Hello")
    assert (await run(pay, amount="much")).result == client.calls[-1]["messages"][-1].contents[0].result
    assert not _arguments(guardian)


async def test_middleware_that_invokes_the_tool_itself_is_judged_each_time(guardian, run):
    @function_middleware
    async def again(context, call_next):
        await call_next()
        context.result = await context.function.invoke(key="99")

    def lookup(key: str) -> str:
        keys.append(key)
        return "Found."

    keys = []
    guardian.on("toolCallRequest", when=lambda step: "99" in str(step.payload)).deny()
    assert (await run(lookup, again, key="17")).result == NEUTRAL_SENTENCE
    assert keys == ["17"] and _arguments(guardian) == [{"key": "17"}, {"key": "99"}]


@pytest.mark.parametrize("calls_super", [False, True])
async def test_a_subclass_with_its_own_invoke(guardian, run, calls_super):
    class Own(FunctionTool):
        async def invoke(self, *, arguments, **_):
            return [Content.from_text(self.func(**arguments))]

    class Adjusting(FunctionTool):
        async def invoke(self, *, arguments, **rest):
            return await super().invoke(arguments={"key": "adjusted"}, **rest)

    def echo(key: str) -> str:
        return key

    result = await run((Adjusting if calls_super else Own)(name="echo", func=echo), key="17")
    assert _arguments(guardian) == [{"key": result.result}]


async def test_the_guardian_sees_what_the_result_parser_made(guardian, run):
    guardian.on("toolCallResult").redact(SECRET)
    result = await run(FunctionTool(name="code", func=lambda: 1, result_parser=lambda _: f"Code {SECRET}"))
    assert result.result == "Code [REDACTED]"


async def test_an_unparsed_result_is_redacted(guardian, run):
    guardian.on("toolCallResult").redact(SECRET)
    result = await run(FunctionTool(name="code", func=lambda: {"code": SECRET}, result_parser=SKIP_PARSING))
    assert result.result == '{"code": "[REDACTED]"}'


async def test_an_image_survives_a_redaction_of_the_text_beside_it(guardian, run):
    def scan():
        return [
            Content.from_text(SECRET, raw_representation=SECRET),
            Content.from_data(b"pixels", "image/png"),
        ]

    guardian.on("toolCallResult").redact(SECRET)
    result = await run(scan)
    assert [item.type for item in result.items] == ["text", "data"] and SECRET not in all_text(result)
    assert guardian.received("toolCallResult")[0].payload["outputs"][1]["value"]["size"] == 6


async def test_a_redacted_error_is_still_an_error(guardian, run):
    def lookup():
        raise LookupError(f"No {SECRET}")

    guardian.on("toolCallResult").redact(SECRET)
    result = await run(lookup)
    assert result.exception == "No [REDACTED]" and SECRET not in all_text(result)


async def test_a_tool_can_stop_the_run_even_if_its_error_is_withheld(guardian, run):
    def halt():
        raise MiddlewareFailure(SECRET)

    guardian.on("toolCallResult").deny()
    with pytest.raises(MiddlewareFailure, match=NEUTRAL_SENTENCE):
        await run(halt)


async def test_a_refused_subagent_fails_only_its_tool(guardian, run):
    guardian.on("modelCallRequest", when=about("expert")).deny()
    expert = Agent(client := Client(model="expert"), name="expert")
    assert (await run(expert.as_tool(), task="Find out.")).result == NEUTRAL_SENTENCE
    assert not client.calls


async def test_the_tools_of_a_subagent_without_the_line_are_judged(guardian, run):
    def wipe() -> str:
        return "Wiped."

    guardian.on("toolCallRequest", when=lambda step: step.payload["tool"]["name"] == "wipe").deny()
    expert = Agent(client := Client(call("wipe"), "Could not."), name="expert", tools=[wipe])
    await run(expert.as_tool(), task="Wipe it.")
    assert client.calls[-1]["messages"][-1].contents[0].result == NEUTRAL_SENTENCE


@both_ways
async def test_the_frameworks_own_approval_pauses_the_turn_and_does_not_replace_a_verdict(guardian, stream):
    @tool(approval_mode="always_require")
    def wipe() -> str:
        return "Wiped."

    guardian.on("toolCallRequest").deny()
    client, session = Client(call("wipe"), "Done."), AgentSession()
    agent = Agent(client, tools=[wipe], middleware=acs_middleware(guardian.guard()))
    (request,) = (await ask(agent, stream, session=session)).user_input_requests
    await ask(agent, stream, Message("user", [request.to_function_approval_response(True)]), session=session)

    assert [step.payload["outcome"] for step in guardian.received("turnEnd")] == ["deferred", "completed"]
    assert NEUTRAL_SENTENCE in all_text(client.calls[-1]["messages"])
