"""knowledgeRetrieval: text that a retriever found, on its way to the code that asked for it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from acs_harness.errors import CannotApply, Denied
from acs_harness.formats.content import Editable, plain, redact_all
from acs_harness.judging.step import Step
from acs_harness.protocol import methods
from acs_harness.protocol.modifications import Modifications
from acs_harness.protocol.projection import to_json
from acs_harness.runs.run import Run
from acs_harness.runs.turn import Turn
from acs_harness.runtime.flow import Flow


def judge_retrieval(run: Run, source: str, results: Sequence[Any], query: str | None) -> Flow[list[Any]]:
    """The results as the verdicts leave them. One that was not changed is the caller's own object.

    A refusal is raised as the Run's type. The caller never gets the text, so the Run may go on without it.
    """
    run.raise_if_ended()
    current = list(results)
    try:
        for turn in run.turns:
            yield from _ask(turn, source, current, query or "")
    except Denied as refusal:
        run.note_refusal(refusal)
        raise refusal.as_type(run.denied) from None
    return current


def _ask(turn: Turn, source: str, results: list[Any], query: str) -> Flow[None]:
    step = Step(methods.KNOWLEDGE_RETRIEVAL, {})
    try:
        shown = to_json(results)
    except Exception as error:
        shown = []
        yield from turn.open()
        yield from turn.cannot_ask(step, error)
    tree = [{"value": Editable(value, partial(results.__setitem__, at))} for at, value in enumerate(shown)]

    def apply(change: Modifications) -> None:
        if change.overrides:
            raise CannotApply("a retrieval has no parameters to override")
        redact_all({"results": tree}, change.redactions)
        if change.content is not None:
            if len(results) != 1:
                raise CannotApply("modified_content can replace only a retrieval of one result")
            results[0] = change.content

    step.payload = {"query": {"value": query}, "source": {"name": source}, "results": plain(tree)}
    step.apply = apply
    yield from turn.ask(step)
