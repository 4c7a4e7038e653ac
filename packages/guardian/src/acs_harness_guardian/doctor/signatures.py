"""Finds out why a Guardian's hello did not verify."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from acs_harness.protocol.envelope import Json
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.settings import Remote, Settings
from acs_harness_guardian.display import printable
from acs_harness_guardian.doctor.findings import Finding
from acs_harness_guardian.doctor.visit import Visit

REJECTED_SIGNATURE = -32004

_DECODES_BASE64 = Finding(
    "problem",
    "The Guardian decodes the secret as base64, as the Go reference Guardian does: a handshake with the "
    "decoded bytes verifies. The harness uses the text as it is. Hex is valid base64, so one file loads on "
    "both sides and never verifies. Keep your file for the harness, and give the Guardian an encoded copy:",
    """(umask 077; printf %s "$(cat "$ACS_HMAC_SECRET_FILE")" | base64 | tr -d '\\n' > guardian.b64)""",
)
_DECODES_HEX = Finding(
    "problem",
    "The Guardian decodes the secret as hex: a handshake with the decoded bytes verifies. The harness uses "
    "the text as it is. Give the Guardian the hex form of that text.",
)
_HOLDS_BASE64 = Finding(
    "problem",
    "The Guardian's secret is the base64 text of this one: a handshake with that text verifies. "
    "It does not decode its file, so give both sides the same one.",
)


def explain_signature(settings: Settings, remote: Remote, reply: Json) -> Finding:
    body = reply.get("result") or reply.get("error")
    body = body if isinstance(body, dict) else {}
    signature = body.get("signature")
    if "result" in reply and signature is None:
        return Finding(
            "problem",
            "The Guardian does not sign its replies, like the TypeScript reference Guardian. Anyone on the "
            "path could forge an allow, so the harness refuses every run. Use a Guardian that signs, such "
            "as `acs-harness serve`.",
        )
    key_id = signature.get("key_id") if isinstance(signature, dict) else None
    if isinstance(key_id, str) and key_id != remote.key_id:
        return Finding(
            "problem",
            f'The Guardian signs with the key id "{printable(key_id[:100])}", and ACS_HMAC_KEY_ID is '
            f'"{remote.key_id}". Use the same secret and key id on both sides.',
        )
    for secret, finding in _other_readings(remote.secret):
        if _verifies(replace(settings, remote=replace(remote, secret=secret))):
            return finding
    message = body.get("message")
    said = f' It says, unverified: "{printable(message[:200])}".' if isinstance(message, str) else ""
    return Finding(
        "problem",
        f"The signed handshake failed: the Guardian has another secret or key id.{said} Reading the secret "
        "as base64 or hex does not help. Compare ACS_HMAC_SECRET_FILE and ACS_HMAC_KEY_ID on both sides.",
    )


def _other_readings(secret: bytes) -> Iterator[tuple[bytes, Finding]]:
    with suppress(ValueError):
        text = b"".join(secret.split()).rstrip(b"=")
        yield base64.b64decode(text + b"=" * (-len(text) % 4), b"-_", validate=True), _DECODES_BASE64
    with suppress(ValueError):
        yield bytes.fromhex(secret.decode()), _DECODES_HEX
    yield base64.b64encode(secret), _HOLDS_BASE64


def _verifies(settings: Settings) -> bool:
    with Visit(settings) as visit:
        try:
            visit.shake_hands()
        except DecisionFailure as failure:
            # An error has a code only if its signature was right, as when the policy refuses the session.
            return failure.error_code not in (None, REJECTED_SIGNATURE)
    return True
