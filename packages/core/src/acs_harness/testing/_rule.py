"""What the scripted Guardian answers to the steps that a rule matches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, Self, get_args

from acs_harness.protocol.pointer import format_pointer
from acs_harness.testing._step import Step

Fault = Literal["down", "silent", "garbled", "unsigned", "bad_signature", "wrong_id"]

_TEXT_MEMBERS = ("content", "arguments", "outputs", "results")


class Rule:
    """Made by `ScriptedGuardian.on`. Its methods combine: `.reroute("inhouse").cap(100).notice("Moved")`."""

    def __init__(self, method: str | None, when: Callable[[Step], object] | None, times: int | None) -> None:
        self._method = method
        self._when = when
        self._times = times
        self._members: dict[str, Any] = {}
        self._policy_data: dict[str, Any] = {}
        self._overrides: dict[str, Any] = {}
        self._redactions: dict[str, str] = {}
        self._decide: Callable[[Step], Mapping[str, Any] | None] | None = None
        self._delay = 0.0
        self._fault: Fault | None = None
        self._status: int | None = None
        self._error: dict[str, Any] | None = None

    def allow(self) -> Self:
        """Allow, which keeps later rules from matching."""
        self._members = {}
        return self

    def deny(self, reasoning: str = "Denied by the test.", *reason_codes: str) -> Self:
        """Deny. On `hello` this refuses the session."""
        self._members = {"decision": "deny", "reasoning": reasoning, "reason_codes": list(reason_codes)}
        return self

    def override(self, **parameters: Any) -> Self:
        """Replace a tool's arguments, or a model call's `model`, `server`, `max_tokens` or `temperature`."""
        self._overrides.update(parameters)
        return self

    def cap(self, max_tokens: int) -> Self:
        return self.override(max_tokens=max_tokens)

    def reroute(self, route: str, model: str | None = None) -> Self:
        """Move a model call to one of the Guard's `routes`."""
        return self.override(model={"provider": route} | ({"name": model} if model else {}))

    def redact(self, text: str, replacement: str = "[REDACTED]") -> Self:
        """Replace `text` wherever the step holds it. Model calls hold text only with `send_content=True`."""
        if not text:
            raise ValueError("redact() needs the text to replace")
        self._redactions[text] = replacement
        return self

    def ask(self, question: str = "May this go ahead?", *, timeout_seconds: int = 30) -> Self:
        """Ask for approval. The approved step goes on to the next rule."""
        details = {
            "approver": {"type": "human", "id": "tester"},
            "question": question,
            "timeout_seconds": timeout_seconds,
        }
        self._members = {"decision": "ask", "reasoning": question, "ask_details": details}
        return self

    def defer(self, timeout_ms: int = 10, *, timeout_decision: Literal["deny", "ask"] = "deny") -> Self:
        details = {
            "reason": "pending_dependency",
            "resolution_method": "additional_context",
            "resolution_timeout_ms": timeout_ms,
            "timeout_decision": timeout_decision,
        }
        self._members = {"decision": "defer", "reasoning": "Deferred by the test.", "defer_details": details}
        return self

    def notice(self, text: str) -> Self:
        self._policy_data["notice"] = text
        return self

    def live(self) -> Self:
        """On `modelCallRequest`: the answer may be streamed before its verdict."""
        self._policy_data["stream"] = "live"
        return self

    def reply(self, members: Mapping[str, Any] | Callable[[Step], Mapping[str, Any] | None]) -> Self:
        """Put any members, valid or not, in the JSON-RPC `result`. A callable runs in the server's thread."""
        self._decide = members if callable(members) else lambda _: members
        return self

    def delay(self, seconds: float) -> Self:
        self._delay = seconds
        return self

    def fail(self, fault: Fault | int) -> Self:
        """Misbehave. `down` hangs up, `silent` never answers, and a number is an HTTP status with no body."""
        if isinstance(fault, int):
            self._status = fault
        elif fault in get_args(Fault):
            self._fault = fault
        else:
            raise ValueError(f"{fault!r} is not a fault. Use an HTTP status or: {', '.join(get_args(Fault))}")
        return self

    def error(self, code: int = -32603, **data: Any) -> Self:
        """Answer with a signed JSON-RPC error."""
        self._error = {"code": code, "message": "Error scripted by the test."} | (
            {"data": data} if data else {}
        )
        return self

    def _matches(self, step: Step) -> bool:
        if self._times == 0 or self._method not in (None, step.method):
            return False
        if self._members.get("decision") == "ask" and "x_acs_lab_ask_answer" in step.payload:
            return False
        return self._when is None or bool(self._when(step))

    def _take_turn(self) -> bool:
        if self._times == 0:
            return False
        if self._times is not None:
            self._times -= 1
        return True

    def _result(self, step: Step) -> dict[str, Any]:
        result: dict[str, Any] = {}
        edits = {"parameter_overrides": self._overrides, "redactions": list(self._redactions_for(step))}
        if modifications := {kind: edit for kind, edit in edits.items() if edit}:
            result = {
                "decision": "modify",
                "reasoning": "Modified by the test.",
                "modifications": modifications,
            }
        if self._policy_data:
            result["policy_data"] = self._policy_data
        return {**result, **self._members, **((self._decide and self._decide(step)) or {})}

    def _redactions_for(self, step: Step) -> Iterator[dict[str, str]]:
        for member in _TEXT_MEMBERS if self._redactions else ():
            for path, original in _strings(step.payload.get(member), (member,)):
                redacted = original
                for text, replacement in self._redactions.items():
                    redacted = redacted.replace(text, replacement)
                if redacted != original:
                    yield {"path": format_pointer(path), "replacement": redacted}


def _strings(value: Any, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], str]]:
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _strings(child, (*path, key))
