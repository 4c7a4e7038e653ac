"""The secrets that the server accepts: the current one, and during a rotation the previous one."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import lru_cache

from acs_harness.errors import ConfigError
from acs_harness.keys import MAKE_ONE, secret_from_env
from acs_harness.protocol.signing import Signer, derive_key

CURRENT = "ACS_HMAC"
PREVIOUS = "ACS_HMAC_PREVIOUS"


class Keyring:
    def __init__(self, secrets: Mapping[str, bytes]) -> None:
        """`secrets` are by key id."""
        self._secrets = dict(secrets)
        self.signer = lru_cache(maxsize=4096)(self._signer)

    @classmethod
    def from_env(cls) -> Keyring:
        secrets: dict[str, bytes] = {}
        for prefix in (CURRENT, PREVIOUS):
            secret, key_id = secret_from_env(prefix), os.environ.get(f"{prefix}_KEY_ID")
            if prefix == PREVIOUS and secret is None and not key_id:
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
        return cls(secrets)

    def __contains__(self, key_id: object) -> bool:
        return isinstance(key_id, str) and key_id in self._secrets

    def _signer(self, key_id: str, session_id: str) -> Signer:
        return Signer(derive_key(self._secrets[key_id], session_id), key_id)
