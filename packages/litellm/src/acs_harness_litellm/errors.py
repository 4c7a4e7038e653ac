"""A refusal, in the form that LiteLLM neither retries nor holds against a deployment."""

from __future__ import annotations

from typing import Any

from litellm.exceptions import GuardrailRaisedException

from acs_harness import Denied
from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness_litellm.patches import PATCHES

_mark_not_retryable = PATCHES.read(
    "litellm.litellm_core_utils.agentic_followup_failure:mark_agentic_followup_failure(error, served_rounds)",
    why="Marks a refusal, since `num_retries` repeats every other error",
)


class LiteLLMDenied(Denied, GuardrailRaisedException):
    def __init__(self, **facts: Any) -> None:
        super().__init__(**facts)
        self.guardrail_name = "acs-harness"
        self.message = NEUTRAL_SENTENCE
        self.status_code = 403
        self.blocked_content = self.failure is None
        _mark_not_retryable(self, ())
