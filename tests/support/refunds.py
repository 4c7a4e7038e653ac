"""A refund that must wait for an approval."""

import pytest


class Refunds:
    def __init__(self, guard):
        self.guard, self.sent = guard, []

        def refund(amount: int) -> str:
            """Send a refund."""
            self.sent.append(amount)
            return "Sent."

        self.tool = refund

    def approve(self):
        """Answers the one question, while no refund has been sent, and gives its id."""
        (question,) = self.guard.approvals()
        assert not self.sent
        self.guard.answer(question.id, approve=True, by="grace")
        return question.id


@pytest.fixture
def refunds(guard_under, tmp_path, monkeypatch):
    monkeypatch.setenv("ACS_HARNESS_STATE", str(tmp_path / "state.db"))
    ask = {"question": "Send it?", "wait": "1h"}
    return Refunds(guard_under({"hook": "toolCallRequest", "when": 'tool.name == "refund"', "ask": ask}))
