"""A step as it came in an envelope. A variable is worked out when a rule first reads it."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.conditions.expressions import ConditionFailed, NotGiven, for_cel
from acs_harness_guardian.engine import addresses
from acs_harness_guardian.engine.family import LABELS, TOOLS, WATCHED_LABELS, Family
from acs_harness_guardian.engine.stored import Stored
from acs_harness_guardian.prices.model_names import same_model
from acs_harness_guardian.prices.pricing import PriceList
from acs_harness_guardian.rpc import Json, Request
from acs_harness_guardian.rules.step import Server, Step
from acs_harness_guardian.state.records import Record, SessionRecord
from acs_harness_guardian.text.passages import Passage, joined, passages, tool_arguments

_REQUIRED_LISTS = {
    methods.USER_MESSAGE: "content",
    methods.AGENT_RESPONSE: "content",
    methods.TOOL_CALL_RESULT: "outputs",
    methods.KNOWLEDGE_RETRIEVAL: "results",
}


def check_payload(request: Request) -> None:
    if request.method in _REQUIRED_LISTS:
        rpc.required(request.payload, _REQUIRED_LISTS[request.method], list)


class ReceivedStep(Step):
    def __init__(self, request: Request, stored: Stored, session: SessionRecord, prices: PriceList) -> None:
        self.request, self.payload = request, request.payload
        self.stored, self.session = stored, session
        self.family = family = Family(request, stored, session.get("conversation"))
        continued, marks = request.continues, request.marks
        super().__init__(
            request.method,
            {"key": continued["key"] if continued else request.rights.key_id},
            prices,
            now=time.time(),
            family_id=family.id,
            # A call outside any turn is a turn of its own.
            turn_id=family.turn_id or request.request_id,
            labels=family.names(LABELS),
            watched_labels=family.names(WATCHED_LABELS),
            detached=bool(marks.get("detached") or request.extra.get("detached")),
            harness_watches=marks.get("mode") == "watch",
            tenant_bound=continued["tenant_bound"] if continued else request.rights.tenants is not None,
            restores=bool(session.get("mask")),
        )
        # The variables of the model or tool call: from this payload, or kept from the call's request.
        self.call: Record | None = None
        if self.method == methods.MODEL_CALL_REQUEST:
            self._read_model_request()
        elif self.method in (methods.MODEL_CALL_RESULT, methods.TOOL_CALL_RESULT):
            call = stored.get(addresses.answered_call(request))
            self.call = None if call is None or call.get("withdrawn") else call
        check_payload(request)

    def member(self, name: str) -> Json:
        return rpc.optional(self.payload, name, dict)

    def tool_name(self) -> str:
        return rpc.required(self.member("tool"), "name", str)

    def _read_model_request(self) -> None:
        payload, extra = self.payload, self.request.extra
        self.max_tokens = rpc.count(payload, "max_tokens")
        self.temperature = rpc.number(payload, "temperature")
        self.tier = extra.get("tier")
        self.gateways = rpc.strings(extra, "gateways")
        self.tools_in_history = rpc.strings(extra, "tools_in_history")
        self.stored_answer = rpc.optional(extra, "stored_answer", bool)
        if (routes := self.session.get("routes")) is not None:
            servers: dict[str, Server] = {
                name: (address, port) for name, address, port in self.session.get("route_servers", ())
            }
            self.routes = {name: servers.get(name) for name in routes}
        model, server = self.member("model"), self.member("server")
        name, provider = rpc.optional(model, "name", str), rpc.optional(model, "provider", str)
        address = rpc.optional(server, "address", str)
        self.call = {
            "operation": rpc.optional(payload, "operation", str),
            "purpose": rpc.optional(extra, "purpose", str),
            "model.name": name,
            "model.provider": provider,
            "server.address": address,
            "server.port": rpc.count(server, "port") or 0,
            "asked.model": name,
            "asked.provider": provider,
            "asked.address": address,
            "estimated_input_tokens": rpc.count(payload, "estimated_input_tokens") or 0,
            "tool_text_in_instructions": rpc.strings(extra, "tool_text_in_instructions"),
            "tools_in_history": self.tools_in_history,
            "stored_answer": self.stored_answer,
        }

    def _work_out(self, variable: str) -> Any:
        source = _SOURCES.get(variable)
        return for_cel(source(self) if source else self._of_call(variable))

    def _find_passages(self) -> list[Passage]:
        if not self._lacks_content():
            return passages(self.method, self.payload)
        if self.session.get("content"):
            raise NotGiven("the call's text was not sent, because its format is unknown")
        raise NotGiven("the call's text was not sent; set send_content=True (ACS_HARNESS_SEND_CONTENT=1)")

    def _lacks_content(self) -> bool:
        if self.method not in methods.MODEL_HOOKS or self.payload.get("content") is not None:
            return False
        if self.method == methods.MODEL_CALL_REQUEST:
            return True
        # A failed call or a vector has no text, and a superseded call's was judged under its successor.
        call = self.call or {}
        has_text = call.get("operation") != "embeddings" and not call.get("superseded")
        return has_text and self.payload.get("exit_status") == "success"

    def _of_call(self, variable: str) -> Any:
        if self.call is None:
            raise ConditionFailed("the request that this result answers is not known")
        if variable not in self.call:
            raise NotGiven(f"`{variable}` of the request that this result answers is not known")
        return self.call[variable]

    def _other_model(self) -> bool:
        resolve = self.prices.resolve
        answered = self.value_of("answer.model")
        return bool(answered) and not same_model(resolve(self.value_of("model.name")), resolve(answered))

    def _session_tools(self) -> list[str]:
        in_history = (self.call or {}).get("tools_in_history", [])
        return list(dict.fromkeys(self.family.names(TOOLS) + in_history))

    def _tool_arguments(self) -> Any:
        is_request = self.method == methods.TOOL_CALL_REQUEST
        return tool_arguments(self.payload) if is_request else self._of_call("tool.args")


_SOURCES: dict[str, Callable[[ReceivedStep], Any]] = {
    "agent": lambda step: step.request.agent,
    "tenant": lambda step: step.request.tenant,
    "user.id": lambda step: step.request.user,
    "user.roles": lambda step: rpc.strings(
        rpc.optional(step.request.metadata, "user_context", dict), "roles"
    ),
    "context": lambda step: rpc.optional(step.request.marks, "context", dict),
    "session.tools": ReceivedStep._session_tools,
    "usage.input_tokens": lambda step: rpc.count(step.member("usage"), "input_tokens") or 0,
    "usage.output_tokens": lambda step: rpc.count(step.member("usage"), "output_tokens") or 0,
    "answer.model": lambda step: rpc.optional(step.member("model"), "name", str),
    "answer.other_model": ReceivedStep._other_model,
    "tool.name": ReceivedStep.tool_name,
    "tool.args": ReceivedStep._tool_arguments,
    "source.name": lambda step: rpc.optional(step.member("source"), "name", str),
    "text": lambda step: joined(step.passages()),
}
