"""Guards a Pydantic AI agent: `Agent(model, capabilities=[ACSCapability()])`."""

from acs_harness_pydantic_ai.capability import ACSCapability
from acs_harness_pydantic_ai.errors import PydanticAIDenied

__all__ = ["ACSCapability", "PydanticAIDenied"]
