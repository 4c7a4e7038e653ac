"""A refusal, in the form that LiteLLM neither retries nor holds against a deployment."""

from __future__ import annotations

from typing import Any

from litellm.exceptions import GuardrailRaisedException

from acs_harness import Denied
from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness_litellm import hooks


class LiteLLMDenied(Denied, GuardrailRaisedException):
    def __init__(self, **facts: Any) -> None:
        super().__init__(**facts)
        self.guardrail_name = "acs-harness"
        self.message = NEUTRAL_SENTENCE
        self.status_code = 403
        self.blocked_content = self.failure is None
        # The SDK's `num_retries` repeats every error that lacks this mark.
        hooks.MARK_NOT_RETRYABLE.check()(self, ())
