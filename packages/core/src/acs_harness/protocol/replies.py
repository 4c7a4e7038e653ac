"""Verifies a Guardian's reply and binds it to its request."""

from __future__ import annotations

import orjson

from acs_harness.protocol import failures
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.signing import Signer

_REPLY_MEMBERS = {"jsonrpc", "id", "result", "error"}
_ERROR_HINTS = {
    -32001: "it does not speak ACS 0.1",
    -32002: "it requires provenance, which this harness does not produce",
    -32003: "it does not know this session or method",
    -32004: "it rejected the signature, so check that both sides have the same secret and key id",
    -32005: "it took the request for a replay",
    -32006: "the two clocks are too far apart",
    -32603: "an internal error",
}


def parse_reply(status: int, body: bytes) -> Json:
    if status == 429:
        # This blocks under any posture, or flooding the Guardian would switch it off.
        raise DecisionFailure(failures.GUARDIAN_ERROR, "The Guardian is limiting requests (HTTP 429).")
    try:
        reply = orjson.loads(body)
    except orjson.JSONDecodeError:
        reply = None
    if isinstance(reply, dict) and reply.get("jsonrpc") == "2.0":
        return reply
    if status == 200:
        raise _malformed("is not JSON-RPC", follows_posture=True)
    hint = " Check the path in the Guardian's URL, which is usually /acs." if status == 404 else ""
    raise DecisionFailure(
        failures.GUARDIAN_ERROR,
        f"The Guardian answered HTTP {status} with no JSON-RPC body.{hint}",
        follows_posture=status not in (400, 413),
    )


def result_of(reply: Json, request: Json, signer: Signer | None) -> Json:
    """The reply's `result`. `signer` is None only where nothing is signed: a ping, the embedded Guardian."""
    if "method" in reply or ("result" in reply and "error" in reply):
        raise _malformed("is not a plain result or error", follows_posture=False)
    member = "error" if "error" in reply else "result"
    body = reply.get(member)
    if not isinstance(body, dict):
        raise _malformed("holds no result", follows_posture=member == "result")
    if signer is not None and not signer.verifies(reply, member):
        raise DecisionFailure(
            failures.SIGNATURE_INVALID,
            f"The Guardian's {member} is not signed with this session's key{_code_hint(body)}. Check that "
            "both sides have the same secret and key id; `acs-harness doctor` explains the usual causes.",
        )
    if reply.get("id") != request["id"]:
        raise unbound()
    if member == "error":
        raise _guardian_error(body)
    if not reply.keys() <= _REPLY_MEMBERS:
        raise _malformed("has unknown top-level members", follows_posture=body.get("decision") == "allow")
    return body


def unbound() -> DecisionFailure:
    return DecisionFailure(failures.SIGNATURE_INVALID, "The Guardian's reply answers another request.")


def _malformed(problem: str, *, follows_posture: bool) -> DecisionFailure:
    return DecisionFailure(
        failures.MALFORMED_RESPONSE, f"The Guardian's reply {problem}.", follows_posture=follows_posture
    )


def _code_hint(body: Json) -> str:
    return f" (error {body['code']})" if type(body.get("code")) is int else ""


def _guardian_error(error: Json) -> DecisionFailure:
    code = error["code"] if type(error.get("code")) is int else None
    data = error.get("data")
    reason = data.get("reason") if isinstance(data, dict) else None
    reason = reason[:500] if isinstance(reason, str) else None
    successor = data.get("generation") if isinstance(data, dict) else None
    explanation = reason or _ERROR_HINTS.get(code or 0, "it gave no reason")
    return DecisionFailure(
        failures.GUARDIAN_ERROR,
        f"The Guardian answered with error {code}: {explanation.rstrip('.')}.",
        follows_posture=code == failures.INTERNAL_ERROR_CODE,
        error_code=code,
        reason=reason,
        must_enforce=isinstance(data, dict) and data.get("x_harness") == {"mode": "enforce"},
        successor=successor if type(successor) is int else 0,
    )
