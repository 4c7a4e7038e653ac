"""The operations by their method's name. The server and the commands both run them from here."""

from __future__ import annotations

from collections.abc import Callable

from acs_harness.protocol import questions
from acs_harness_guardian.admin import approvals, budgets
from acs_harness_guardian.admin.request import AdminRequest
from acs_harness_guardian.rpc import Json

# An operation refuses with `RpcError`, whose message the command shows.
OPERATIONS: dict[str, Callable[[AdminRequest], Json]] = {
    questions.LIST: approvals.list_questions,
    questions.ANSWER: approvals.answer_question,
    budgets.LIST: budgets.list_accounts,
    budgets.RESET: budgets.reset_account,
}
