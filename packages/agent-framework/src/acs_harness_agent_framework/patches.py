"""Every name of the framework that the adapter wraps, and every private one that it reads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_framework import AgentResponse, ChatResponse, FunctionInvocationContext, FunctionTool

from acs_harness.adapter import Hook, Library

LIBRARY = Library("agent-framework-core", ">=1.26,<2")


def _hook(target: str, *parameters: str) -> Hook:
    return Hook(LIBRARY, f"agent_framework{target}", parameters)


RUN_PIPELINE = _hook("._middleware:AgentMiddlewarePipeline.execute", "context", "final_handler")
SORT_MIDDLEWARE = _hook("._middleware:categorize_middleware", "middleware_sources", "supported_categories")
MAKE_AGENT = _hook(":BaseAgent.__init__", "middleware")
STORE_RESPONSE = _hook(":BaseAgent._run_after_providers", "context")
CALL_CLIENT = _hook(":BaseChatClient.get_response", "messages", "stream", "options", "client_kwargs")
SEND = _hook(":BaseChatClient._inner_get_response", "messages", "stream", "options")
EMBED = _hook(":BaseEmbeddingClient.get_embeddings", "values", "options")
SUMMARIZE = _hook(":SummarizationStrategy.__call__", "messages")
MAKE_JUDGE = _hook("._harness._loop:_build_judge_condition", "judge_client")
INVOKE_TOOL = _hook(":FunctionTool.invoke", "arguments", "context", "skip_parsing")
CALL_MCP_TOOL = _hook("._mcp:MCPTool.call_tool")
SAMPLE = _hook("._mcp:MCPTool.sampling_callback")
PIPELINE = _hook("._middleware:AgentMiddlewarePipeline")
HOST_PAYLOAD_KEY = _hook("._tools:_FUNCTION_RESULT_CARRIER_CONTEXT_KEY")

HOOKS: tuple[Hook, ...] = (
    RUN_PIPELINE,
    SORT_MIDDLEWARE,
    MAKE_AGENT,
    STORE_RESPONSE,
    CALL_CLIENT,
    SEND,
    EMBED,
    SUMMARIZE,
    MAKE_JUDGE,
    INVOKE_TOOL,
    CALL_MCP_TOOL,
    SAMPLE,
    PIPELINE,
    HOST_PAYLOAD_KEY,
    _hook(":FunctionTool._prepare_arguments", "arguments"),
    _hook(":FunctionTool._prepare_context_arguments", "context", "arguments"),
)

# Each provider package's attribute for its SDK client, and that SDK's package. If one changes, that
# provider's calls go through the seam gate.
SDK_CLIENTS = {
    "agent_framework_openai": ("client", "openai."),
    "agent_framework_foundry": ("client", "openai."),
    "agent_framework_anthropic": ("anthropic_client", "anthropic."),
    "agent_framework_gemini": ("_genai_client", "google.genai."),
    "agent_framework_ollama": ("client", "ollama."),
    "agent_framework_bedrock": ("_bedrock_client", "botocore."),
}


def check_hooks() -> None:
    """Raises `ConfigError` if the installed framework has changed a name that guarding depends on."""
    for hook in HOOKS:
        hook.check()
    parsed = ("_value", "_value_parsed")
    for instance, names in (
        (PIPELINE.check()(), ("_middleware",)),
        (ChatResponse(), parsed),
        (AgentResponse(), parsed),
    ):
        for name in names:
            if not hasattr(instance, name):
                raise LIBRARY.changed(f"{type(instance).__name__}.{name} is gone")


def members_of(pipeline: Any) -> list[Any]:
    members: list[Any] = pipeline._middleware
    return members


def given_value(response: ChatResponse[Any] | AgentResponse[Any]) -> Any:
    """The structured value that a response already holds. Reading `value` would parse one and keep it."""
    return response._value


def forget_value(response: ChatResponse[Any] | AgentResponse[Any]) -> None:
    response._value, response._value_parsed = None, False


def validated_arguments(
    tool: FunctionTool, arguments: Any, context: FunctionInvocationContext | None
) -> Mapping[str, Any]:
    """What the tool's function will get: "900" has become 900 if it takes a number."""
    if context is None:
        return tool._prepare_arguments(arguments)
    return tool._prepare_context_arguments(context, arguments)
