"""Time that our line adds to a LangChain run, over what `PIIMiddleware` adds with the same pattern."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from acs_harness import Guard
from acs_harness_langchain import ACSMiddleware
from benchmarks import servers
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Side, Target, timed
from benchmarks.workload import ANSWER, CARDS, MODEL, new_conversation

_TURNS = 3


def figures() -> Iterator[Figure]:
    with servers.app("provider") as provider:
        model = ChatOpenAI(model=MODEL, base_url=f"{provider}/v1", api_key="unused")
        agents = _agents(model, remember=False)
        for label, kilobytes, as_one, rounds, count in (
            ("1 KB", 1, False, 200, 5),
            ("200 KB in one message", 200, True, 100, 2),
            ("200 KB in 200 messages", 200, False, 100, 1),
        ):
            sides = {name: _runs(agent, kilobytes, as_one, count) for name, agent in agents.items()}
            yield Rounds(rounds, **sides).figure(label, Target(1), _added)
        sides = {name: _later_turns(agent) for name, agent in _agents(model, remember=True).items()}
        yield Rounds(30, **sides).figure("1 KB after a known 200 KB", Target(0.5), _added)


def _added(bare: float, ours: float, theirs: float) -> tuple[float, float]:
    return ours - bare, theirs - bare


def _agents(model: ChatOpenAI, *, remember: bool) -> dict:
    middleware = {
        "bare": [],
        "ours": [ACSMiddleware(Guard(policy_file=CARDS))],
        "theirs": [PIIMiddleware("credit_card")],
    }
    return {
        name: create_agent(model, middleware=line, checkpointer=InMemorySaver() if remember else None)
        for name, line in middleware.items()
    }


def _run(agent, messages: list[dict], config: dict | None = None) -> None:
    if agent.invoke({"messages": messages}, config)["messages"][-1].content != ANSWER:
        raise RuntimeError("The agent did not get the provider's answer.")


def _runs(agent, kilobytes: int, as_one: bool, count: int) -> Side:
    def prompt() -> list[dict]:
        messages = new_conversation(kilobytes)
        text = "".join(message["content"] for message in messages)
        return [{"role": "user", "content": text}] if as_one else messages

    def side() -> list[float]:
        prompts = [prompt() for _ in range(count)]
        return timed(lambda: _run(agent, prompts.pop()), count, PROCESSOR_TIME)

    return side


def _later_turns(agent) -> Side:
    """A checkpointer holds the conversation, which is how `PIIMiddleware` knows what it has searched."""
    threads = map(str, itertools.count())

    def side() -> list[float]:
        config = {"configurable": {"thread_id": (thread := next(threads))}}
        _run(agent, new_conversation(200), config)
        prompts = [new_conversation(1) for _ in range(_TURNS)]
        times = timed(lambda: _run(agent, prompts.pop(), config), _TURNS, PROCESSOR_TIME)
        agent.checkpointer.delete_thread(thread)
        return times

    return side
