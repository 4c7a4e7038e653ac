"""The context variables: where the current code is, and whether its connections are accounted for."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Protocol


class Place(Protocol):
    """What the variable holds: in a Run, detached from one, or in one of the application's callbacks."""

    def for_new_thread(self) -> Place:
        """The place of a thread that is started here, and that may outlive the Run."""


class _InCallback:
    def for_new_thread(self) -> Place:
        return self


FRAME: ContextVar[Place | None] = ContextVar("acs_harness_frame", default=None)
IN_CALLBACK: Place = _InCallback()


class entered:
    """Sets the frame for a block. Never hold one across a `yield` to the caller."""

    __slots__ = ("_frame", "_token")

    def __init__(self, frame: Place | None) -> None:
        self._frame = frame

    def __enter__(self) -> None:
        self._token = FRAME.set(self._frame)

    def __exit__(self, *_: object) -> None:
        self.leave()

    def leave(self) -> bool:
        """False if the block ends in another context than it began in, which is then left alone."""
        try:
            FRAME.reset(self._token)
        except ValueError:
            return False
        return True


ACCOUNTED_FOR: ContextVar[bool] = ContextVar("acs_harness_accounted_for", default=False)


class accounted_for:
    """A block whose connections need no verdict of their own: a gate has seen them, or they are ours."""

    __slots__ = ("_token",)

    def __enter__(self) -> None:
        self._token = ACCOUNTED_FOR.set(True)

    def __exit__(self, *_: object) -> None:
        # A coroutine that is collected ends in another context than it began in.
        try:
            ACCOUNTED_FOR.reset(self._token)
        except ValueError:
            return
