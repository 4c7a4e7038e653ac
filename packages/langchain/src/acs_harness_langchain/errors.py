"""A refusal, in the form that LangChain and LangGraph let through."""

from __future__ import annotations

from langchain_core.exceptions import ModelError
from langgraph.errors import GraphBubbleUp

from acs_harness import Denied


class LangChainDenied(Denied, ModelError, GraphBubbleUp):
    """Retry, fallback and tool-error middleware pass it on, and so does a node's `RetryPolicy`."""
