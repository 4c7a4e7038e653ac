"""The envelopes of a real model call, for a baseline to send too."""

from __future__ import annotations

from unittest.mock import patch

import orjson

from acs_harness.protocol import methods
from acs_harness.protocol.envelope import new_id, timestamp
from acs_harness.protocol.signing import Signer
from benchmarks.servers import remote_guard
from benchmarks.workload import CHAT_PATH, chat_request, client_without_network


class CallEnvelopes:
    """Records one call with a prompt of 1 KB, in a named session, which stays open at the Guardian."""

    def __init__(self, guardian: str, **caller: str) -> None:
        guard = remote_guard(guardian)
        with (
            patch.object(Signer, "sign", autospec=True, side_effect=Signer.sign) as sign,
            guard.scope(session=new_id(), **caller),
            client_without_network() as client,
        ):
            client.post(CHAT_PATH, json=chat_request(1))
        guard.close()
        self._signer = sign.call_args.args[0]
        self._envelopes = {call.args[1]["method"]: call.args[1] for call in sign.call_args_list}

    def fresh(self) -> tuple[bytes, bytes]:
        """The request and its result with new ids, since the Guardian refuses a replay."""
        request_id = new_id()
        return (
            self._signed(methods.MODEL_CALL_REQUEST, request_id),
            self._signed(methods.MODEL_CALL_RESULT, new_id(), request_id_ref=request_id),
        )

    def _signed(self, method: str, request_id: str, **members: str) -> bytes:
        envelope = self._envelopes[method]
        payload = envelope["params"]["payload"] | members
        params = envelope["params"] | {"request_id": request_id, "timestamp": timestamp(), "payload": payload}
        return self._signer.sign(envelope | {"id": new_id(), "params": params}, "params")


def check_allowed(reply: bytes) -> None:
    """An error takes another time than a decision."""
    if orjson.loads(reply).get("result", {}).get("decision") != "allow":
        raise RuntimeError(f"The Guardian did not allow a benchmark's step: {reply.decode()}")
