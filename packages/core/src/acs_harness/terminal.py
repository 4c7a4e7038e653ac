"""An approver that asks at the terminal."""

from __future__ import annotations

import json
import select
import sys
import threading
import time

from acs_harness.judging.approvals import ApprovalRequest
from acs_harness.judging.callbacks import without_escapes

__all__ = ["terminal_approver"]

_one_question_at_a_time = threading.Lock()


def terminal_approver(request: ApprovalRequest) -> bool:
    """Shows the step on standard error and waits for `y`. With no terminal on standard input, it is a no."""
    deadline = time.monotonic() + request.timeout_seconds
    if sys.stdin is None or not sys.stdin.isatty():
        print("acs-harness: a step needs approval, and there is no terminal to ask at.", file=sys.stderr)
        return False
    if not _one_question_at_a_time.acquire(timeout=request.timeout_seconds):
        return False
    try:
        _discard_typed_input()
        print(_describe(request), end="\nApprove? [y/N] ", file=sys.stderr, flush=True)
        if not _line_typed_by(deadline):
            print("\nNo answer in time, so the step is refused.", file=sys.stderr)
            return False
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    finally:
        _one_question_at_a_time.release()


def _describe(request: ApprovalRequest) -> str:
    if request.tool is not None:
        step = {"tool": request.tool, "arguments": request.arguments}
    else:
        step = {name: request.payload[name] for name in ("model", "server") if name in request.payload}
    # As JSON, so that nothing a model wrote can pass for a line of the question.
    shown = json.dumps(step, ensure_ascii=False, indent=2)
    return without_escapes(f"\n{request.question}\n{request.method} of {request.agent}: {shown}")


def _discard_typed_input() -> None:
    """A late yes to one question must not approve the next."""
    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():
            msvcrt.getwch()
    else:
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _line_typed_by(deadline: float) -> bool:
    if sys.platform == "win32":
        import msvcrt

        while not msvcrt.kbhit() and time.monotonic() < deadline:
            time.sleep(0.05)
        return msvcrt.kbhit()
    return bool(select.select([sys.stdin], [], [], max(deadline - time.monotonic(), 0))[0])
