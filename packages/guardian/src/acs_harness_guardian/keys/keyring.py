"""The keys that the server accepts: its own, its previous one, and those of the keys file."""

from __future__ import annotations

import logging
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from acs_harness.errors import ConfigError
from acs_harness.keys import MAKE_ONE, secret_from_env
from acs_harness.protocol.signing import Signer, derive_key
from acs_harness_guardian.keys.file import Key, load_keys
from acs_harness_guardian.keys.rights import Rights

logger = logging.getLogger("acs_harness.guardian")

CURRENT = "ACS_HMAC"
PREVIOUS = "ACS_HMAC_PREVIOUS"


class Keyring:
    def __init__(self, secrets: Mapping[str, bytes], keys_file: str | None = None) -> None:
        """`secrets` are the server's own by key id, the current one first."""
        self.keys_file = keys_file
        self.own_secret = next(iter(secrets.values()), None)
        self._own = {key_id: Key(secret, Rights(key_id)) for key_id, secret in secrets.items()}
        self._keys = self._own
        self.signer = lru_cache(maxsize=4096)(_signer)
        self.reload()

    @classmethod
    def from_env(cls, keys_file: str | None = None) -> Keyring:
        secrets: dict[str, bytes] = {}
        for prefix in (CURRENT, PREVIOUS):
            secret, key_id = secret_from_env(prefix), os.environ.get(f"{prefix}_KEY_ID")
            if (prefix == PREVIOUS or keys_file) and secret is None and not key_id:
                continue
            if secret is None:
                fix = MAKE_ONE if prefix == CURRENT else f"Set it, or unset {prefix}_KEY_ID."
                raise ConfigError(f"{prefix}_SECRET_FILE is not set, and the server needs a secret. {fix}")
            if not key_id:
                raise ConfigError(f"{prefix}_KEY_ID is not set. Set it to the label that harnesses send.")
            if key_id in secrets:
                raise ConfigError(
                    f"{PREVIOUS}_KEY_ID is the same as {CURRENT}_KEY_ID. Give each key its own."
                )
            secrets[key_id] = secret
        return cls(secrets, keys_file)

    def __len__(self) -> int:
        return len(self._keys)

    def find(self, key_id: object) -> Key | None:
        return self._keys.get(key_id) if isinstance(key_id, str) else None

    def reload(self) -> None:
        """Raises `FileError`, and then keeps the keys that it has."""
        if self.keys_file:
            self._keys = self._own | load_keys(self.keys_file, self._own)
            _warn_of_shared_secrets(self._keys)

    def secrets_stamp(self) -> list[object]:
        """Differs once a secret file of the keys file has been replaced."""
        stamps: list[object] = []
        for key in self._keys.values():
            with suppress(OSError):
                if key.secret_file:
                    status = os.stat(key.secret_file)
                    stamps.append((status.st_ino, status.st_ctime_ns))
        return stamps


def _signer(secret: bytes, key_id: str, session_id: str) -> Signer:
    return Signer(derive_key(secret, session_id), key_id)


def _warn_of_shared_secrets(keys: Mapping[str, Key]) -> None:
    holders = defaultdict(list)
    for key_id, key in keys.items():
        holders[key.secret].append(key_id)
    for ids in holders.values():
        if len(ids) > 1:
            logger.warning("The keys %s have one secret, so each has the rights of all.", ", ".join(ids))
