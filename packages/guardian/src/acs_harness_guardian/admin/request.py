"""What an operation is given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from acs_harness_guardian.keys.rights import Rights
from acs_harness_guardian.policy import Policy
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.state import Store


@dataclass(frozen=True)
class AdminRequest:
    payload: Json
    # An operation shows and changes only what these cover.
    rights: Rights
    policy: Policy
    store: Store
    # Writes a line with these fields, such as `event` and `user`, and the key's id. Call it before a change:
    # it raises `RpcError` if the line cannot be written.
    record: Callable[[Json], None]
