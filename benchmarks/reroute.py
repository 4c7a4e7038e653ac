"""Processor time added to a call that is rerouted over TLS, over that added to an allowed one."""

from __future__ import annotations

import asyncio
import ssl
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import openai
import trustme

from acs_harness import Guard, ModelRoute
from benchmarks import servers
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Target, atimed, timed
from benchmarks.workload import chat_request

ROUNDS, CALLS = 40, 5
POLICY = """
version: 1
rules:
  - {id: move, when: user.id == "rerouted", reroute: {route: inhouse}}
"""


def figures() -> Iterator[Figure]:
    authority = trustme.CA()
    authority.configure_trust(trust := ssl.create_default_context())
    with tempfile.TemporaryDirectory() as folder:
        policy, certificate = Path(folder, "policy.yaml"), Path(folder, "server.pem")
        policy.write_text(POLICY)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
        with (
            servers.guardian(policy) as guardian,
            servers.app("provider", options=["--ssl-certfile", str(certificate)]) as provider,
        ):
            base_url = f"{provider.replace('http:', 'https:')}/v1"
            routes = {"inhouse": ModelRoute(base_url, verify=trust)}
            guards = {
                "embedded": Guard(policy_file=policy, routes=routes),
                "served": servers.remote_guard(guardian, routes=routes),
            }
            for form, guard in guards.items():
                for label, measure in (("sync", _sync_rounds), ("async", _async_rounds)):
                    yield measure(guard, base_url, trust).figure(
                        f"{form}, {label}",
                        Target(1.25),
                        lambda rerouted, allowed, bare: (rerouted - bare, allowed - bare),
                    )


def _sync_rounds(guard: Guard, base_url: str, trust: ssl.SSLContext) -> Rounds:
    http_client = openai.DefaultHttpxClient(verify=trust)
    with openai.OpenAI(base_url=base_url, api_key="unused", http_client=http_client) as sdk:
        call = partial(sdk.chat.completions.create, **chat_request(1))

        def guarded(user: str) -> list[float]:
            with guard.scope(user=user):
                # The first call also opens the session and the turn.
                call()
                return timed(call, CALLS, PROCESSOR_TIME)

        sides = {user: partial(guarded, user) for user in ("rerouted", "allowed")}
        return Rounds(ROUNDS, bare=partial(timed, call, CALLS, PROCESSOR_TIME), **sides)


def _async_rounds(guard: Guard, base_url: str, trust: ssl.SSLContext) -> Rounds:
    http_client = openai.DefaultAsyncHttpxClient(verify=trust)
    sdk = openai.AsyncOpenAI(base_url=base_url, api_key="unused", http_client=http_client)
    call = partial(sdk.chat.completions.create, **chat_request(1))

    async def guarded(user: str) -> list[float]:
        async with guard.scope(user=user):
            await call()
            return await atimed(call, CALLS, PROCESSOR_TIME)

    with asyncio.Runner() as loop:
        rounds = Rounds(
            ROUNDS,
            rerouted=lambda: loop.run(guarded("rerouted")),
            allowed=lambda: loop.run(guarded("allowed")),
            bare=lambda: loop.run(atimed(call, CALLS, PROCESSOR_TIME)),
        )
        loop.run(sdk.close())
    return rounds
