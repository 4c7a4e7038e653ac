"""Puts every model call of an OpenAI Agents SDK run before an ACS Guardian."""

from acs_harness_openai_agents.errors import OpenAIAgentsDenied
from acs_harness_openai_agents.installation import ACSRunner

__all__ = ["ACSRunner", "OpenAIAgentsDenied"]
