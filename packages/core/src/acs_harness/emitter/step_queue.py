"""A session's steps that need not wait for their verdicts, until something sends them."""

from __future__ import annotations

import atexit
import contextvars
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from acs_harness.emitter.channels import Answer, RemoteChannel, Signed
from acs_harness.protocol import batches, failures
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.runtime.flow import in_thread
from acs_harness.runtime.forks import watch_forks

# How long a step stays queued if nothing comes for it to travel with.
IDLE_SECONDS = 0.5


class Queued(NamedTuple):
    request: Signed
    # Takes the step's answer, in the thread that sent the batch.
    settle: Callable[[Answer], None]


class StepQueue:
    """Only threads hold `_sending`, never coroutines, so that a sync caller can always wait for it."""

    __slots__ = ("_channel", "_sending", "_steps")

    def __init__(self) -> None:
        self._channel: RemoteChannel | None = None
        self._steps: list[Queued] = []
        self._sending = threading.Lock()

    @property
    def is_busy(self) -> bool:
        """Whether a step that is sent now would overtake one that was queued before it."""
        return bool(self._steps) or self._sending.locked()

    def add(self, channel: RemoteChannel, step: Queued) -> bool:
        """False if there is no room."""
        if len(self._steps) >= batches.MAX_STEPS // 2 or not _fit([*self._steps, step]):
            return False
        self._channel = channel
        self._steps.append(step)
        _idle_sender.watch(self)
        return True

    def send(self, last: Signed | None = None) -> Answer | None:
        """Sends and settles what is queued. Returns the answer to `last`, if that could travel with it."""
        with self._sending:
            _idle_sender.forget(self)
            steps = self._steps[: batches.MAX_STEPS - 1]
            if not steps or self._channel is None:
                return None
            del self._steps[: len(steps)]
            requests = [step.request for step in steps]
            if last is not None and _fit(steps, len(last.body)):
                requests.append(last)
            lost = DecisionFailure(failures.OBSERVED_AGENT_ERROR, "The wait for its verdict was interrupted.")
            answers: list[Answer] = [lost] * len(requests)
            try:
                answers = self._channel.exchange_all(requests)
            finally:
                for step, answer in zip(steps, answers, strict=False):
                    step.settle(answer)
            return answers[-1] if len(requests) > len(steps) else None


def _fit(steps: list[Queued], more: int = 0) -> bool:
    return more + sum(len(step.request.body) for step in steps) <= batches.MAX_BYTES


class _IdleSender:
    """One thread for the process, which sends the queues that have waited too long."""

    def __init__(self) -> None:
        self.after_fork()
        watch_forks(self)
        atexit.register(self._send_all)

    def after_fork(self) -> None:
        self._due: dict[StepQueue, float] = {}
        self._running = threading.Lock()

    def watch(self, queue: StepQueue) -> None:
        self._due.setdefault(queue, time.monotonic() + IDLE_SECONDS)
        if self._running.acquire(blocking=False):
            # With an empty context, the thread keeps no run alive and belongs to none.
            contextvars.Context().run(in_thread, self._work)

    def forget(self, queue: StepQueue) -> None:
        self._due.pop(queue, None)

    def _work(self) -> None:
        while True:
            time.sleep(IDLE_SECONDS / 5)
            now = time.monotonic()
            for queue, due in self._due.copy().items():
                if due <= now:
                    self.forget(queue)
                    in_thread(queue.send)
            if not self._due:
                self._running.release()
                # A queue that was added just now found the thread still running.
                if not (self._due and self._running.acquire(blocking=False)):
                    return

    def _send_all(self) -> None:
        for queue in self._due.copy():
            queue.send()


_idle_sender = _IdleSender()
