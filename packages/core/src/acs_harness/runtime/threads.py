"""Carries the Run into greenlets and into thread pools, item by item, and its Guards into new threads."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context
from importlib import import_module
from types import MethodType
from typing import Any

from acs_harness.runtime.context import FRAME, Place, entered
from acs_harness.runtime.patching import when_imported, wrap_attribute

_THREAD_POOL_METHODS = (
    "apply_async",
    "map",
    "map_async",
    "starmap",
    "starmap_async",
    "imap",
    "imap_unordered",
)


def follow_threads() -> None:
    wrap_attribute(threading.Thread, "start", _starting_detached)
    wrap_attribute(ThreadPoolExecutor, "submit", _submitting_with_frame)
    wrap_attribute(Future, "add_done_callback", _calling_back_with_frame)
    when_imported("multiprocessing.pool", _follow_multiprocessing_threads)
    when_imported("gevent", _follow_greenlets)
    when_imported("gevent.threadpool", _follow_gevent_threads)


def _follow_multiprocessing_threads() -> None:
    from multiprocessing.pool import ThreadPool

    for name in _THREAD_POOL_METHODS:
        wrap_attribute(ThreadPool, name, _mapping_with_frame)


def _follow_greenlets() -> None:
    gevent = import_module("gevent")
    gevent.Greenlet.add_spawn_callback(_give_frame)
    for module in (gevent, gevent.hub):
        wrap_attribute(module, "spawn_raw", _spawning_with_frame)


def _follow_gevent_threads() -> None:
    wrap_attribute(import_module("gevent.threadpool").ThreadPool, "spawn", _spawning_in_thread_with_frame)


def _give_frame(greenlet: Any) -> None:
    """A greenlet starts with no context variables. It is given ours, and none of the application's."""
    if (frame := FRAME.get()) is not None:
        if greenlet.gr_context is None:
            greenlet.gr_context = Context()
        if FRAME not in greenlet.gr_context:
            greenlet.gr_context.run(FRAME.set, frame)


def _spawning_with_frame(spawn_raw: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        greenlet = spawn_raw(*args, **kwargs)
        _give_frame(greenlet)
        return greenlet

    return wrapper


def _spawning_in_thread_with_frame(spawn: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(pool: Any, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        frame = FRAME.get()
        return spawn(pool, func if frame is None else _InFrame(frame, func), *args, **kwargs)

    return wrapper


class _InFrame:
    def __init__(self, frame: Place | None, function: Callable[..., Any]) -> None:
        self._frame = frame
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with entered(self._frame):
            return self._function(*args, **kwargs)


def _starting_detached(start: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(thread: threading.Thread, /, *args: Any, **kwargs: Any) -> Any:
        frame = FRAME.get()
        if frame is not None and thread.ident is None:
            # A worker outlives the Run that started it, and must not file later work under that caller.
            detached = frame.for_new_thread()
            run = thread.run

            def run_detached(thread: threading.Thread) -> None:
                # The thread must not keep itself alive through this method.
                vars(thread).pop("run", None)
                with entered(detached):
                    run()

            # Sentry takes the function out of `run`, and calls it with the thread.
            vars(thread)["run"] = MethodType(run_detached, thread)
        return start(thread, *args, **kwargs)

    return wrapper


def _submitting_with_frame(submit: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(pool: ThreadPoolExecutor, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        # A pool of interpreters pickles its work, which a Run cannot follow.
        if type(pool).__name__ == "InterpreterPoolExecutor":
            return submit(pool, function, *args, **kwargs)
        # An item from outside any Run is wrapped too, since its worker may have been started in one.
        return submit(pool, _InFrame(FRAME.get(), function), *args, **kwargs)

    return wrapper


def _calling_back_with_frame(add_done_callback: Callable[..., None]) -> Callable[..., None]:
    def wrapper(future: Future[Any], fn: Callable[..., Any]) -> None:
        frame = FRAME.get()
        add_done_callback(future, fn if frame is None else _InFrame(frame, fn))

    return wrapper


def _mapping_with_frame(method: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(pool: Any, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        frame = FRAME.get()
        for name in ("callback", "error_callback"):
            if kwargs.get(name) is not None:
                kwargs[name] = _InFrame(frame, kwargs[name])
        return method(pool, _InFrame(frame, func), *args, **kwargs)

    return wrapper
