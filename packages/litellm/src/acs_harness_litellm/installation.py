"""Wraps LiteLLM once, and holds the Guard that the wraps use."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from contextlib import nullcontext
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

from acs_harness import Guard
from acs_harness.adapter import (
    Flow,
    Hook,
    Invoke,
    current_run,
    guard_or_default,
    run_async,
    run_sync,
    setting,
)
from acs_harness_litellm import hooks
from acs_harness_litellm.brackets import within
from acs_harness_litellm.diverting import Arguments, Handler, Original, divert
from acs_harness_litellm.model_calls import Gate, ModelAttempt, off_the_loop, wire_is_on
from acs_harness_litellm.runs import Entry, Installation, identify_from_arguments, same_call

NO_BATCHES = "A batch job cannot be judged call by call. Send its requests one by one."
NO_REALTIME = "A realtime session cannot be judged call by call. Use a request-and-answer API."
NEEDS_WIRE = "Only the wire gate can read this kind of call. Leave wire (ACS_HARNESS_WIRE) on."

# The argument with which an async entry point has the sync function return a coroutine.
_ASYNC_FLAGS = {
    "chat": "acompletion",
    "embeddings": "aembedding",
    "responses": "aresponses",
    "messages": "is_async",
}

_installed: Installation | None = None
_wrapped: set[str] = set()
_lock = threading.RLock()
# The shape and id of the call that an async function has judged, and may yet pass to its sync twin.
_judged_by_twin: ContextVar[tuple[str, object] | None] = ContextVar("acs_harness_litellm_twin", default=None)


def install(guard: Guard | None = None) -> None:
    """Judge every model call that this process makes through LiteLLM. Replaces any Guard installed before."""
    activate(Installation(guard_or_default(guard), identify_from_arguments))


def activate(installation: Installation) -> None:
    global _installed
    with _lock:
        hooks.check_hooks()
        _wrap_litellm()
        _installed = installation


def deactivate() -> None:
    """For tests. The wraps stay, and do nothing."""
    global _installed
    _installed = None


def guard_function(hook: Hook, attempt: Handler | None = None) -> None:
    """A Run around the function, and `attempt` around the part of it that is inside LiteLLM's decorator."""
    with _lock:
        if hook.target in _wrapped:
            return
        function = inner = hook.check()
        if function.__code__ in hooks.CLIENT_DECORATOR.check().__code__.co_consts:
            inner = function.__wrapped__
        if attempt is not None:
            divert(inner, _if_installed(attempt))
        divert(function, _if_installed(_enter))
        _wrapped.add(hook.target)


def refuse(why: str, original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    """Sends the call only in watch mode."""
    run = current_run()
    assert run is not None, "guard_function opens a Run around each attempt"

    def flow() -> Flow[Any]:
        # The audit line needs a session.
        yield from run.start()
        run.refuse_unjudgeable(why)
        return (yield Invoke(partial(original.call, *args, **kwargs)))

    return _drive(flow(), original.is_async)


def leave_to_wire(original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    return original.call(*args, **kwargs) if wire_is_on() else refuse(NEEDS_WIRE, original, args, kwargs)


@cache
def _wrap_litellm() -> None:
    for shape, functions in hooks.ATTEMPTS.items():
        for hook in functions:
            guard_function(hook, partial(_attempt, shape))
    for functions, attempt in (
        (hooks.DELEGATING, None),
        (hooks.RETRYING, _retry),
        (hooks.WIRE_ONLY, leave_to_wire),
        (hooks.BATCHES, partial(refuse, NO_BATCHES)),
        (hooks.REALTIME, partial(refuse, NO_REALTIME)),
    ):
        for hook in functions:
            guard_function(hook, attempt)
    for hook in (hooks.ROUTER_ASYNC, hooks.ROUTER_SYNC):
        divert(hook.check(), _if_installed(_enter_router))
    divert(hooks.ROLLOUT.check(), _if_installed(_keep_to_python))


def _if_installed(handler: Handler) -> Handler:
    def handle(original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        return original.call(*args, **kwargs) if _installed is None else handler(original, args, kwargs)

    return handle


def _drive(flow: Flow[Any], is_async: bool) -> Any:
    return run_async(flow) if is_async else run_sync(flow)


def _enter(
    original: Original, args: tuple[Any, ...], kwargs: Arguments, request: Mapping[str, Any] | None = None
) -> Any:
    call, installed = partial(original.call, *args, **kwargs), _installed
    if installed is None:
        return call()
    entry = Entry(installed, original.by_name(args, kwargs) if request is None else request)
    return call() if entry.changes_nothing else _drive(within(entry, call), original.is_async)


def _enter_router(original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    return _enter(original, args, kwargs, original.by_name(args, kwargs)["request"])


def _retry(original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    def flow() -> Flow[Any]:
        with same_call():
            return (yield Invoke(partial(original.call, *args, **kwargs)))

    return _drive(flow(), original.is_async)


def _attempt(shape: str, original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    arguments = original.by_name(args, kwargs)
    twin = (shape, arguments.get("litellm_call_id"))
    if _delegates(shape, arguments) or (not original.is_async and _judged_by_twin.get() == twin):
        return original.call(*args, **kwargs)
    flagged = bool(arguments.get(_ASYNC_FLAGS.get(shape, "")))

    def call(edited: Arguments | None) -> Any:
        with nullcontext() if shape == "chat" else same_call():
            return original.call(*args, **kwargs) if edited is None else original.call(**edited)

    async def call_async(edited: Arguments | None) -> Any:
        if flagged:
            return await off_the_loop(partial(call, edited))
        with setting(_judged_by_twin, twin):
            return await call(edited)

    is_async = flagged or original.is_async
    gate = Gate(ModelAttempt(shape, arguments, call_async if is_async else call, prompt_is_final=is_async))
    return _drive(within(gate, gate.send), is_async)


def _delegates(shape: str, arguments: Arguments) -> bool:
    """Such a call sends nothing itself. It calls LiteLLM again for each model."""
    return shape == "chat" and (
        arguments.get("model_list") is not None or hooks.USES_FALLBACKS.check()(arguments)
    )


def _keep_to_python(rollout: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    """Answers LiteLLM's question of which implementation sends a call. Rust's passes neither gate."""
    if rollout.by_name(args, kwargs)["context"].route.value in hooks.ROUTES_KEPT_IN_PYTHON:
        return hooks.PYTHON_ONLY.check()
    return rollout.call(*args, **kwargs)
