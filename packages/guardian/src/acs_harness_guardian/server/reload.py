"""Follows the policy file and the keys file while the server runs."""

from __future__ import annotations

import asyncio
import logging
from abc import ABC, abstractmethod

from acs_harness_guardian.engine.pipeline import Engine
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.policy import PolicyError, load_policy
from acs_harness_guardian.syntax.document import Mistake, read_bytes
from acs_harness_guardian.syntax.listing import FileError

logger = logging.getLogger("acs_harness.guardian")

POLL_SECONDS = 0.5


class FileWatcher(ABC):
    """Compares content, not times, so that a swapped link or a restored older file is noticed too."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._last_seen: object = None
        self._last_tried: object = None
        # The file is bad, and the server holds what an older one said.
        self.is_stale = False

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await asyncio.to_thread(self.poll)

    def poll(self) -> None:
        content = self._content()
        # Half a file can be valid and say less, so it must stand still for one poll.
        settled, self._last_seen = content == self._last_seen, content
        if settled and content != self._last_tried:
            self._last_tried = content
            self._load()

    def _content(self) -> object:
        try:
            return read_bytes(self._path)
        except Mistake as mistake:
            return str(mistake)

    @abstractmethod
    def _load(self) -> None: ...


class PolicyWatcher(FileWatcher):
    def __init__(self, path: str, engine: Engine) -> None:
        super().__init__(path)
        self._engine = engine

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


class KeysWatcher(FileWatcher):
    def __init__(self, path: str, keyring: Keyring) -> None:
        super().__init__(path)
        self._keyring = keyring
        self._problems: tuple[str, ...] = ()

    def _content(self) -> object:
        return super()._content(), self._keyring.secrets_stamp()

    def _load(self) -> None:
        try:
            self._keyring.reload()
        except FileError as error:
            if error.problems != self._problems:
                logger.error("Keeping the old keys, so none is revoked. %s", error)
            # A missing secret file can come with no change to the keys file, so the next poll tries again.
            self.is_stale, self._problems, self._last_tried = True, error.problems, None
        else:
            self.is_stale, self._problems = False, ()
            logger.info("Loaded %s. The server has %d keys.", self._path, len(self._keyring))
