"""Keeps a retry or a fallback from undoing the refusal of a model call."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from functools import cached_property

from acs_harness.errors import Denied
from acs_harness.runs.refusals import Refusals, SeamMark
from acs_harness.runs.run import Run


class RetryCheck:
    """One model call's view of the refusals at the model seams above it, and in its Run if it is a main call.

    `identify` gives bytes that are equal for equal requests.
    """

    def __init__(
        self, run: Run, marks: Sequence[SeamMark], identify: Callable[[], bytes], *, main: bool
    ) -> None:
        self._run = run
        self._identify = identify
        self._main = main
        self._memories = [mark.refusals for mark in marks]
        if main:
            self._memories.append(run.refusals)
        # Earlier refusals for which this call is the fallback. They stand again if it gets no answer.
        self._set_aside: list[tuple[Refusals, Denied]] = []

    def raise_if_refused_before(self) -> None:
        refusal = self._run.refusals.final
        for memory in self._memories:
            if refusal is None and memory.by_request:
                refusal = memory.by_request.get(self._fingerprint)
        if refusal is not None:
            raise refusal.as_type(Denied)

    def allowed(self) -> None:
        for memory in self._memories:
            if memory.unanswered is not None:
                self._set_aside.append((memory, memory.unanswered))
                memory.unanswered = None

    def answered(self) -> None:
        for memory in self._memories:
            memory.answered()

    def failed(self) -> None:
        for memory, refusal in self._set_aside:
            memory.unanswered = memory.unanswered or refusal

    def refused(self, refusal: Denied, *, final: bool) -> None:
        """`final` is for a refused answer, after which no fallback may answer a main call."""
        refusal = refusal.as_type(Denied)
        self._run.note_refusal(refusal)
        for memory in self._memories:
            memory.unanswered = memory.by_request[self._fingerprint] = refusal
        if final and self._main:
            self._run.refusals.final = refusal

    @cached_property
    def _fingerprint(self) -> bytes:
        return hashlib.sha256(self._identify()).digest()
