"""A refusal, in the form that LangChain and LangGraph let through."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langchain_core.exceptions import ModelError
from langgraph.errors import GraphBubbleUp

from acs_harness import Denied


class LangChainDenied(Denied, ModelError, GraphBubbleUp):
    """Retry, fallback and tool-error middleware pass it on, and so does a node's `RetryPolicy`."""


def never_retrying_refusals(make_retrying: Callable[..., Any]) -> Callable[..., Any]:
    """`with_retry` takes any exception for a fault, and would pay for a refused answer again."""

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        retrying = make_retrying(*args, **kwargs)
        wanted = retrying.retry
        retrying.retry = lambda state: not isinstance(state.outcome.exception(), Denied) and wanted(state)
        return retrying

    return wrapper
