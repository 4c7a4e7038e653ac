"""The one context variable, which says where in which Run the current code is."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from acs_harness.steps.harness import Harness
    from acs_harness.steps.refusals import SeamMark
    from acs_harness.steps.run import Run


class Frame(NamedTuple):
    run: Run | None = None
    purpose: str | None = None
    seam: SeamMark | None = None
    # The toolCallRequest whose tool is running.
    tool_request_id: str | None = None
    # With no Run: the Guards of the Run that started this thread.
    detached_from: tuple[Harness, ...] = ()
    in_callback: bool = False


FRAME: ContextVar[Frame | None] = ContextVar("acs_harness_frame", default=None)
IN_CALLBACK = Frame(in_callback=True)


class entered:
    """Sets the frame for a block. Never hold one across a `yield` to the caller."""

    __slots__ = ("_frame", "_token")

    def __init__(self, frame: Frame | None) -> None:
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
