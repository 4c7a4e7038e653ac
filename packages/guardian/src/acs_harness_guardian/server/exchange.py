"""One exchange, bytes in and bytes out. Nothing reaches the engine before it is verified and timely."""

from __future__ import annotations

import hashlib
import time
from datetime import datetime
from typing import Any

import orjson

from acs_harness.protocol import batches, methods
from acs_harness.protocol.canonical import NotCanonical, canonical_json
from acs_harness.protocol.signing import Signer
from acs_harness_guardian import rpc
from acs_harness_guardian.engine.sessions import SKEW_WINDOW_MS
from acs_harness_guardian.keys.file import Key
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.rpc import Request, RpcError, error_reply
from acs_harness_guardian.server.service import Service


def exchange(body: bytes, keyring: Keyring, service: Service) -> tuple[int, bytes]:
    """The HTTP status and the reply. Only a sender who has shown that it holds the key gets a signed one."""
    try:
        envelope = orjson.loads(body)
    except orjson.JSONDecodeError:
        return 400, reject(service, None, RpcError(rpc.PARSE_ERROR, "The body is not JSON in UTF-8"))
    if isinstance(envelope, list) and 0 < len(envelope) <= batches.MAX_STEPS:
        # A batch's steps are judged in order, since each may bear on the next.
        return 200, b"[%s]" % b",".join(_answer(each, keyring, service) for each in envelope)
    return 200, _answer(envelope, keyring, service)


def _answer(envelope: Any, keyring: Keyring, service: Service) -> bytes:
    try:
        request = Request(envelope)
        if request.method == methods.PING:
            return orjson.dumps(service.engine.answer(request))
        key = _key_named_by(request, keyring)
        signer = keyring.signer(key.secret, key.rights.key_id, request.session_id)
        request_hash = _verified_hash(envelope, signer)
        request.rights = key.rights
    except RpcError as error:
        return reject(service, envelope, error)
    try:
        _check_timestamp(request)
        reply = {"jsonrpc": "2.0", "id": request.id, "result": service.answer(request, request_hash)}
    except RpcError as error:
        reply = error_reply(envelope, error)
    return signer.sign(reply, "result" if "result" in reply else "error")


def reject(service: Service, envelope: Any, error: RpcError) -> bytes:
    """It is counted and not logged, since anyone could fill the disk with such requests."""
    if service.metrics:
        service.metrics.rejected.inc()
    return orjson.dumps(error_reply(envelope, error))


def _key_named_by(request: Request, keyring: Keyring) -> Key:
    signature = request.params.get("signature")
    if not isinstance(signature, dict):
        raise RpcError(rpc.SIGNATURE_INVALID, "The request is not signed")
    if (key := keyring.find(signature.get("key_id"))) is None:
        raise RpcError(rpc.SIGNATURE_INVALID, "The key_id is not known; check ACS_HMAC_KEY_ID on both sides")
    return key


def _verified_hash(envelope: rpc.Json, signer: Signer) -> str:
    """SHA-256 of the canonical `params`, signature included, for the hash chain."""
    try:
        params = canonical_json(envelope["params"])
    except NotCanonical as error:
        raise RpcError(rpc.INVALID_REQUEST, f"The request cannot be verified: {error}") from None
    if not signer.verifies(envelope, "params"):
        raise RpcError(rpc.SIGNATURE_INVALID, "The signature is wrong; check that both sides have one secret")
    return hashlib.sha256(params).hexdigest()


def _check_timestamp(request: Request) -> None:
    try:
        moment = datetime.fromisoformat(rpc.required(request.params, "timestamp", str).upper())
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise RpcError(rpc.INVALID_PARAMS, "`timestamp` must be an RFC 3339 time with an offset")
    if abs(moment.timestamp() - time.time()) * 1000 > SKEW_WINDOW_MS:
        message = "The timestamp is too far from this server's clock"
        raise RpcError(rpc.TIMESTAMP_OUT_OF_WINDOW, message, skew_window_ms=SKEW_WINDOW_MS)
