"""The libraries that the adapter patches, and the private names that several of its files read."""

from __future__ import annotations

import inspect

from langchain.agents import create_agent

from acs_harness.adapter import Library, Patches

PATCHES = Patches(
    {
        "langchain": Library("langchain", ">=1.7.1,<2"),
        "langchain_aws": Library("langchain-aws", ">=1.10.4,<2"),
        "langchain_core": Library("langchain-core", ">=1.9.6,<2"),
        "langgraph": Library("langgraph", ">=1.3.6,<2"),
        "langgraph.prebuilt": Library("langgraph-prebuilt", ">=1.2.0,<2"),
        "langgraph.store": Library("langgraph-checkpoint", ">=4.4.2,<5"),
    }
)
CHAT_MODEL = "langchain_core.language_models.chat_models:BaseChatModel"
# The variable of `create_agent` in which an agent with no tools keeps its composed middleware.
MODEL_WRAPPER = "wrap_model_call_handler"

PATCHES.read(f"{CHAT_MODEL}._get_ls_params", why="Names the provider of a model with no address")
PATCHES.read(f"{CHAT_MODEL}._iter_v2_events", why="Calls the event streams that are gated")
PATCHES.read(
    "langchain_core.language_models._compat_bridge:message_to_events(msg, message_id)",
    why="Rebuilds a redacted event stream",
)
PATCHES.read(
    "langgraph._internal._runnable:RunnableCallable(func, afunc)",
    why="A guarded agent's nodes get wrapped functions, which judge a response before it is written",
)
PATCHES.read_attributes("langgraph.prebuilt:ToolNode._wrap_tool_call", [], why="Tells a guarded graph")


@PATCHES.also_check
def _check_model_wrapper() -> None:
    if MODEL_WRAPPER not in inspect.unwrap(create_agent).__code__.co_cellvars:
        raise PATCHES.libraries["langchain"].changed(f"create_agent's {MODEL_WRAPPER} is gone")
