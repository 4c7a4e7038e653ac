"""Time added before the first token of a live stream, over one bare httpx post of its request envelope."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator

import httpx
import openai

from acs_harness import Guard
from benchmarks import servers
from benchmarks.envelopes import CallEnvelopes, check_allowed
from benchmarks.measure import Figure, Rounds, Target, atimed, timed
from benchmarks.workload import BOTH_WAIT, JSON_TYPE, NO_RULES, chat_request

ROUNDS, CALLS = 100, 3
_REQUEST = chat_request(1) | {"stream": True}


def figures() -> Iterator[Figure]:
    # With no rule on results, the last call's result is queued and travels with this call's request.
    for case, policy in (("request alone", BOTH_WAIT), ("with a queued result", NO_RULES)):
        with servers.guardian(policy) as guardian, servers.app("provider") as provider:
            guard, envelopes = servers.remote_guard(guardian, streaming="live"), CallEnvelopes(guardian)
            for mode, measure in (("sync", _sync_rounds), ("async", _async_rounds)):
                rounds = measure(guard, envelopes, f"{guardian}/acs", f"{provider}/v1")
                yield rounds.figure(f"{mode}, {case}", Target(1.5), _added)


def _added(guarded: float, bare: float, post: float) -> tuple[float, float]:
    return guarded - bare, post


def _sync_rounds(guard: Guard, envelopes: CallEnvelopes, url: str, base_url: str) -> Rounds:
    with openai.OpenAI(base_url=base_url, api_key="unused") as sdk, httpx.Client(headers=JSON_TYPE) as client:

        def first_token() -> float:
            started = time.perf_counter()
            stream = sdk.chat.completions.create(**_REQUEST)
            return min(time.perf_counter() for chunk in stream if _has_text(chunk)) - started

        def bare() -> list[float]:
            # Under a Guard, the first call also opens the session and the turn.
            return [first_token() for _ in range(CALLS + 1)][1:]

        def guarded() -> list[float]:
            with guard.scope():
                return bare()

        def post() -> list[float]:
            bodies, replies = [envelopes.fresh()[0] for _ in range(CALLS)], []
            times = timed(lambda: replies.append(client.post(url, content=bodies.pop())), CALLS)
            for reply in replies:
                check_allowed(reply.content)
            return times

        return Rounds(ROUNDS, guarded=guarded, bare=bare, post=post)


def _async_rounds(guard: Guard, envelopes: CallEnvelopes, url: str, base_url: str) -> Rounds:
    sdk, client = (
        openai.AsyncOpenAI(base_url=base_url, api_key="unused"),
        httpx.AsyncClient(headers=JSON_TYPE),
    )

    async def first_token() -> float:
        started = time.perf_counter()
        stream = await sdk.chat.completions.create(**_REQUEST)
        return min([time.perf_counter() async for chunk in stream if _has_text(chunk)]) - started

    async def bare() -> list[float]:
        return [await first_token() for _ in range(CALLS + 1)][1:]

    async def guarded() -> list[float]:
        async with guard.scope():
            return await bare()

    async def post() -> list[float]:
        bodies, replies = [envelopes.fresh()[0] for _ in range(CALLS)], []

        async def post_one() -> None:
            replies.append(await client.post(url, content=bodies.pop()))

        times = await atimed(post_one, CALLS)
        for reply in replies:
            check_allowed(reply.content)
        return times

    with asyncio.Runner() as loop:
        rounds = Rounds(
            ROUNDS,
            guarded=lambda: loop.run(guarded()),
            bare=lambda: loop.run(bare()),
            post=lambda: loop.run(post()),
        )
        loop.run(sdk.close())
        loop.run(client.aclose())
    return rounds


def _has_text(chunk: openai.types.chat.ChatCompletionChunk) -> bool:
    return bool(chunk.choices and chunk.choices[0].delta.content)
