"""A FastAPI application with Sentry, whose routes run a LangChain agent."""

import asyncio

import sentry_sdk
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from langchain.agents import create_agent

from acs_harness import Denied
from acs_harness_langchain import ACSMiddleware


def look_up(order: str) -> str:
    """Finds an order."""
    return f"Order {order} was paid with 4111111111111111."


sentry_sdk.init(traces_sample_rate=1.0)
agent = create_agent("openai:gpt-4.1-mini", tools=[look_up], middleware=[ACSMiddleware()])
app = FastAPI()


@app.exception_handler(Denied)
def refuse(_, refusal):
    return JSONResponse(refusal.reasoning, 403)


@app.get("/loop")
async def loop():
    return type(asyncio.get_running_loop()).__module__


@app.get("/async")
async def ask_on_the_loop(prompt: str):
    return (await agent.ainvoke({"messages": prompt}))["messages"][-1].text


@app.get("/sync")
def ask_in_a_thread(prompt: str):
    return agent.invoke({"messages": prompt})["messages"][-1].text
