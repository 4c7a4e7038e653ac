"""Every name of LangChain and LangGraph that the adapter wraps, and every private one that it reads."""

from __future__ import annotations

import inspect

from acs_harness.adapter import Hook, Library

_LANGCHAIN = Library("langchain", ">=1.7.1,<2")
_CORE = Library("langchain-core", ">=1.9.6,<2")
_LANGGRAPH = Library("langgraph", ">=1.3.6,<2")
_PREBUILT = Library("langgraph-prebuilt", ">=1.2.0,<2")
_CHECKPOINT = Library("langgraph-checkpoint", ">=4.4.2,<5")

_FACTORY = "langchain.agents.factory:"
_CHAT = "langchain_core.language_models.chat_models:BaseChatModel."
_LLM = "langchain_core.language_models.llms:BaseLLM."
_DECISIONS = "langchain_core.decisions.base:BaseDecisionModel."
_STORE = "langgraph.store.base.batch:AsyncBatchedBaseStore."
_MANAGERS = "langchain_core.callbacks.manager:"

STREAM = Hook(_LANGGRAPH, "langgraph.pregel:Pregel.stream", ("input", "config", "context"))
ASTREAM = Hook(_LANGGRAPH, "langgraph.pregel:Pregel.astream", ("input", "config", "context"))
LOOP_EXIT = Hook(_LANGGRAPH, "langgraph.pregel._loop:PregelLoop._suppress_interrupt", ("exc_value",))
CHAINS = (
    Hook(_LANGCHAIN, _FACTORY + "_chain_model_call_handlers", ("handlers",)),
    Hook(_LANGCHAIN, _FACTORY + "_chain_async_model_call_handlers", ("handlers",)),
    Hook(_LANGCHAIN, _FACTORY + "_chain_tool_call_wrappers", ("wrappers",)),
    Hook(_LANGCHAIN, _FACTORY + "_chain_async_tool_call_wrappers", ("wrappers",)),
)
RUN_TOOL, ARUN_TOOL = (
    Hook(_PREBUILT, f"langgraph.prebuilt:ToolNode.{name}", ("request",))
    for name in ("_execute_tool_sync", "_execute_tool_async")
)
CACHE_HIT = Hook(_CORE, _CHAT + "_replay_v2_events_for_cache_hit", ("generations",))
ACACHE_HIT = Hook(_CORE, _CHAT + "_areplay_v2_events_for_cache_hit", ("generations",))
FALL_BACK, AFALL_BACK = (
    Hook(_LANGCHAIN, f"langchain.agents.middleware:ModelFallbackMiddleware.{name}", ("request", "handler"))
    for name in ("wrap_model_call", "awrap_model_call")
)
STORE_SEARCH = Hook(_CHECKPOINT, _STORE + "asearch", ("query",))
STORE_PUT = Hook(_CHECKPOINT, _STORE + "aput", ("index",))
RETRIES = tuple(
    Hook(_CORE, f"langchain_core.runnables.retry:RunnableRetry.{name}")
    for name in ("_sync_retrying", "_async_retrying")
)
TOOL_ENDS = (
    Hook(_CORE, _MANAGERS + "CallbackManagerForToolRun.on_tool_end", ("output",)),
    Hook(_CORE, _MANAGERS + "CallbackManagerForToolRun.on_tool_error", ("error",)),
)
ATOOL_ENDS = (
    Hook(_CORE, _MANAGERS + "AsyncCallbackManagerForToolRun.on_tool_end", ("output",)),
    Hook(_CORE, _MANAGERS + "AsyncCallbackManagerForToolRun.on_tool_error", ("error",)),
)

# Wrapped in each model class that defines them.
_SENDING = (
    *(
        Hook(_CORE, _CHAT + name, ("messages",))
        for name in ("_generate", "_agenerate", "_stream", "_astream")
    ),
    *(Hook(_CORE, _LLM + name, ("prompts",)) for name in ("_generate", "_agenerate")),
    *(Hook(_CORE, _LLM + name, ("prompt",)) for name in ("_stream", "_astream")),
    *(Hook(_CORE, _DECISIONS + name, ("state", "questions")) for name in ("_classify", "_aclassify")),
)
# Only read.
_READ = (
    Hook(_CORE, _CHAT + "_get_ls_params"),
    Hook(_CORE, _CHAT + "_iter_v2_events"),
    Hook(_CORE, "langchain_core.language_models._compat_bridge:message_to_events", ("msg", "message_id")),
    Hook(_LANGGRAPH, "langgraph._internal._runnable:RunnableCallable", ("func", "afunc")),
    Hook(_PREBUILT, "langgraph.prebuilt:ToolNode", ("wrap_tool_call",)),
)

HOOKS: tuple[Hook, ...] = (
    STREAM,
    ASTREAM,
    LOOP_EXIT,
    *CHAINS,
    RUN_TOOL,
    ARUN_TOOL,
    CACHE_HIT,
    ACACHE_HIT,
    FALL_BACK,
    AFALL_BACK,
    STORE_SEARCH,
    STORE_PUT,
    *RETRIES,
    *TOOL_ENDS,
    *ATOOL_ENDS,
    *_SENDING,
    *_READ,
)

# Checked when langchain-aws is imported, since it is optional.
NOVA_SONIC_MODULE = "langchain_aws.chat_models.bedrock_nova_sonic"
NOVA_SONIC_SESSION = Hook(
    Library("langchain-aws", ">=1.10.4,<2"), f"{NOVA_SONIC_MODULE}:ChatBedrockNovaSonic.create_session"
)

# Where a graph's tool node keeps its composed middleware, by which we know a guarded agent.
TOOL_WRAPPER = "_wrap_tool_call"
# The same for an agent with no tools: a variable of `create_agent` that its model node keeps.
MODEL_WRAPPER = "wrap_model_call_handler"


def check_hooks() -> None:
    """Raises `ConfigError` if one of the names has changed."""
    from langchain.agents import create_agent
    from langgraph.prebuilt import ToolNode

    for hook in HOOKS:
        hook.check()
    if not hasattr(ToolNode([]), TOOL_WRAPPER):
        raise _PREBUILT.changed(f"ToolNode.{TOOL_WRAPPER} is gone")
    if MODEL_WRAPPER not in inspect.unwrap(create_agent).__code__.co_cellvars:
        raise _LANGCHAIN.changed(f"create_agent's {MODEL_WRAPPER} is gone")
