"""One Run around each call that an application makes, with all of its retries and fallbacks."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from acs_harness import Guard
from acs_harness.adapter import Flow, Hook, Run, agent_run, current_run, enclosing_agent_run, setting
from acs_harness_litellm.brackets import Bracket
from acs_harness_litellm.diverting import Arguments, Handler, Original, divert
from acs_harness_litellm.errors import LiteLLMDenied
from acs_harness_litellm.patches import LITELLM, PATCHES
from acs_harness_litellm.stand_ins import within

_FRAMEWORK = "litellm"
# LiteLLM hands one of these on when it calls itself to go on with the same call.
_CALL_IDS = ("litellm_call_id", "litellm_logging_obj", "litellm_trace_id")

# Inside a call to LiteLLM: whether it is one that a callback, a cache or a provider makes on the side.
_on_the_side: ContextVar[bool | None] = ContextVar("acs_harness_litellm_on_the_side", default=None)


@dataclass(frozen=True)
class Installation:
    guard: Guard
    # From a call's arguments to those of `agent_run` that name the session and the caller.
    identify: Callable[[Mapping[str, Any]], dict[str, Any]]


# What the patches use. While it is None they do nothing.
installed: Installation | None = None
_CLIENT = PATCHES.read(
    "litellm.utils:client(original_function)",
    why="Finds the part of each function that is inside the cache and the retries",
)


def guard_functions(targets: list[str], attempt: Handler | None, *, why: str, action: str = "wraps") -> None:
    """Declares a Run around each function, and `attempt` around the part inside LiteLLM's decorator."""

    def apply(hook: Hook) -> None:
        function = _function_at(hook)
        if attempt is not None:
            is_decorated = function.__code__ in _CLIENT.value.__code__.co_consts
            divert(function.__wrapped__ if is_decorated else function, _if_installed(attempt))
        divert(function, _if_installed(_enter))

    for target in targets:
        PATCHES.declare(f"litellm.{target}", action, why, "install", apply)


def divert_names(target: str, handler: Handler, *, why: str) -> None:
    PATCHES.declare(
        f"litellm.{target}",
        "wraps",
        why,
        "install",
        lambda hook: divert(_function_at(hook), _if_installed(handler)),
    )


def _function_at(hook: Hook) -> Any:
    if not inspect.isfunction(function := hook.check()):
        raise LITELLM.changed(f"{hook.target} is no longer a Python function")
    return function


def _if_installed(handler: Handler) -> Handler:
    def handle(original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
        return original.call(*args, **kwargs) if installed is None else handler(original, args, kwargs)

    return handle


def _enter(original: Original, args: tuple[Any, ...], kwargs: Arguments, *, member: str | None = None) -> Any:
    """`member` names the argument that holds the call's own arguments."""
    call, arguments = partial(original.call, *args, **kwargs), original.by_name(args, kwargs)
    entry = None if installed is None else _Entry(installed, arguments[member] if member else arguments)
    return call() if entry is None or entry.changes_nothing else original.drive(within(entry, call))


divert_names(
    "router_rust.core:RustCore.{_drive,_call_sync}(plan, request)",
    partial(_enter, member="request"),
    why="One turn for all of a Router's attempts",
)


def metadata_in(arguments: Mapping[str, Any]) -> dict[str, Any]:
    buckets = (arguments.get("metadata"), arguments.get("litellm_metadata"))
    return {key: value for bucket in buckets if isinstance(bucket, Mapping) for key, value in bucket.items()}


def session_in(arguments: Mapping[str, Any]) -> object:
    return arguments.get("litellm_session_id") or metadata_in(arguments).get("session_id")


def identify_from_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {"session": session_in(arguments), "user": arguments.get("user")}


def current_purpose() -> str | None:
    """None inside another adapter's Run, which knows better what the call is for."""
    if _on_the_side.get():
        return "helper"
    run = current_run()
    return "main" if run is not None and run.framework == _FRAMEWORK else None


def same_call() -> AbstractContextManager[None]:
    """A call to LiteLLM in this block is the same call, again or in another API's shape, even with no id."""
    return setting(_on_the_side, _on_the_side.get() or None)


class _Entry(Bracket):
    """Opens a Run, unless this Guard already has an agent's, or a call of LiteLLM's, around it."""

    def __init__(self, installation: Installation, arguments: Mapping[str, Any]) -> None:
        self._run: Run | None = None
        self._on_the_side = False
        if enclosing_agent_run(installation.guard) is None:
            self._run = agent_run(
                installation.guard,
                framework=_FRAMEWORK,
                denied=LiteLLMDenied,
                model=arguments.get("model"),
                responds=False,
                **installation.identify(arguments),
            )
        elif (outer := _on_the_side.get()) is not None:
            goes_on = any(map(arguments.get, _CALL_IDS)) or "model_group" in metadata_in(arguments)
            self._on_the_side = outer or not goes_on

    @property
    def changes_nothing(self) -> bool:
        return self._run is None and self._on_the_side == _on_the_side.get()

    def begin(self) -> Flow[None]:
        # The turn opens at its first step, so a call that LiteLLM rejects never reaches the Guardian.
        if self._run is not None:
            self._run.attach()
        yield from ()

    @contextmanager
    def active(self) -> Iterator[None]:
        with setting(_on_the_side, self._on_the_side), self._run.active() if self._run else nullcontext():
            yield

    def answered(self, result: Any) -> Flow[Any]:
        yield from self.ended(None)
        return result

    def ended(self, error: BaseException | None) -> Flow[list[Any]]:
        if self._run is not None:
            yield from self._run.finish(error)
        return []

    def failed(self, error: BaseException) -> Flow[None]:
        yield from self.ended(error)
