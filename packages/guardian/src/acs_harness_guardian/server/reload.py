"""Follows the policy file while the server runs."""

from __future__ import annotations

import asyncio
import logging

from acs_harness_guardian.engine.pipeline import Engine
from acs_harness_guardian.policy import PolicyError, load_policy
from acs_harness_guardian.syntax.document import Mistake, read_bytes

logger = logging.getLogger("acs_harness.guardian")

POLL_SECONDS = 0.5


class PolicyWatcher:
    """Compares content, not times, so that a swapped link or a restored older file is noticed too."""

    def __init__(self, path: str, engine: Engine) -> None:
        self._path = path
        self._engine = engine
        self._last_seen: bytes | None = None
        self._last_tried: bytes | None = None
        # The file is bad, and the engine holds an older policy.
        self.is_stale = False

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self.poll)

    def poll(self) -> None:
        try:
            content = read_bytes(self._path)
        except Mistake as mistake:
            content = str(mistake).encode()
        # Half a file can be a valid policy with fewer rules, so it must stand still for one poll.
        settled, self._last_seen = content == self._last_seen, content
        if settled and content != self._last_tried:
            self._last_tried = content
            self._load()

    def _load(self) -> None:
        old = self._engine.policy.digest
        try:
            policy = load_policy(self._path)
        except PolicyError as error:
            self.is_stale = True
            logger.error("Keeping policy %s. The new file has mistakes:\n%s", old, "\n".join(error.problems))
            return
        self.is_stale = False
        if policy.digest != old:
            self._engine.use(policy)
            logger.info("Reloaded %s: policy %s, %d rules.", self._path, policy.digest, len(policy.rules))
