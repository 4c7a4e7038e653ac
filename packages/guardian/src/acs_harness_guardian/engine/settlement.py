"""Replaces what a call reserved with what it used. A call that may have run, and tells no usage, keeps it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.prices.pricing import USAGE_FIELDS, Bill, PriceList
from acs_harness_guardian.rules.budget import in_nanodollars
from acs_harness_guardian.state.effects import Charge, Effect, Update
from acs_harness_guardian.state.records import (
    LONGEST_WAIT_SECONDS,
    OUTCOME_SECONDS,
    Address,
    CallRecord,
    Kind,
)


class Result(Protocol):
    """A call's result, as it was received or as a replay makes it again."""

    method: str
    payload: rpc.Json
    prices: PriceList

    def member(self, name: str) -> rpc.Json: ...


def never_ran(result: Result) -> bool:
    status = result.payload.get("exit_status")
    if result.method == methods.TOOL_CALL_RESULT:
        return status == "blocked"
    return status != "success" and result.payload.get("error_type") == "not_sent"


def release(call: CallRecord) -> list[Effect]:
    """Gives back what a call took that never ran: its holds, and the yes that released it."""
    undoing: list[Effect] = [Charge(hold, -hold["amount"]) for hold in call.get("holds", ())]
    if key := call.get("approval"):
        life = LONGEST_WAIT_SECONDS + OUTCOME_SECONDS
        undoing.append(Update(Address(Kind.APPROVAL, key), {"state": "approved"}, life))
    return undoing


def settle(result: Result, call: CallRecord) -> list[Effect]:
    if not (holds := call.get("holds")):
        return []
    usage = _usage(result, call)
    if usage is None and never_ran(result):
        return release(call)
    # An attempt counts as a call whatever came of it, so that unit has no amount here.
    used: dict[str, int] = {}
    if usage is None and _was_rejected(result):
        used = {"tokens": 0, "usd": 0}
    else:
        bill = Bill.of_result(result.payload, usage)
        if usage:
            used["tokens"] = bill.tokens
        has_price = usage or bill.cost_usd is not None
        if has_price and any(hold["unit"] == "usd" for hold in holds):
            sent: Mapping[str, Any] = call
            usd = result.prices.charge(
                bill, sent["model.name"], sent["model.provider"], sent.get("server.address", "")
            )
            if usd is not None:
                used["usd"] = in_nanodollars(usd)
    return [Charge(hold, used[hold["unit"]] - hold["amount"]) for hold in holds if hold["unit"] in used]


def _usage(result: Result, call: CallRecord) -> dict[str, int] | None:
    reported = result.member("usage")
    usage = {name: value for name in USAGE_FIELDS if (value := rpc.count(reported, name)) is not None}
    if "input_tokens" not in usage and "output_tokens" not in usage:
        return None
    usage = {"input_tokens": call["estimated_input_tokens"], "output_tokens": call["output_limit"]} | usage
    failed = result.payload.get("exit_status") != "success"
    if failed and set(rpc.strings(result.payload, "finish_reasons")) <= {"error"}:
        # A stream that broke off has counted only its first tokens.
        usage["output_tokens"] = max(usage["output_tokens"], call["output_limit"])
    return usage


def _was_rejected(result: Result) -> bool:
    """An error event in a stream can carry an HTTP status too, but by then the model has run."""
    payload = result.payload
    error_type = rpc.optional(payload, "error_type", str)
    is_status = len(error_type) == 3 and "300" <= error_type <= "599"
    has_begun = payload.get("model") or payload.get("response_id")
    return payload.get("exit_status") != "success" and is_status and not has_begun
