"""Session keys and HMAC signatures over whole envelopes."""

from __future__ import annotations

import base64
import hmac
from dataclasses import dataclass, field
from typing import Any

import orjson

from acs_harness.protocol.canonical import NotCanonical, canonical_json

ALGORITHM = "HMAC-SHA256"
MIN_SECRET_BYTES = 32


def derive_key(secret: bytes, session_id: str) -> bytes:
    """HKDF-SHA256 with no salt. One block is the whole 32-byte key."""
    pseudorandom_key = hmac.digest(bytes(32), secret, "sha256")
    return hmac.digest(pseudorandom_key, session_id.encode() + b"\x01", "sha256")


@dataclass(frozen=True, slots=True)
class Signer:
    """Signs and verifies one session's envelopes. `member` is `params`, `result` or `error`."""

    key: bytes = field(repr=False)
    key_id: str

    def sign(self, envelope: dict[str, Any], member: str) -> bytes:
        """The signed envelope, ready to send. `envelope` holds no signature and is left as it is."""
        unsigned = canonical_json(envelope)
        signature = {"algorithm": ALGORITHM, "value": self._mac(unsigned), "key_id": self.key_id}
        if envelope[member] and member == max(envelope):
            # The signature sorts last, so it is appended and a large payload is not written twice.
            return b"".join((memoryview(unsigned)[:-2], b',"signature":', orjson.dumps(signature), b"}}"))
        return canonical_json({**envelope, member: {**envelope[member], "signature": signature}})

    def verifies(self, envelope: dict[str, Any], member: str) -> bool:
        signed = dict(envelope[member])
        signature = signed.pop("signature", None)
        if not isinstance(signature, dict) or not isinstance(signature.get("value"), str):
            return False
        if signature.get("algorithm") != ALGORITHM or signature.get("key_id") != self.key_id:
            return False
        try:
            expected = self._mac(canonical_json({**envelope, member: signed}))
        except NotCanonical:
            return False
        return signature["value"].isascii() and hmac.compare_digest(expected, signature["value"])

    def _mac(self, data: bytes) -> str:
        return base64.b64encode(hmac.digest(self.key, data, "sha256")).decode()
