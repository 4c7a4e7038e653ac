"""An AG-UI endpoint whose two tenants get different models and limits.

    pip install fastapi uvicorn openai ag-ui-protocol
    export INHOUSE_BASE_URL=http://127.0.0.1:8080/v1 OPENAI_API_KEY=...
    uvicorn --app-dir examples/two_tenants app:app

Post an AG-UI run to /agent with the header `Authorization: Bearer clinic-token`, or `shop-token`.
"""

import os
import uuid
from pathlib import Path

from ag_ui import core as ag_ui
from ag_ui.encoder import EventEncoder
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI

from acs_harness import Guard, ModelRoute, Verdict
from acs_harness.ag_ui import guarded_events
from acs_harness.asgi import ScopeMiddleware

# Stands in for your own authentication.
CALLERS = {
    "Bearer clinic-token": {"tenant": "clinic", "user": "clinic-user"},
    "Bearer shop-token": {"tenant": "shop", "user": "shop-user"},
}


def log_runs(verdict: Verdict) -> None:
    if verdict.method == "steps/turnStart":
        print(f"{verdict.tenant}: run started", flush=True)
    elif verdict.method == "steps/turnEnd":
        print(
            f"{verdict.tenant}: run {'finished' if verdict.outcome == 'completed' else 'failed'}", flush=True
        )


guard = Guard(
    policy_file=Path(__file__).with_name("policy.yaml"),
    routes={"inhouse": ModelRoute(os.environ["INHOUSE_BASE_URL"], os.environ.get("INHOUSE_API_KEY"))},
    on_verdict=log_runs,
)
client = AsyncOpenAI()
app = FastAPI()
app.add_middleware(
    ScopeMiddleware,
    guard=guard,
    identify=lambda scope: CALLERS.get(Request(scope).headers.get("authorization")),
)


async def answer(run: ag_ui.RunAgentInput):
    yield ag_ui.RunStartedEvent(thread_id=run.thread_id, run_id=run.run_id)
    messages = [{"role": message.role, "content": message.content} for message in run.messages]
    stream = await client.chat.completions.create(model="gpt-4.1-mini", messages=messages, stream=True)
    message_id = str(uuid.uuid4())
    yield ag_ui.TextMessageStartEvent(message_id=message_id)
    async for chunk in stream:
        if chunk.choices and (text := chunk.choices[0].delta.content):
            yield ag_ui.TextMessageContentEvent(message_id=message_id, delta=text)
    yield ag_ui.TextMessageEndEvent(message_id=message_id)
    yield ag_ui.RunFinishedEvent(thread_id=run.thread_id, run_id=run.run_id)


@app.post("/agent")
async def agent(run: ag_ui.RunAgentInput, request: Request) -> StreamingResponse:
    if request.headers.get("authorization") not in CALLERS:
        raise HTTPException(401)
    encoder = EventEncoder()
    events = guarded_events(guard, run, lambda: answer(run))
    return StreamingResponse(
        (encoder.encode(event) async for event in events), media_type="text/event-stream"
    )
