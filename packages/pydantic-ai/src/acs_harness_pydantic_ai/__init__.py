"""Guards a Pydantic AI agent: `Agent(model, capabilities=[ACSCapability()])`."""

from acs_harness_pydantic_ai.errors import PydanticAIDenied
from acs_harness_pydantic_ai.installation import ACSCapability

__all__ = ["ACSCapability", "PydanticAIDenied"]
