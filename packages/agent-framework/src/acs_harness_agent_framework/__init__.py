"""Puts every model call of a Microsoft Agent Framework agent before an ACS Guardian."""

from acs_harness_agent_framework.errors import AgentFrameworkDenied
from acs_harness_agent_framework.installation import acs_middleware

__all__ = ["AgentFrameworkDenied", "acs_middleware"]
