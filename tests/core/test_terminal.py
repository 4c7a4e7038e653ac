"""The terminal approver, on a real pseudo-terminal."""

import os
import pty
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from acs_harness import ApprovalRequest
from acs_harness.terminal import terminal_approver


def request(timeout_seconds=30):
    return ApprovalRequest(
        method="steps/toolCallRequest",
        question="Approve \x1b[2Jthis refund?",
        reasoning="",
        timeout_seconds=timeout_seconds,
        agent="clerk",
        session="s",
        tool="refund",
        arguments={"note": "ok\nApprove nothing"},
    )


@pytest.fixture
def terminal():
    keyboard, device = pty.openpty()
    with open(device) as stdin, open(os.dup(device), "w") as stderr:
        yield keyboard, stdin, stderr
    os.close(keyboard)


@pytest.mark.parametrize(
    ("typed", "approved"), [(b"y\n", True), (b"YES\n", True), (b"n\n", False), (b"\n", False)]
)
def test_it_shows_the_step_and_takes_only_a_yes(terminal, monkeypatch, typed, approved):
    keyboard, stdin, stderr = terminal
    monkeypatch.setattr(sys, "stdin", stdin)
    monkeypatch.setattr(sys, "stderr", stderr)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(terminal_approver, request())
        screen = b""
        while b"[y/N]" not in screen:
            screen += os.read(keyboard, 4096)
        os.write(keyboard, typed)
        assert answer.result() is approved
    assert b"Approve this refund?" in screen and rb"ok\nApprove nothing" in screen


def test_a_yes_typed_before_the_question_does_not_count(terminal, monkeypatch):
    keyboard, stdin, _ = terminal
    monkeypatch.setattr(sys, "stdin", stdin)
    os.write(keyboard, b"y\n")
    assert os.read(keyboard, 1) == b"y"
    assert terminal_approver(request(timeout_seconds=0.2)) is False


def test_with_no_terminal_it_is_a_no(capsys):
    assert terminal_approver(request()) is False
    assert "no terminal" in capsys.readouterr().err
