"""Hands spans to OpenTelemetry from a thread of its own, so that no exporter can delay or break a step."""

from __future__ import annotations

import atexit
import logging
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from acs_harness.emitter.spans import StepSpan, span_of
from acs_harness.emitter.verdict import Verdict
from acs_harness.protocol.decisions import Decision
from acs_harness.protocol.envelope import Json
from acs_harness.runtime.forks import watch_forks

logger = logging.getLogger("acs_harness")

_MAX_WAITING_SPANS = 10_000
_FLUSH_SECONDS = 5.0


def is_tracing() -> bool:
    """Whether the application has set a tracer provider. We never import OpenTelemetry for it."""
    trace = sys.modules.get("opentelemetry.trace")
    try:
        return trace is not None and not isinstance(
            trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider
        )
    except Exception:
        return False


def trace_step(verdict: Verdict, payload: Json, decision: Decision | None) -> None:
    try:
        from opentelemetry import context

        ended = time.time_ns()
        started = ended - int((verdict.elapsed_ms or 0) * 1e6)
        _worker.submit(
            partial(_emit, span_of(verdict, payload, decision), context.get_current(), started, ended)
        )
    except Exception as error:
        logger.debug("A span was dropped: %s", type(error).__name__)


def flush_spans() -> None:
    _worker.flush()


def _emit(step: StepSpan, parent: Any, started: int, ended: int) -> None:
    from opentelemetry import trace

    span = trace.get_tracer("acs_harness").start_span(
        step.name, parent, attributes=step.attributes, start_time=started
    )
    span.add_event(step.event, step.event_attributes, ended)
    span.end(ended)


class _Worker:
    def __init__(self) -> None:
        self.after_fork()
        watch_forks(self)

    def after_fork(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._started = threading.Lock()

    def submit(self, job: Callable[[], object]) -> None:
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._work, name="acs-harness-tracing", daemon=True).start()
            atexit.register(self.flush)
        if self._jobs.qsize() < _MAX_WAITING_SPANS:
            self._jobs.put(job)

    def flush(self) -> None:
        if self._started.locked():
            done = threading.Event()
            self._jobs.put(done.set)
            done.wait(_FLUSH_SECONDS)

    def _work(self) -> None:
        while True:
            job = self._jobs.get()
            with suppress(Exception):
                job()


_worker = _Worker()
