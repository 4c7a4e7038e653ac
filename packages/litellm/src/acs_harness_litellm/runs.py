"""One Run around each call that an application makes, with all of its retries and fallbacks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from acs_harness import Guard
from acs_harness.adapter import Flow, Run, agent_run, current_run, enclosing_agent_run, setting
from acs_harness_litellm.brackets import Bracket
from acs_harness_litellm.errors import LiteLLMDenied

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


class Entry(Bracket):
    """Opens a Run, unless this Guard already has an agent's, or a call of LiteLLM's, around it."""

    def __init__(self, installed: Installation, arguments: Mapping[str, Any]) -> None:
        self._run: Run | None = None
        self._on_the_side = False
        if enclosing_agent_run(installed.guard) is None:
            self._run = agent_run(
                installed.guard,
                framework=_FRAMEWORK,
                denied=LiteLLMDenied,
                model=arguments.get("model"),
                responds=False,
                **installed.identify(arguments),
            )
        elif (outer := _on_the_side.get()) is not None:
            goes_on = any(map(arguments.get, _CALL_IDS)) or "model_group" in metadata_in(arguments)
            self._on_the_side = outer or not goes_on

    @property
    def changes_nothing(self) -> bool:
        return self._run is None and self._on_the_side == _on_the_side.get()

    def begin(self) -> Flow[None]:
        # The turn opens at its first step, so a cache hit never reaches the Guardian.
        if self._run is not None:
            self._run.attach()
        yield from ()

    @contextmanager
    def active(self) -> Iterator[None]:
        with setting(_on_the_side, self._on_the_side), self._run.active() if self._run else nullcontext():
            yield

    def answered(self, result: Any) -> Flow[Any]:
        yield from self.ended()
        return result

    def ended(self) -> Flow[list[Any]]:
        if self._run is not None:
            yield from self._run.finish()
        return []

    def failed(self, error: BaseException) -> Flow[None]:
        if self._run is not None:
            yield from self._run.finish(error)
