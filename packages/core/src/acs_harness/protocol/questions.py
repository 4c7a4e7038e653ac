"""Our addition for questions that a Guardian keeps while a run is paused."""

from __future__ import annotations

from enum import StrEnum

# In the `x_harness` of a Guardian's hello, this says that it keeps questions.
MEMBER = "questions"
# In a verdict's `policy_data`, this holds the question's `id` and `state`, and who answered it and when.
APPROVAL = "approval"
WAITING = "waiting"

LIST, ANSWER = "x_harness/approvals", "x_harness/answerApproval"
ANSWER_EVENT = "approval_answered"
# The most characters in the name of who answers.
LONGEST_NAME = 256


class Resume(StrEnum):
    """How a paused run came back to a tool call. None of these is a yes: only the Guardian's record is."""

    CONTINUE = "continue"
    # The application said no to a pause, which may have been the tool's own and not the Guardian's.
    REJECT = "reject"
    # The framework has given the call up, and will not run it whatever the verdict.
    DROP = "drop"
