"""A web app in which a large refund waits until a second person approves it.

    pip install fastapi uvicorn "pydantic-ai-slim[openai]"
    export OPENAI_API_KEY=... ACS_HARNESS_STATE=refund-desk.db ACS_AUDIT_FILE=refund-desk.jsonl
    uvicorn --app-dir examples/refund_desk app:app

    curl -u ada:ada-token -X POST 'localhost:8000/chats/7?text=Refund+500+for+order+7'

Stop the app and start it again. Then, with the ID that the first command shows:

    curl -u grace:grace-token localhost:8000/approvals
    curl -u grace:grace-token -X POST 'localhost:8000/approvals/ID?approve=true'
    curl -u ada:ada-token -X POST localhost:8000/chats/7/resume
"""

import dbm.dumb
import secrets
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException
from fastapi.security import HTTPBasic, HTTPBasicCredentials
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter

from acs_harness import Guard, NotWaiting, Question
from acs_harness_pydantic_ai import ACSCapability

# These stand in for your own authentication.
TOKENS = {"ada": "ada-token", "grace": "grace-token"}
APPROVERS = {"grace"}

guard = Guard(policy_file=Path(__file__).with_name("policy.yaml"))
agent = Agent(
    "openai-chat:gpt-4.1-mini",
    name="refund-desk",
    # Without DeferredToolRequests the run could not pause, and would end with acs_harness.Pending.
    output_type=[str, DeferredToolRequests],
    capabilities=[ACSCapability(guard)],
)
app = FastAPI()


@agent.tool_plain
def refund(order: int, amount: int) -> str:
    """Send a refund for an order."""
    print(f"Refunded {amount} for order {order}.", flush=True)
    return "Sent."


def signed_in(given: Annotated[HTTPBasicCredentials, Depends(HTTPBasic())]) -> str:
    token = TOKENS.get(given.username)
    if token is None or not secrets.compare_digest(token, given.password):
        raise HTTPException(401)
    return given.username


def approver(user: Annotated[str, Depends(signed_in)]) -> str:
    if user not in APPROVERS:
        raise HTTPException(403, "Only an approver can do this.")
    return user


async def take_turn(user: str, chat: str, text: str | None) -> dict[str, Any]:
    """With no text, it resumes the calls that wait. Only an answer on record lets one run."""
    with dbm.dumb.open("refund-desk-chats") as chats:
        history = ModelMessagesTypeAdapter.validate_json(chats.get(f"{user}/{chat}", b"[]"))
        waiting = chats.get(f"{user}/{chat}:waiting", b"").decode().split()
    if bool(waiting) != (text is None):
        raise HTTPException(409, "A refund waits, so resume the chat." if waiting else "Nothing waits.")
    result = await agent.run(
        text,
        conversation_id=chat,
        user_id=user,
        message_history=history,
        deferred_tool_results=DeferredToolResults(approvals=dict.fromkeys(waiting, True))
        if waiting
        else None,
    )
    pauses = result.output.metadata if isinstance(result.output, DeferredToolRequests) else {}
    with dbm.dumb.open("refund-desk-chats") as chats:
        chats[f"{user}/{chat}"] = result.all_messages_json()
        chats[f"{user}/{chat}:waiting"] = " ".join(pauses)
    return {"waiting": list(pauses.values())} if pauses else {"answer": result.output}


@app.post("/chats/{chat}")
async def say(chat: int, text: str, user: Annotated[str, Depends(signed_in)]) -> dict[str, Any]:
    return await take_turn(user, str(chat), text)


@app.post("/chats/{chat}/resume")
async def resume(chat: int, user: Annotated[str, Depends(signed_in)]) -> dict[str, Any]:
    return await take_turn(user, str(chat), None)


@app.get("/approvals", dependencies=[Depends(approver)])
async def approvals() -> list[Question]:
    return await guard.aapprovals()


@app.post("/approvals/{approval_id}", status_code=204)
async def answer(approval_id: str, approve: bool, user: Annotated[str, Depends(approver)]) -> None:
    if any(each.id == approval_id and each.user == user for each in await guard.aapprovals()):
        raise HTTPException(403, "A refund needs a second person.")
    try:
        await guard.aanswer(approval_id, approve=approve, by=user)
    except NotWaiting as error:
        raise HTTPException(409, str(error)) from None
