"""A model's answer: described for modelCallResult, and changed as a modify says."""

from __future__ import annotations

from functools import cached_property

from acs_harness.calls.outgoing import redact_content
from acs_harness.calls.permits import Permit
from acs_harness.errors import CannotApply, Denied, Unreadable
from acs_harness.formats.content import Content, redact_tree
from acs_harness.formats.model import ModelAnswer
from acs_harness.judging.refusing import own_failure
from acs_harness.judging.step import Facts, Step
from acs_harness.masking.answers import Restorer
from acs_harness.protocol import methods
from acs_harness.protocol.decisions import Decision
from acs_harness.protocol.envelope import Json, known
from acs_harness.protocol.modifications import Modifications
from acs_harness.runs.turn import Turn
from acs_harness.runtime.flow import Flow


class UnreadableAnswer(ModelAnswer):
    """Stands in for an answer that could not be read. `ModelCall.finish` refuses it wherever it is judged."""

    error_type = "unreadable"

    def __init__(self, error: Exception) -> None:
        self.error = error

    def content(self) -> Content | None:
        raise self.error


class Incoming:
    """A model's answer before the Guards.

    `counts` is false where another result has already reported this call's usage.
    """

    def __init__(
        self, answer: ModelAnswer, error_type: str | None, frozen: str | None, *, counts: bool
    ) -> None:
        self.error_type = error_type or answer.error_type
        self.frozen = frozen
        self.edited = False
        # The verdicts on results that were only reported.
        self.reported: list[Decision] = []
        self._answer = answer
        self._usage: Json | None = dict(answer.usage) if answer.usage and counts else None
        self._counts = counts

    @cached_property
    def _content(self) -> Content | Exception | None:
        try:
            return self._answer.content()
        except Exception as error:
            return error

    def readable_content(self) -> Content | None:
        return self._content if isinstance(self._content, Content) else None

    def restore(self, restorer: Restorer, output_tools: frozenset[str]) -> Denied | None:
        """Puts masked values back. Returns the refusal that must follow the verdicts, if there is one."""
        content = self.readable_content()
        if content is None:
            return None
        try:
            made_up = restorer.has_made_up_argument(content, output_tools)
            self.edited |= restorer.restore_answer(content, output_tools)
        except Exception as error:
            problem = f"{error}." if isinstance(error, CannotApply) else own_failure(error).detail
            reasoning, code = f"Masked values cannot be put back: {problem}", "modify_unsupported"
        else:
            if not made_up:
                return None
            reasoning = "The model called a tool with a placeholder that stands for no value of this session."
            code = "placeholder_unknown"
        return Denied(method=methods.MODEL_CALL_RESULT, reasoning=reasoning, reason_codes=[code])

    def judge(self, permit: Permit) -> Flow[None]:
        turn = permit.turn
        problem = self._problem(turn)
        if problem is not None:
            self.error_type = self.error_type or "unreadable"
            step = yield from self.report(permit)
            # The result's own record has the usage, which `acs-harness report` must not count twice.
            step.can_block, step.facts = True, {**step.facts, "usage": None}
            yield from turn.cannot_ask(step, problem)
            return
        step = self._step(permit)
        content = self.readable_content() if turn.harness.emitter.sends_content else None
        if content is not None:
            step.payload["content"] = content.to_json()

        def apply(change: Modifications) -> None:
            self._apply(change, content)
            step.facts["changes"] = ["content"]

        step.apply = apply
        yield from turn.ask(step)

    def report(self, permit: Permit) -> Flow[Step]:
        """The result of a call whose answer will not be used."""
        step = self._step(permit)
        step.can_block = False
        if decision := (yield from permit.turn.ask(step)):
            self.reported.append(decision)
        return step

    def _problem(self, turn: Turn) -> Exception | None:
        if not (turn.evaluates(methods.MODEL_CALL_RESULT) or turn.evaluates(methods.AGENT_RESPONSE)):
            return None
        if isinstance(self._content, Exception):
            return self._content
        if self._content is None and turn.harness.emitter.sends_content:
            return Unreadable("the Guardian is to see the content, and this answer's format is unknown")
        return None

    def _step(self, permit: Permit) -> Step:
        answer, error_type = self._answer, self.error_type
        if self._counts:
            permit.turn.count_answer(answer.model, self._usage)
        status = "success" if error_type is None else "timeout" if error_type == "timeout" else "failure"
        billing = self._billing(permit.facts) if self._counts else None
        payload = known(
            request_id_ref=permit.request_id,
            exit_status=status,
            error_type=error_type,
            usage=self._usage,
            model={"name": answer.model} if answer.model else None,
            response_id=answer.response_id or None,
            finish_reasons=list(answer.finish_reasons) or None,
            x_harness={"billing": billing} if billing else None,
        )
        facts: Facts = {
            **permit.facts,
            "request_id_ref": permit.request_id,
            "exit_status": status,
            "error_type": error_type,
            "usage": self._usage,
            "billing": billing,
            "changes": (),
            "answering_model": answer.model or None,
        }
        return Step(methods.MODEL_CALL_RESULT, payload, facts)

    def _billing(self, request: Facts) -> Json | None:
        billing = {**(request.get("billing") or {}), **(self._answer.billing or {})}
        if "server" in request.get("changes", ()):
            # The Guardian knows a route only by its name, and each host has its own prices.
            billing["address"] = (request["sent"] or {}).get("address")
        return billing or None

    def _apply(self, change: Modifications, content: Content | None) -> None:
        if self.frozen:
            raise CannotApply(self.frozen)
        if change.overrides:
            raise CannotApply("an answer has no parameters to override")
        if change.content is None:
            redact_content(content, change.redactions)
        else:
            whole = self.readable_content()
            messages = whole.tree.get("output_messages", []) if whole else []
            parts = [part for message in messages for part in message["parts"]]
            if len(parts) != 1 or not isinstance(parts[0], dict) or parts[0]["type"] != "text":
                raise CannotApply("modified_content can replace only an answer that is one text")
            redact_tree(parts[0], ["content"], change.content)
        self.edited = True
