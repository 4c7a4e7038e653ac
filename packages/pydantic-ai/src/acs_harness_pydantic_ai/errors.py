"""A refusal, in the form that Pydantic AI lets through."""

from __future__ import annotations

from pydantic_ai.exceptions import AgentRunError

from acs_harness import Denied
from acs_harness.adapter import NEUTRAL_SENTENCE


class PydanticAIDenied(Denied, AgentRunError):
    """Not a `ModelAPIError`, which fallback and retry capabilities would take for a fault of the model."""

    message = NEUTRAL_SENTENCE
