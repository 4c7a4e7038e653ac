"""Decisions a second of `serve` on Redis with one budget for all, over those with a budget for each user."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks import servers
from benchmarks.envelopes import CallEnvelopes, check_allowed
from benchmarks.measure import Figure, Rounds, Side, Target
from benchmarks.serve import CALLS_EACH, CONNECTIONS, load

ROUNDS = 25
_POLICY = "{version: 2, rules: [{id: spend, budget: {tokens: 1000000000000, per: %s}}]}"


class _Users(CallEnvelopes):
    """Gives each of `load`'s connections the envelopes of a user of its own, all in one tenant."""

    def __init__(self, guardian: str) -> None:
        users = [CallEnvelopes(guardian, user=f"user-{n}", tenant="acme") for n in range(CONNECTIONS)]
        self._turns = itertools.cycle([user for user in users for _ in range(CALLS_EACH)])

    def fresh(self) -> tuple[bytes, bytes]:
        return next(self._turns).fresh()


def figures() -> Iterator[Figure]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(servers.redis())

        def side(per: str) -> Side:
            (policy := folder / f"{per}.yaml").write_text(_POLICY % per)
            guardian = stack.enter_context(servers.guardian(policy, "--state", redis))
            return stack.enter_context(load(guardian, _Users(guardian), check_allowed))

        rounds = Rounds(ROUNDS, shared=side("tenant"), own=side("user"))
    # Rates are the inverse of times.
    yield rounds.figure("one budget on Redis", Target(0.8, at_least=True), lambda shared, own: (own, shared))
