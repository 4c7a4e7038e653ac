"""The operations by their method's name. The server and the commands both run them from here."""

from __future__ import annotations

from collections.abc import Callable

from acs_harness_guardian.admin import budgets
from acs_harness_guardian.admin.request import AdminRequest
from acs_harness_guardian.rpc import Json

# An operation refuses with `RpcError`, whose message the command shows.
OPERATIONS: dict[str, Callable[[AdminRequest], Json]] = {
    budgets.LIST: budgets.list_accounts,
    budgets.RESET: budgets.reset_account,
}
