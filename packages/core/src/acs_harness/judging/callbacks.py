"""Calls the application's `on_notice` and `on_verdict`. They run outside the Run and decide nothing."""

from __future__ import annotations

import inspect
import logging
import re
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from acs_harness.errors import ConfigError
from acs_harness.limits import MAX_NOTICE_CHARS
from acs_harness.runtime.context import IN_CALLBACK, entered
from acs_harness.runtime.flow import Effect, Flow, await_here, in_thread

logger = logging.getLogger("acs_harness")

Callback = Callable[[Any], Any]

_CALLBACK_SECONDS = 30.0
_TERMINAL_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"  # colours and cursor moves
    r"|\x1b[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)"  # titles and links
    r"|\x1b[ -/]*[0-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"  # other controls, and direction overrides
)


@dataclass(frozen=True)
class Notice:
    """Text from the Guardian for the user alone."""

    text: str


class Outbox:
    """Callbacks that are due. They wait here, since a verdict may come outside the caller's thread."""

    __slots__ = ("muted", "waiting")

    def __init__(self) -> None:
        self.muted = False
        self.waiting: deque[tuple[Callback, object]] = deque()

    def add(self, callback: Callback, argument: object) -> None:
        if not self.muted:
            self.waiting.append((callback, argument))

    def deliver(self) -> Flow[None]:
        while self.waiting:
            try:
                callback, argument = self.waiting.popleft()
            except IndexError:
                # Another thread took the last one.
                break
            yield from _call_back(callback, argument)


def checked_callback(name: str, callback: Callback | None) -> Callback | None:
    if callback is not None and not callable(callback):
        raise ConfigError(f"{name} must be a function of one argument, not a {type(callback).__name__}.")
    return callback


def without_escapes(text: str) -> str:
    return _TERMINAL_ESCAPES.sub("", text)


def notice_from(text: str) -> Notice:
    return Notice(without_escapes(text)[:MAX_NOTICE_CHARS])


def log_notice(notice: Notice) -> None:
    logger.warning("Notice from the Guardian: %s", notice.text)


def _call_back(callback: Callback, argument: object) -> Flow[None]:
    try:
        with entered(IN_CALLBACK):
            outcome = callback(argument)
            if outcome is not None and inspect.isawaitable(outcome):
                yield _AwaitCallback(outcome)
    except Exception:
        logger.exception("The application's callback for a %s failed.", type(argument).__name__)


@dataclass(repr=False)
class _AwaitCallback(Effect):
    awaitable: Awaitable[Any]

    def run(self) -> None:
        in_thread(lambda: await_here(self.awaitable)).result(_CALLBACK_SECONDS)

    async def arun(self) -> None:
        import asyncio

        async with asyncio.timeout(_CALLBACK_SECONDS):
            await self.awaitable
