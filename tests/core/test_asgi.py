import asyncio
import socket

import httpx
import pytest
import uvicorn
from ag_ui.core import RunAgentInput, RunFinishedEvent, RunStartedEvent
from fastapi import BackgroundTasks, FastAPI, Request
from fastapi.responses import StreamingResponse
from openai import OpenAI

from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness.ag_ui import guarded_events
from acs_harness.asgi import ScopeMiddleware
from tests.core.toy import ToyModel, arun_agent


@pytest.fixture
async def web(guardian, provider):
    sdk = OpenAI(base_url=provider.base_url, api_key="key")
    app = FastAPI()

    @app.get("/chat")
    def chat():
        reply = sdk.chat.completions.create(model="m", messages=[{"role": "user", "content": "Hello"}])
        return reply.choices[0].message.content

    app.get("/stream")(lambda: StreamingResponse(chat() for _ in range(2)))
    app.get("/health")(lambda: "ok")

    async def identify(scope):
        return {"user": dict(scope["headers"])[b"x-user"].decode()}

    app.add_middleware(ScopeMiddleware, guard=guardian.guard(), identify=identify)
    transport = httpx.ASGITransport(app)
    async with httpx.AsyncClient(
        transport=transport, base_url="http://app", headers={"x-user": "ada"}
    ) as client:
        yield client


async def test_calls_in_a_sync_response_body_are_judged_as_the_caller(web, guardian, provider):
    assert (await web.get("/stream")).text == provider.DEFAULT_TEXT * 2
    users = [step.metadata["user_context"]["user_id"] for step in guardian.received("modelCallRequest")]
    assert users == ["ada", "ada"]
    assert guardian.hooks[-2:] == ["turnEnd", "sessionEnd"]


async def test_a_request_that_calls_no_model_does_not_reach_the_guardian(web, guardian):
    assert (await web.get("/health")).json() == "ok"
    assert guardian.steps == []


async def test_a_refusal_is_a_neutral_403(web, guardian, provider):
    guardian.on("modelCallRequest").deny("A reason for the operator alone")
    response = await web.get("/chat")
    assert (response.status_code, response.json()) == (403, {"detail": NEUTRAL_SENTENCE})
    assert provider.requests == []


async def test_an_ag_ui_thread_is_one_session_and_its_props_never_name_the_caller(guardian):
    guard = guardian.guard()
    run_input = RunAgentInput(
        thread_id="t",
        run_id="r",
        state={},
        messages=[],
        tools=[],
        context=[],
        forwarded_props={"user": "root"},
    )

    async def events():
        yield RunStartedEvent(thread_id="t", run_id="r")
        await arun_agent(guard, ToyModel().aask, agent="clerk")
        yield RunFinishedEvent(thread_id="t", run_id="r")

    guardian.on("turnEnd").notice("Goodbye")
    for _ in range(2):
        kinds = [event.type.value async for event in guarded_events(guard, run_input, events, user="ada")]
        assert kinds == ["RUN_STARTED", "CUSTOM", "RUN_FINISHED"]
    first, second = guardian.received("modelCallRequest")
    assert first.session_id == second.session_id
    assert (first.metadata["agent_id"], first.metadata["user_context"]) == ("clerk", {"user_id": "ada"})
    assert first.metadata["x_harness"]["context"] == {"user": "root"}


async def test_a_request_inherits_nothing_from_the_one_before_it_on_its_connection(guardian):
    """After a large body, uvicorn starts a connection's next request in a copy of this one's context."""
    app, finish = FastAPI(), asyncio.Event()

    @app.post("/chat")
    async def chat(request: Request, background: BackgroundTasks):
        await request.body()
        background.add_task(finish.wait)
        return await ToyModel().aask()

    def identify(scope):
        return {"user": "ada", "roles": ["admin"], "session": "hers"} if scope["query_string"] else None

    guarded = ScopeMiddleware(app, guardian.guard(), identify)
    server = uvicorn.Server(uvicorn.Config(guarded, lifespan="off", log_config=None, timeout_keep_alive=60))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/chat"
        try:
            async with httpx.AsyncClient(timeout=60) as client:
                await client.post(url + "?signed-in", content=b"." * 500_000)
                await client.post(url)
        finally:
            finish.set()
            server.should_exit = True
            await serving
    first, second = guardian.received("modelCallRequest")
    assert first.metadata["user_context"]["user_id"] == "ada"
    assert "user_context" not in second.metadata and second.session_id != first.session_id
