"""Every name of ADK and google-genai that the adapter wraps, and every private one that it reads."""

from __future__ import annotations

import sys
from typing import Any

from acs_harness.adapter import Hook, Library

_ADK = Library("google-adk", ">=2.17.1,<3")
_GENAI = Library("google-genai", ">=3.12.0")


def _adk(target: str, *parameters: str) -> Hook:
    return Hook(_ADK, f"google.adk.{target}", parameters)


RUN_ASYNC = _adk("runners:Runner.run_async", "user_id", "session_id", "new_message", "run_config")
RUN_LIVE = _adk("runners:Runner.run_live", "user_id", "session_id", "session", "run_config")
EVENT = _adk("runners:Runner._process_event_with_plugin_callbacks", "invocation_context", "event")
ENQUEUE = _adk("agents.invocation_context:InvocationContext._enqueue_event", "event")
MAIN_CALL = _adk("flows.llm_flows.base_llm_flow:BaseLlmFlow._run_and_handle_error", "response_generator")
COMPACTION = _adk("apps.compaction:_summarize_events_with_trace", "events_to_compact")
NODE_TIMEOUT = _adk("workflow._node_runner:NodeRunner._run_node_loop_with_timeout", "timeout")
TASK = _adk("workflow._llm_agent_wrapper:_dispatch_task_fc", "parent_agent", "fc", "ctx")
GENAI_LIVE = Hook(_GENAI, "google.genai.live:AsyncLive.connect", ("model",))
DECLARATION = _adk("tools.base_tool:BaseTool._get_declaration")
PAUSE = _adk("workflow._errors:NodeInterruptedError")

# Gated on every instance of the class, whichever subclass defines them.
GENERATE = _adk("models.base_llm:BaseLlm.generate_content_async", "llm_request", "stream")
CONNECT = _adk("models.base_llm:BaseLlm.connect", "llm_request")
TOOL = _adk("tools.base_tool:BaseTool.run_async", "args", "tool_context")
EXECUTE_CODE = _adk("code_executors.base_code_executor:BaseCodeExecutor.execute_code", "code_execution_input")

HOOKS: tuple[Hook, ...] = (
    RUN_ASYNC,
    RUN_LIVE,
    EVENT,
    ENQUEUE,
    MAIN_CALL,
    COMPACTION,
    NODE_TIMEOUT,
    TASK,
    DECLARATION,
    PAUSE,
    GENAI_LIVE,
    GENERATE,
    CONNECT,
    TOOL,
    EXECUTE_CODE,
)

# These modules need extras, or are rarely used. Each hook is checked once its module is loaded.
LITELLM_ARGUMENTS = _adk("models.lite_llm:LiteLlm._additional_args")
CLASSIFY = _adk("labs.classifiers._base_classifier:BaseClassifier.classify", "input", "questions")
MANAGED_AGENT = _adk("agents._managed_agent:ManagedAgent._run_async_impl", "ctx")
ANTIGRAVITY_AGENT = _adk("labs.antigravity._antigravity_agent:AntigravityAgent._run_async_impl", "ctx")
_BANK = "memory.vertex_ai_memory_bank_service:VertexAiMemoryBankService."
_RAG = "memory.vertex_ai_rag_memory_service:VertexAiRagMemoryService."
MEMORY_GENERATION = (
    _adk(_BANK + "add_session_to_memory", "session"),
    _adk(_BANK + "add_events_to_memory", "events"),
    _adk(_BANK + "add_memory", "memories"),
)
MEMORY_EMBEDDING = (
    _adk(_BANK + "search_memory", "query"),
    _adk(_RAG + "add_session_to_memory", "session"),
    _adk(_RAG + "search_memory", "query"),
)

LAZY_HOOKS: tuple[Hook, ...] = (
    LITELLM_ARGUMENTS,
    CLASSIFY,
    MANAGED_AGENT,
    ANTIGRAVITY_AGENT,
    *MEMORY_GENERATION,
    *MEMORY_EMBEDDING,
)


def module_of(hook: Hook) -> str:
    return hook.target.partition(":")[0]


def check_hooks() -> None:
    """Raises `ConfigError` if one of the names has changed."""
    for hook in (*HOOKS, *(hook for hook in LAZY_HOOKS if module_of(hook) in sys.modules)):
        hook.check()


def litellm_arguments(llm: Any) -> dict[str, Any]:
    """What `LiteLlm(...)` was given besides its model."""
    return dict(llm._additional_args)


def schema_of(tool: Any) -> Any:
    """The JSON schema of a tool's arguments, if it declares one."""
    try:
        declared = tool._get_declaration()
    except Exception:
        # No model can have been offered this tool, so code gives it its arguments.
        return None
    if getattr(declared, "parameters", None) is not None:
        return declared.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    return getattr(declared, "parameters_json_schema", None)


def client_options(client: Any) -> Any:
    """A genai client's `HttpOptions`, with the address that it took from the environment."""
    try:
        return client._api_client._http_options
    except AttributeError:
        raise _GENAI.changed("Client._api_client._http_options is gone") from None
