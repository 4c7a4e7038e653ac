"""The wire gate's check on a request that is not a model call, over one bare httpx post of it."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from functools import partial

import httpx

from acs_harness import Guard
from acs_harness.wire.stacks.httpx import _gated
from benchmarks import servers
from benchmarks.measure import PROCESSOR_TIME, Figure, Rounds, Target, timed
from benchmarks.workload import NO_RULES, conversation

ROUNDS, POSTS = 100, 10


def figures() -> Iterator[Figure]:
    guard = Guard(policy_file=NO_RULES)
    document = {"title": "Ticket 4711", "text": conversation(1)[0]["content"]}
    tickets = itertools.count(1000)
    # The real wrapper, around a send that does nothing.
    check = _gated(httpx, lambda client, request: None)
    with servers.app("echo") as echo, httpx.Client() as client:

        def checks() -> list[float]:
            # New requests with paths of their own, so that nothing can be remembered from the last.
            urls = [f"{echo}/api/v2/tickets/{next(tickets)}/comments" for _ in range(POSTS)]
            requests = [client.build_request("POST", url, json=document) for url in urls]
            with guard.scope():
                return timed(lambda: check(client, requests.pop()), POSTS, PROCESSOR_TIME)

        posts = partial(timed, partial(client.post, f"{echo}/acs", json=document), POSTS, PROCESSOR_TIME)
        rounds = Rounds(ROUNDS, check=checks, post=posts)
    yield rounds.figure("a JSON post of 1 KB", Target(0.02), lambda check, post: (check, post))
