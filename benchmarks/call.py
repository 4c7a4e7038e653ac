"""Time added to a model call by a remote Guardian, over that of one bare post before it and one after."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from functools import partial

import httpx
import openai

from acs_harness import Guard
from benchmarks import servers
from benchmarks.envelopes import CallEnvelopes, check_allowed
from benchmarks.measure import Figure, Rounds, Target, atimed, timed
from benchmarks.workload import BOTH_WAIT, JSON_TYPE, chat_request

ROUNDS, CALLS = 100, 5


def figures() -> Iterator[Figure]:
    with servers.guardian(BOTH_WAIT) as guardian, servers.app("provider") as provider:
        guard, envelopes = servers.remote_guard(guardian), CallEnvelopes(guardian)
        for label, measure in (("sync", _sync_rounds), ("async", _async_rounds)):
            rounds = measure(guard, envelopes, f"{guardian}/acs", f"{provider}/v1")
            yield rounds.figure(label, Target(1.05), _added)


def _added(guarded: float, bare: float, around: float) -> tuple[float, float]:
    return guarded - bare, around - bare


def _sync_rounds(guard: Guard, envelopes: CallEnvelopes, url: str, base_url: str) -> Rounds:
    with openai.OpenAI(base_url=base_url, api_key="unused") as sdk, httpx.Client(headers=JSON_TYPE) as client:
        call = partial(sdk.chat.completions.create, **chat_request(1))

        def guarded() -> list[float]:
            with guard.scope():
                # The first call also opens the session and the turn.
                call()
                return timed(call, CALLS)

        def posts() -> list[float]:
            pairs, replies = [envelopes.fresh() for _ in range(CALLS)], []

            def post_both() -> None:
                request, result = pairs.pop()
                replies.append(client.post(url, content=request))
                call()
                replies.append(client.post(url, content=result))

            times = timed(post_both, CALLS)
            for reply in replies:
                check_allowed(reply.content)
            return times

        return Rounds(ROUNDS, guarded=guarded, bare=partial(timed, call, CALLS), around=posts)


def _async_rounds(guard: Guard, envelopes: CallEnvelopes, url: str, base_url: str) -> Rounds:
    sdk, client = (
        openai.AsyncOpenAI(base_url=base_url, api_key="unused"),
        httpx.AsyncClient(headers=JSON_TYPE),
    )
    call = partial(sdk.chat.completions.create, **chat_request(1))

    async def guarded() -> list[float]:
        async with guard.scope():
            await call()
            return await atimed(call, CALLS)

    async def posts() -> list[float]:
        pairs, replies = [envelopes.fresh() for _ in range(CALLS)], []

        async def post_both() -> None:
            request, result = pairs.pop()
            replies.append(await client.post(url, content=request))
            await call()
            replies.append(await client.post(url, content=result))

        times = await atimed(post_both, CALLS)
        for reply in replies:
            check_allowed(reply.content)
        return times

    with asyncio.Runner() as loop:
        rounds = Rounds(
            ROUNDS,
            guarded=lambda: loop.run(guarded()),
            bare=lambda: loop.run(atimed(call, CALLS)),
            around=lambda: loop.run(posts()),
        )
        loop.run(sdk.close())
        loop.run(client.aclose())
    return rounds
