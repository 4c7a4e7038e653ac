"""The record of one request to the scripted Guardian."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from acs_harness.protocol.methods import HELLO, HOOK_SETS

_METHODS = {name: method for method in (HELLO, *HOOK_SETS["all"]) for name in (method, method.split("/")[1])}


def method_of(hook: str) -> str:
    """`steps/turnStart` for `turnStart`. A misspelt hook would match nothing and pass a test unnoticed."""
    if hook not in _METHODS:
        known = ", ".join(name for name in _METHODS if "/" not in name)
        raise ValueError(f"{hook!r} is not a hook. Use one of: {known}")
    return _METHODS[hook]


@dataclass(eq=False, repr=False)
class Step:
    """A request as it arrived, and its JSON-RPC reply (None while there is none)."""

    envelope: dict[str, Any]
    reply: dict[str, Any] | None = None

    @property
    def method(self) -> str:
        return str(self.envelope["method"])

    @property
    def hook(self) -> str:
        """The method without its prefix, such as `modelCallRequest` or `hello`."""
        return self.method.rpartition("/")[2]

    @property
    def payload(self) -> dict[str, Any]:
        return dict(self.envelope["params"]["payload"])

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(self.envelope["params"]["metadata"])

    @property
    def request_id(self) -> str:
        return str(self.envelope["params"]["request_id"])

    @property
    def session_id(self) -> str:
        return str(self.metadata["session_id"])

    @property
    def decision(self) -> str | None:
        """None for a handshake, an error and a scripted fault."""
        decision: str | None = (self.reply or {}).get("result", {}).get("decision")
        return decision

    def __repr__(self) -> str:
        return f"<Step {self.hook} {self.decision or '-'}>"
