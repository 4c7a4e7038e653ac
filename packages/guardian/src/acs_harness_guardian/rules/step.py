"""One step, as rules see it. A variable is worked out when a rule first reads it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.conditions.expressions import ConditionFailed, for_cel
from acs_harness_guardian.engine.sessions import Family
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.prices.model_names import same_model
from acs_harness_guardian.rpc import Json, Request
from acs_harness_guardian.state.records import Record, Records
from acs_harness_guardian.text.passages import Passage, joined, passages, tool_arguments

_REQUIRED_LISTS = {
    methods.USER_MESSAGE: "content",
    methods.AGENT_RESPONSE: "content",
    methods.TOOL_CALL_RESULT: "outputs",
}


class Step:
    def __init__(self, request: Request, policy: Policy, records: Records, session: Record) -> None:
        self.request = request
        self.method = request.method
        self.payload = request.payload
        self.policy = policy
        self.records = records
        self.session = session
        self._marks: Json = rpc.optional(request.metadata, "x_harness", dict)
        self.extra: Json = rpc.optional(self.payload, "x_harness", dict)
        self.detached = bool(self._marks.get("detached") or self.extra.get("detached"))
        # The harness will go ahead with the step as it is, whatever the verdict.
        self.harness_watches = self._marks.get("mode") == "watch"
        # The facts of the model or tool call: from this payload, or kept from the request that it answers.
        self.call: Record | None = None
        self._values: dict[str, Any] = {}
        self._passages: list[Passage] | None = None
        self._family: Family | None = None
        if self.method in _REQUIRED_LISTS:
            rpc.required(self.payload, _REQUIRED_LISTS[self.method], list)

    @property
    def family(self) -> Family:
        self._family = self._family or Family(self.records, self.request.session_id)
        return self._family

    def passages(self) -> list[Passage]:
        if self._passages is None:
            if self._lacks_content():
                raise ConditionFailed(
                    "the call's text was not sent, because send_content is off or its format is unknown"
                )
            self._passages = passages(self.method, self.payload)
        return self._passages

    def value_of(self, variable: str) -> Any:
        if variable not in self._values:
            source = _SOURCES.get(variable)
            self._values[variable] = for_cel(source(self) if source else self._of_call(variable))
        return self._values[variable]

    def member(self, name: str) -> Json:
        return rpc.optional(self.payload, name, dict)

    def tool_name(self) -> str:
        return rpc.required(self.member("tool"), "name", str)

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
        if self.call is None or variable not in self.call:
            raise ConditionFailed("the request that this result answers is not known")
        return self.call[variable]

    def _user(self) -> Json:
        return rpc.optional(self.request.metadata, "user_context", dict)

    def _other_model(self) -> bool:
        resolve = self.policy.prices.resolve
        answered = self.value_of("answer.model")
        return bool(answered) and not same_model(resolve(self.value_of("model.name")), resolve(answered))

    def _session_tools(self) -> list[str]:
        in_history = (self.call or {}).get("tools_in_history", [])
        return list(dict.fromkeys(self.family.tools() + in_history))

    def _tool_arguments(self) -> Any:
        is_request = self.method == methods.TOOL_CALL_REQUEST
        return tool_arguments(self.payload) if is_request else self._of_call("tool.args")


def describe_model_call(step: Step) -> Record:
    """A modelCallRequest's facts, under the names of the variables."""
    model, server = step.member("model"), step.member("server")
    return {
        "operation": rpc.optional(step.payload, "operation", str),
        "purpose": rpc.optional(step.extra, "purpose", str),
        "model.name": rpc.optional(model, "name", str),
        "model.provider": rpc.optional(model, "provider", str),
        "server.address": rpc.optional(server, "address", str),
        "server.port": rpc.count(server, "port") or 0,
        "estimated_input_tokens": rpc.count(step.payload, "estimated_input_tokens") or 0,
        "tool_text_in_instructions": rpc.strings(step.extra, "tool_text_in_instructions"),
        "tools_in_history": rpc.strings(step.extra, "tools_in_history"),
        "stored_answer": rpc.optional(step.extra, "stored_answer", bool),
    }


_SOURCES: dict[str, Callable[[Step], Any]] = {
    "agent": lambda step: step.request.agent,
    "tenant": lambda step: rpc.optional(step.request.params, "tenant_id", str),
    "user.id": lambda step: rpc.optional(step._user(), "user_id", str),
    "user.roles": lambda step: rpc.strings(step._user(), "roles"),
    "context": lambda step: rpc.optional(step._marks, "context", dict),
    "session.tools": Step._session_tools,
    "usage.input_tokens": lambda step: rpc.count(step.member("usage"), "input_tokens") or 0,
    "usage.output_tokens": lambda step: rpc.count(step.member("usage"), "output_tokens") or 0,
    "answer.model": lambda step: rpc.optional(step.member("model"), "name", str),
    "answer.other_model": Step._other_model,
    "tool.name": Step.tool_name,
    "tool.args": Step._tool_arguments,
    "text": lambda step: joined(step.passages()),
}
