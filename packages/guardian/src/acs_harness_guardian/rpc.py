"""A request envelope, checked, and the JSON-RPC errors that answer a bad one."""

from __future__ import annotations

import re
from typing import Any, TypeVar

from acs_harness_guardian.keys.rights import Rights
from acs_harness_guardian.state.records import Continued

Json = dict[str, Any]
T = TypeVar("T")

SESSION_REFUSED = -32000
UNSUPPORTED_VERSION = -32001
NOT_NEGOTIATED = -32003
SIGNATURE_INVALID = -32004
REPLAY_DETECTED = -32005
TIMESTAMP_OUT_OF_WINDOW = -32006
CHAIN_MISMATCH = -32007
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
PARSE_ERROR = -32700

_ROOT_MEMBERS = frozenset({"jsonrpc", "id", "method", "params"})
_UUID = re.compile(r"[0-9a-fA-F]{8}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-[0-9a-fA-F]{12}")
_LARGEST_EXACT_INTEGER = 2**53 - 1
_LONGEST_ID = 256
_UNSIGNED = Rights()
_KINDS = {str: "a string", dict: "an object", list: "an array", bool: "true or false"}


class RpcError(Exception):
    """The message never quotes traffic."""

    def __init__(self, code: int, message: str, **data: Any) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


def error_reply(envelope: Any, error: RpcError) -> Json:
    rpc_id = envelope.get("id") if type(envelope) is dict else None
    body: Json = {"code": error.code, "message": str(error)}
    if error.data:
        body["data"] = error.data
    return {"jsonrpc": "2.0", "id": rpc_id if _is_id(rpc_id) else None, "error": body}


def required(parent: Json, name: str, kind: type[T]) -> T:
    value = parent.get(name)
    if not isinstance(value, kind):
        raise RpcError(INVALID_PARAMS, f"`{name}` must be {_KINDS[kind]}")
    return value


def optional(parent: Json, name: str, kind: type[T]) -> T:
    """The member, or the empty value of its kind."""
    value = parent.get(name)
    if type(value) is kind:
        return value
    return kind() if value is None else required(parent, name, kind)


def strings(parent: Json, name: str) -> list[str]:
    values: list[Any] = optional(parent, name, list)
    if not all(isinstance(value, str) for value in values):
        raise RpcError(INVALID_PARAMS, f"`{name}` must hold strings")
    return list(values)


def number(parent: Json, name: str) -> float | None:
    value = parent.get(name)
    # NaN fails both comparisons.
    if value is not None and not (type(value) in (int, float) and 0 <= value <= _LARGEST_EXACT_INTEGER):
        raise RpcError(INVALID_PARAMS, f"`{name}` must be a number, zero or more")
    return value


def count(parent: Json, name: str) -> int | None:
    value = number(parent, name)
    return None if value is None else int(value)


def uuid(parent: Json, name: str) -> str:
    value = parent.get(name)
    if not isinstance(value, str) or not _UUID.fullmatch(value):
        raise RpcError(INVALID_PARAMS, f"`{name}` must be a UUID")
    return value


def _is_id(value: Any) -> bool:
    if type(value) is str:
        return len(value) <= _LONGEST_ID
    return type(value) in (int, float) and abs(value) <= _LARGEST_EXACT_INTEGER


class Request:
    __slots__ = (
        "agent",
        "continues",
        "id",
        "metadata",
        "method",
        "params",
        "payload",
        "request_id",
        "rights",
        "session_id",
    )

    def __init__(self, envelope: Any) -> None:
        if (
            type(envelope) is not dict
            or envelope.keys() != _ROOT_MEMBERS
            or envelope["jsonrpc"] != "2.0"
            or not _is_id(envelope["id"])
            or type(envelope["method"]) is not str
            or type(envelope["params"]) is not dict
        ):
            raise RpcError(INVALID_REQUEST, "A request is one object with jsonrpc, id, method and params")
        self.id: str | float = envelope["id"]
        self.method: str = envelope["method"]
        self.params: Json = envelope["params"]
        self.metadata: Json = required(self.params, "metadata", dict)
        self.payload: Json = required(self.params, "payload", dict)
        self.request_id = uuid(self.params, "request_id")
        self.session_id = uuid(self.metadata, "session_id")
        self.agent = required(self.metadata, "agent_id", str)
        # The server sets those of the key that signed the request.
        self.rights = _UNSIGNED
        # The engine sets this for a gateway's request, whose caller it replaces with the application's.
        self.continues: Continued | None = None

    @property
    def tenant(self) -> str:
        return optional(self.params, "tenant_id", str)

    @property
    def user(self) -> str:
        return optional(optional(self.metadata, "user_context", dict), "user_id", str)

    @property
    def marks(self) -> Json:
        """What acs-harness adds to the metadata."""
        return optional(self.metadata, "x_harness", dict)

    @property
    def extra(self) -> Json:
        """What acs-harness adds to the payload."""
        return optional(self.payload, "x_harness", dict)
