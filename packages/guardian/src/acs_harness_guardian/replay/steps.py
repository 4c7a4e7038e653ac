"""Makes a step again from its line. What the line does not hold stays unknown."""

from __future__ import annotations

from typing import Any

from acs_harness.formats.json_body import as_count, as_number, as_object, as_text
from acs_harness.protocol import methods
from acs_harness.protocol.envelope import known
from acs_harness_guardian.conditions.expressions import for_cel
from acs_harness_guardian.logs.lines import Line
from acs_harness_guardian.prices.model_names import same_model
from acs_harness_guardian.prices.pricing import PriceList
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.rules.step import Destination


def strings(variables: Json, name: str) -> list[str]:
    value = variables.get(name)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def variables_of(line: Line) -> Json:
    return as_object(line.record.get("variables"))


def values_of(line: Line) -> Json:
    """The variables of conditions, but for `session.labels` and those of a model's answer."""
    record, kept = line.record, variables_of(line)
    # The record has a long name whole.
    values: Json = {"agent": record.get("agent") or "", "tenant": record.get("tenant") or ""}
    values["user.id"] = record.get("user") or ""
    if line.tool:
        values["tool.name"] = record["tool"]
    if asked := line.asked if line.method in methods.MODEL_HOOKS else None:
        values |= {"operation": line.operation, "purpose": line.purpose}
        values |= {
            "asked.model": asked.model,
            "asked.provider": asked.provider,
            "asked.address": asked.address,
        }
        if line.method == methods.MODEL_CALL_REQUEST:
            values |= Destination(asked.model, asked.provider, (asked.address, asked.port or 0)).variables()
    # A line of release 0.1.0 has no `variables`. In a later one, what is left out was empty.
    if record.get("variables") is not None:
        values["user.roles"] = strings(kept, "user.roles")
        if line.method == methods.MODEL_CALL_REQUEST:
            values["estimated_input_tokens"] = as_count(kept.get("estimated_input_tokens")) or 0
            values["tool_text_in_instructions"] = strings(kept, "tool_text_in_instructions")
    # Only our own Guardian tells these.
    if "key" in kept:
        values |= {name: as_text(kept.get(name)) or "" for name in ("key", "source.name")}
        tools = [*strings(kept, "session.tools"), *strings(kept, "tools_in_history")]
        if line.method == methods.TOOL_CALL_RESULT and record.get("exit_status") != "blocked":
            tools.append(line.tool)
        values["session.tools"] = list(dict.fromkeys(tools))
    # Few names hold a NUL, and the copy is slow.
    return for_cel(values) if b"\\u0000" in line.text else values


def settings_of(line: Line) -> Json:
    """The members of a `Step` that describe a model request."""
    if line.method != methods.MODEL_CALL_REQUEST:
        return {}
    kept = variables_of(line)
    return {
        "max_tokens": as_count(kept.get("max_tokens")),
        "temperature": as_number(kept.get("temperature")),
        "tier": as_object(line.billing).get("asked_tier"),
        "tools_in_history": strings(kept, "tools_in_history"),
        "gateways": strings(kept, "gateways"),
        "stored_answer": kept.get("stored_answer") is True,
    }


def answer_values(line: Line, model: str, prices: PriceList) -> Json:
    usage, answered = line.usage or {}, line.answering_model
    values: Json = {f"usage.{name}": usage.get(name, 0) for name in ("input_tokens", "output_tokens")}
    is_other = bool(answered) and not same_model(prices.resolve(model), prices.resolve(answered))
    return values | {"answer.model": answered, "answer.other_model": is_other}


class RecordedResult:
    """A result's line, in the form that the engine settles a call from."""

    def __init__(self, line: Line, prices: PriceList, *, same_model: bool) -> None:
        """Without `same_model`, the new policy sends the call elsewhere, so only its tokens carry over."""
        kept = variables_of(line)
        self.method, self.prices = line.method, prices
        self.payload: Json = known(
            exit_status=line.record.get("exit_status"),
            error_type=line.error_type,
            usage=line.usage,
            finish_reasons=strings(kept, "finish_reasons"),
            response_id=kept.get("response_id"),
        )
        if same_model:
            self.payload["x_harness"] = {"billing": line.billing}
            if line.answering_model:
                self.payload["model"] = {"name": line.answering_model}

    def member(self, name: str) -> dict[str, Any]:
        return as_object(self.payload.get(name))
