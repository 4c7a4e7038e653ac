"""Puts every model call of an agent before an ACS Guardian."""

from acs_harness.emitter.verdict import Verdict
from acs_harness.errors import ConfigError, Denied, NotWaiting, Pending
from acs_harness.guard import Guard
from acs_harness.judging.approvals import ApprovalRequest
from acs_harness.judging.callbacks import Notice
from acs_harness.judging.questions import Question
from acs_harness.routes import ModelRoute

__all__ = [
    "ApprovalRequest",
    "ConfigError",
    "Denied",
    "Guard",
    "ModelRoute",
    "NotWaiting",
    "Notice",
    "Pending",
    "Question",
    "Verdict",
]
