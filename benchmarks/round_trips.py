"""Posts and time for a LangChain run with one tool, where a distant Guardian judges only model requests."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from functools import partial

import httpx
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from acs_harness_langchain import ACSMiddleware
from benchmarks import servers
from benchmarks.envelopes import CallEnvelopes, check_allowed
from benchmarks.measure import Figure, Rounds, Target, timed
from benchmarks.workload import ANSWER, JSON_TYPE, MODEL, conversation

ROUNDS, RUNS = 20, 2


def look_up() -> str:
    """Look up the order."""
    return "It has shipped."


def figures() -> Iterator[Figure]:
    with (
        servers.app("Distant", "distant", ["--factory"]) as guardian,
        servers.app("provider") as provider,
        httpx.Client(base_url=guardian, headers=JSON_TYPE) as client,
        asyncio.Runner() as loop,
    ):
        model = ChatOpenAI(model=MODEL, base_url=f"{provider}/v1", api_key="unused")
        bare = create_agent(model, [look_up])
        guarded = create_agent(model, [look_up], middleware=[ACSMiddleware(servers.remote_guard(guardian))])
        envelopes = CallEnvelopes(guardian)

        def run(agent, mode: str) -> None:
            given = {"messages": conversation(1)}
            result = agent.invoke(given) if mode == "sync" else loop.run(agent.ainvoke(given))
            if [message.content for message in result["messages"][2:]] != [look_up(), ANSWER]:
                raise RuntimeError("The agent did not run its tool and then answer.")

        def posts() -> list[float]:
            bodies = [envelopes.fresh()[0] for _ in range(RUNS)]
            return timed(lambda: check_allowed(client.post("/acs", content=bodies.pop()).content), RUNS)

        for mode in ("sync", "async"):
            before = client.get("/posts").json()
            run(guarded, mode)
            yield Figure(f"{mode}, posts", client.get("/posts").json() - before, Target(5), "a count")
            rounds = Rounds(
                ROUNDS,
                guarded=partial(timed, partial(run, guarded, mode), RUNS),
                bare=partial(timed, partial(run, bare, mode), RUNS),
                post=posts,
            )
            yield rounds.figure(
                f"{mode}, time", Target(6), lambda guarded, bare, post: (guarded - bare, post)
            )
