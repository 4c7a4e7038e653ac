"""How a refusal leaves an agent."""

from agents import AgentsException

from acs_harness import Denied


class OpenAIAgentsDenied(Denied, AgentsException):
    """The SDK lets an `AgentsException` out of a tool as it is, and wraps any other error."""

    run_data = None
