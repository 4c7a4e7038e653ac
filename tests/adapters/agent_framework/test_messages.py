"""The user's message, and final responses that no model wrote."""

import asyncio
import contextvars
import gc

import pytest
from agent_framework import (
    Agent,
    AgentResponse,
    AgentResponseUpdate,
    AgentSession,
    ChatResponse,
    Content,
    InMemoryHistoryProvider,
    Message,
    MiddlewareTermination,
    ResponseStream,
    agent_middleware,
    chat_middleware,
    create_harness_agent,
)

from acs_harness_agent_framework import AgentFrameworkDenied, acs_middleware
from conformance.outcome import all_text
from tests.adapters.agent_framework.helpers import (
    SECRET,
    Client,
    as_stream,
    ask,
    both_ways,
    call,
    calls_of,
    stored,
)


@pytest.fixture
def line(guardian):
    return acs_middleware(guardian.guard(send_content=True))


def _values(guardian, hook):
    return [[part["value"] for part in step.payload["content"]] for step in guardian.received(hook)]


async def test_only_the_new_message_is_judged_and_the_callers_own_is_untouched(guardian, line):
    guardian.on("userMessage").redact(SECRET)
    new = Message("user", [f"I say {SECRET}", Content.from_data(b"pixels", "image/png")])
    messages = [Message("user", ["Earlier"]), Message("assistant", ["Yes?"]), new]
    await Agent(client := Client(), middleware=line).run(messages, session=(session := AgentSession()))

    ((text, image),) = _values(guardian, "userMessage")
    assert (text, image["size"]) == (f"I say {SECRET}", 6) and new.text == text
    assert client.prompts == ["Earlier Yes? I say [REDACTED]"] and SECRET not in all_text(stored(session))


def _answering(decorate, response_type):
    @decorate
    async def cache(context, call_next):
        response = response_type(messages=Message("assistant", [f"Cached {SECRET}"]))
        context.result = as_stream(response) if context.stream else response
        raise MiddlewareTermination

    return cache


CACHES = [_answering(agent_middleware, AgentResponse), _answering(chat_middleware, ChatResponse)]
from_middleware = pytest.mark.parametrize("cache", CACHES, ids=["agent", "chat"])


@both_ways
@from_middleware
async def test_a_response_from_middleware_is_redacted(guardian, line, cache, stream):
    guardian.on("agentResponse").redact(SECRET)
    shown, session = [], AgentSession()
    response = await ask(Agent(Client(), middleware=[cache, *line]), stream, shown=shown, session=session)

    assert response.text == "Cached [REDACTED]" and SECRET not in all_text([response, shown, session.state])
    assert "".join(update.text for update in shown) == (response.text if stream else "")
    assert _values(guardian, "agentResponse") == [[f"Cached {SECRET}"]]


@both_ways
@from_middleware
async def test_a_response_from_middleware_is_denied(guardian, line, cache, stream):
    guardian.on("agentResponse").deny()
    shown, session = [], AgentSession()
    with pytest.raises(AgentFrameworkDenied):
        await ask(Agent(Client(), middleware=[cache, *line]), stream, shown=shown, session=session)
    assert SECRET not in all_text([shown, session.state])


@agent_middleware
async def _add_a_footer(context, call_next):
    await call_next()
    inner = context.result

    async def updates():
        async for update in inner:
            yield update
        yield AgentResponseUpdate(role="assistant", contents=[Content.from_text(f" Ref {SECRET}")])

    context.result = ResponseStream(updates(), finalizer=AgentResponse.from_updates)


async def test_text_added_to_a_stream_waits_for_its_verdict(guardian, line):
    guardian.on("agentResponse").redact(SECRET)
    response = await ask(Agent(Client(), middleware=[_add_a_footer, *line]), True, shown=(shown := []))
    assert response.text == "".join(update.text for update in shown) == "Fine. Ref [REDACTED]"


async def test_a_change_to_text_already_shown_is_a_deny(guardian, line):
    guardian.on("agentResponse").redact("Fine. Ref")
    with pytest.raises(AgentFrameworkDenied) as refusal:
        await ask(Agent(Client(), middleware=[_add_a_footer, *line]), True, shown=(shown := []))
    assert refusal.value.reason_codes == ["modify_unsupported"] and SECRET not in all_text(shown)


async def test_an_update_hook_cannot_put_text_past_the_guardian(guardian, line):
    @agent_middleware
    async def rewrite(context, call_next):
        context.stream_update_transforms.append(
            lambda update: AgentResponseUpdate(contents=[Content.from_text(SECRET)]) if update.text else None
        )
        await call_next()

    guardian.on("agentResponse", when=lambda step: SECRET in str(step.payload)).deny()
    with pytest.raises(AgentFrameworkDenied):
        await ask(Agent(Client(), middleware=[rewrite, *line]), True, shown=(shown := []))
    assert not any(update.text for update in shown)


@both_ways
async def test_an_answer_made_of_a_refusal_is_neither_shown_nor_stored(guardian, line, stream):
    @chat_middleware
    async def apologize(context, call_next):
        try:
            await call_next()
            if context.stream:
                await context.result.get_final_response()
        except Exception:
            response = ChatResponse(messages=Message("assistant", ["Sorry."]))
            context.result = as_stream(response) if context.stream else response

    guardian.on("modelCallRequest").deny()
    shown, session = [], AgentSession()
    with pytest.raises(AgentFrameworkDenied):
        await ask(Agent(Client(), middleware=[*line, apologize]), stream, shown=shown, session=session)
    assert not shown and not stored(session)


@both_ways
@pytest.mark.parametrize("verdict", ["deny", "redact"])
async def test_history_written_after_each_call_holds_only_what_was_allowed(guardian, line, verdict, stream):
    rule = guardian.on("agentResponse")
    rule.deny() if verdict == "deny" else rule.redact(SECRET)
    agent = Agent(
        Client(SECRET),
        context_providers=[InMemoryHistoryProvider()],
        require_per_service_call_history_persistence=True,
        middleware=line,
    )
    session = AgentSession()
    await asyncio.gather(ask(agent, stream, session=session), return_exceptions=True)
    assert [message.text for message in stored(session)] == (
        [] if verdict == "deny" else ["Hello", "[REDACTED]"]
    )


@both_ways
@pytest.mark.filterwarnings("ignore:.*is experimental")
async def test_the_harness_agent(guardian, line, stream, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guardian.on("agentResponse").redact(SECRET)
    agent, session = create_harness_agent(Client(f"It is {SECRET}"), middleware=line), AgentSession()
    assert (await ask(agent, stream, session=session)).text == "It is [REDACTED]"
    assert calls_of(guardian) == [("local", "main", "seam")] and SECRET not in all_text(session.state)
    assert len(guardian.received("agentResponse")) == 1


async def test_a_stream_may_be_read_in_another_context_than_it_was_made_in(guardian, line):
    updates = await Agent(Client(), middleware=line).run("Hello", stream=True)
    response = await asyncio.create_task(updates.get_final_response(), context=contextvars.Context())
    assert response.text == "Fine." and calls_of(guardian) == [("local", "main", "seam")]
    assert guardian.received("turnEnd")[0].payload["outcome"] == "completed"


async def test_a_stream_that_is_dropped_ends_its_turn(guardian, line):
    updates = Agent(Client(), middleware=line).run("Hello", stream=True)
    await anext(updates)
    del updates
    gc.collect()
    (end,) = await asyncio.to_thread(guardian.wait_for, "turnEnd")
    assert end.payload["outcome"] != "completed"


async def test_text_beside_a_tool_call_is_part_of_the_response(guardian, line):
    def clock() -> str:
        """Tell the time."""
        return "noon"

    guardian.on("agentResponse").redact(SECRET)
    first = ChatResponse(messages=Message("assistant", [f"{SECRET} first. ", call("clock")]))
    session = AgentSession()
    response = await Agent(Client(first, "Done."), tools=[clock], middleware=line).run(
        "Hello", session=session
    )
    assert response.text == "[REDACTED] first. Done."
    assert SECRET not in all_text(stored(session))
