"""Every name of Pydantic AI that the adapter wraps, and every private one that it reads."""

from __future__ import annotations

from typing import Any

from pydantic_ai.agent import AbstractAgent

from acs_harness.adapter import Hook, Library

_LIBRARY = Library("pydantic-ai-slim", ">=2.82,<3")


def _hook(target: str, *parameters: str) -> Hook:
    return Hook(_LIBRARY, f"pydantic_ai.{target}", parameters)


PREPARE = _hook(
    "agent:Agent._prepare_run",
    "user_prompt",
    "message_history",
    "conversation_id",
    "conversation_unsaved",
    "user_id",
    "model",
    "capabilities",
)
OPEN = _hook("agent:_PreparedAgentRun.open")
REALTIME = _hook("agent:Agent._resolve_realtime_session")

# The ways into a run from the code of its caller.
NODE_RUN = _hook("run:AgentRun._run_node_with_hooks", "node")
STREAMED_NODE_RUN = _hook("run:AgentRun._wrap_and_advance_streaming", "node")
LAST_EVENTS = _hook("run:AgentRun._deliver_rejection_on_failure")
BEFORE_NODE = _hook("capabilities:CombinedCapability.before_node_run", "ctx")
HANDLER = _hook("agent.abstract:AbstractAgent._hand_events_to", "handler", "run_ctx")
COMPLETION = _hook("agent.abstract:AbstractAgent._complete_streamed_run", "agent_run")
MODEL_NODE_STREAM = _hook("_agent_graph:ModelRequestNode.stream", "ctx")
TOOLS_NODE_STREAM = _hook("_agent_graph:CallToolsNode.stream", "ctx")
STREAM_EVENTS = _hook("result:AgentStream._pull_shared", "events_iterator")
STREAM_TEXT = _hook("result:AgentStream.stream_text", "delta")
STREAM_OUTPUT = _hook("result:AgentStream.validate_response_output", "message", "allow_partial")

MAIN_REQUEST = _hook("_agent_graph:model_request", "model", "run_context")
MAIN_STREAM = _hook("models._continuation:_ContinuationStreamedResponse._opening_segment")
COMPACTION = _hook("_agent_graph:ModelRequestNode._compact_attempt")

TOOL_EXECUTION = _hook("tool_manager:ToolManager._raw_execute", "validated")
TOOL_VALIDATION = _hook("tool_manager:ToolManager.validate_tool_call", "call")
TOOL_OUTCOME = _hook("_tool_execution:_ToolCallProcessor._call_tool", "tool_call", "tool_call_result")

# Only called.
CAPABILITIES = _hook("agent:Agent._effective_root_capability")
CONVERSATION_ID = _hook("_agent_graph:resolve_conversation_id", "explicit", "message_history", "default")
USER_ID = _hook("_run_user:resolve_user_id", "user_id")
INSTRUCTIONS = _hook("models:_instruction_parts_of", "messages", "model_request_parameters")
FAILED_TOOL = _hook("tool_manager:ToolManager._wrap_error_as_failed", "name", "call", "error")
BATCHED_MODEL = _hook("models._batch_model:BatchedModel")

# Wrapped in each subclass that defines them.
_CHAT = ("messages", "model_settings", "model_request_parameters")
_SENDING = (
    *(_hook(f"models:Model.{name}", *_CHAT) for name in ("request", "request_stream", "count_tokens")),
    _hook("models:Model.compact_messages", "request_context"),
    _hook("models:Model.batch_create"),
    _hook("models:Model.batch_results"),
    _hook("models.decision:DecisionModel.decide", "request"),
    _hook("embeddings:EmbeddingModel.embed", "inputs"),
    _hook("images:ImageGenerationModel.generate", "prompt"),
    _hook("toolsets:AbstractToolset.call_tool", "name", "tool_args", "ctx", "tool"),
    *(
        _hook(f"realtime:RealtimeModel.{name}")
        for name in ("connect", "connect_webrtc", "create_client_secret", "answer_webrtc_offer")
    ),
)

# Dataclasses, whose signatures name the fields that are read or set.
_FIELDS = (
    _hook("agent:_PreparedAgentRun", "graph_deps"),
    _hook("_agent_graph:GraphAgentDeps", "cancellation"),
    _hook("_agent_graph:GraphAgentState", "message_history"),
    _hook("tools:RunContext", "_cancellation"),
    _hook("result:AgentStream", "_run_ctx", "_raw_stream_response", "_output_validators"),
    _hook("models._continuation:_ContinuationStreamedResponse", "model", "run_context"),
    _hook("_tool_execution:_ToolCallProcessor", "ctx"),
    _hook("run:AgentRun._result_override"),
    _hook("models:StreamedResponse._finished"),
)

HOOKS: tuple[Hook, ...] = (
    PREPARE,
    OPEN,
    REALTIME,
    NODE_RUN,
    STREAMED_NODE_RUN,
    LAST_EVENTS,
    BEFORE_NODE,
    HANDLER,
    COMPLETION,
    MODEL_NODE_STREAM,
    TOOLS_NODE_STREAM,
    STREAM_EVENTS,
    STREAM_TEXT,
    STREAM_OUTPUT,
    MAIN_REQUEST,
    MAIN_STREAM,
    COMPACTION,
    TOOL_EXECUTION,
    TOOL_VALIDATION,
    TOOL_OUTCOME,
    CAPABILITIES,
    CONVERSATION_ID,
    USER_ID,
    INSTRUCTIONS,
    FAILED_TOOL,
    BATCHED_MODEL,
    *_SENDING,
    *_FIELDS,
)

# Checked when the module is imported, since it needs an extra.
MCP_MODULE = "pydantic_ai.mcp"
MCP_TOOLS = _hook("mcp:MCPToolset.get_tools", "ctx")
MCP_SEND = _hook("mcp:MCPToolset._call_tool_checked", "name", "args")
MCP_CALL = _hook("mcp:MCPToolset.call_tool", "name", "tool_args", "ctx", "tool")


def sampling_callback(session: Any) -> Any:
    if not hasattr(session, "_sampling_callback"):
        raise Library("mcp", "<3").changed("ClientSession._sampling_callback is gone")
    return session._sampling_callback


def check_hooks() -> None:
    """Raises `ConfigError` if one of the names has changed."""
    for hook in HOOKS:
        hook.check()


def wrap_static(hook: Hook, make_wrapper: Any) -> None:
    """For the static methods of `AbstractAgent`, which `Hook.wrap` would turn into plain ones."""
    hook.wrap(make_wrapper)
    wrapper = hook.check()
    setattr(AbstractAgent, wrapper.__name__, staticmethod(wrapper))
