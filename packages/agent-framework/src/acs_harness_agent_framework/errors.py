"""The refusal, in the framework's terms."""

from agent_framework import MiddlewareFailure

from acs_harness import Denied


class AgentFrameworkDenied(Denied, MiddlewareFailure):
    """A `Denied` that the framework's tool loop lets through, where it makes a tool error of any other."""
