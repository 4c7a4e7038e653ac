"""The acs-harness adapter for LangChain: `create_agent(model, tools, middleware=[ACSMiddleware()])`."""

from acs_harness_langchain.errors import LangChainDenied
from acs_harness_langchain.installation import ACSMiddleware

__all__ = ["ACSMiddleware", "LangChainDenied"]
