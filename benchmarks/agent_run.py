"""Time that our line adds to an Agent Framework run, over what its own agent-hooks middleware adds."""

from __future__ import annotations

import asyncio
import warnings
from collections.abc import Iterator

from agent_framework import Agent, Message, create_agent_hooks_middleware
from agent_framework.openai import OpenAIChatCompletionClient

from acs_harness import Guard
from acs_harness_agent_framework import acs_middleware
from benchmarks import servers
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Side, Target, atimed
from benchmarks.step import AllowAll
from benchmarks.workload import ANSWER, MODEL, TEN_RULES, conversation


def figures() -> Iterator[Figure]:
    warnings.filterwarnings("ignore", message=".*experimental")
    middleware = {
        "bare": None,
        "ours": acs_middleware(Guard(policy_file=TEN_RULES)),
        "theirs": [create_agent_hooks_middleware([AllowAll()])],
    }
    with servers.app("provider") as provider, asyncio.Runner() as loop:
        agents = {
            name: Agent(
                OpenAIChatCompletionClient(model=MODEL, base_url=f"{provider}/v1", api_key="unused"),
                middleware=line,
            )
            for name, line in middleware.items()
        }
        for kilobytes, target, rounds, count in ((1, 0.6, 200, 5), (200, 0.15, 50, 1)):
            sides = {name: _runs(loop, agent, kilobytes, count) for name, agent in agents.items()}
            yield Rounds(rounds, **sides).figure(
                f"{kilobytes} KB", Target(target), lambda bare, ours, theirs: (ours - bare, theirs - bare)
            )


def _runs(loop: asyncio.Runner, agent: Agent, kilobytes: int, count: int) -> Side:
    messages = [Message(message["role"], [message["content"]]) for message in conversation(kilobytes)]

    async def run() -> None:
        if (await agent.run(messages)).text != ANSWER:
            raise RuntimeError("The agent did not get the provider's answer.")

    return lambda: loop.run(atimed(run, count, PROCESSOR_TIME))
