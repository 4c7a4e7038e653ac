"""Why no verdict could be had, in the standard's failure classes."""

from __future__ import annotations

TIMEOUT = "timeout"
UNREACHABLE = "unreachable"
MALFORMED_RESPONSE = "malformed_response"
GUARDIAN_ERROR = "guardian_error"
OBSERVED_AGENT_ERROR = "observed_agent_error"
SIGNATURE_INVALID = "signature_invalid"
HANDSHAKE_FAILURE = "handshake_failure"

NOT_NEGOTIATED_CODE = -32003
INTERNAL_ERROR_CODE = -32603

# A Guardian gives this as a reason code, or as an error's `data.reason`, for a session that has ended.
SESSION_CLOSED = "session_closed"


class DecisionFailure(Exception):
    """No verdict was had. It blocks the step, unless `follows_posture` and `on_failure="proceed"`."""

    def __init__(
        self,
        failure: str,
        detail: str,
        *,
        follows_posture: bool = False,
        error_code: int | None = None,
        reason: str | None = None,
        must_enforce: bool = False,
        successor: int = 0,
    ) -> None:
        super().__init__(detail)
        self.failure = failure
        self.detail = detail
        self.follows_posture = follows_posture
        self.error_code = error_code
        self.reason = reason
        # The Guardian does not allow watch mode for this key.
        self.must_enforce = must_enforce
        # For a named session that has ended: the generation that has the name now, if the Guardian says.
        self.successor = successor
