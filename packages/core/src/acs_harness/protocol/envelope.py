"""Request envelopes."""

from __future__ import annotations

import os
import time
from functools import lru_cache
from typing import Any

from acs_harness.protocol.methods import ACS_VERSION

Json = dict[str, Any]


def new_id() -> str:
    """A UUID4. Each step needs two, and `uuid.uuid4` takes several times as long."""
    digits = os.urandom(16).hex()
    variant = "89ab"[int(digits[16], 16) & 3]
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}"


def timestamp() -> str:
    second, millisecond = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{_date_and_time(second)}.{millisecond:03}Z"


@lru_cache(maxsize=1)
def _date_and_time(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))


def request_envelope(method: str, request_id: str, metadata: Json, payload: Json, tenant: str | None) -> Json:
    params = {
        "acs_version": ACS_VERSION,
        "request_id": request_id,
        "timestamp": timestamp(),
        "metadata": metadata,
        "payload": payload,
    }
    if tenant is not None:
        params["tenant_id"] = tenant
    return {"jsonrpc": "2.0", "id": new_id(), "method": method, "params": params}


def known(**members: Any) -> Json:
    """The members that have a value. What is not known is left out, never guessed."""
    return {name: value for name, value in members.items() if value is not None}
