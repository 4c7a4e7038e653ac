"""Every name in the SDK that the adapter wraps, and every private one that it reads. MAPPING.md says why."""

from __future__ import annotations

import sys

from agents.tool_context import ToolContext

from acs_harness.adapter import Hook, Library

AGENTS = Library("openai-agents", ">=0.28,<1")
_OPENAI = Library("openai", ">=3.48,<4")


def _internal(target: str, *parameters: str) -> Hook:
    return Hook(AGENTS, f"agents.run_internal.{target}", parameters)


RUN = Hook(AGENTS, "agents.run:AgentRunner.run", ["starting_agent", "input"])
RUN_STREAMED = Hook(AGENTS, "agents.run:AgentRunner.run_streamed", ["starting_agent", "input"])
STREAMING_LOOP = Hook(
    AGENTS, "agents.run:start_streaming", ["starting_input", "streamed_result", "run_state"]
)
END_OF_STREAM = Hook(AGENTS, "agents.result:QueueCompleteSentinel")
INPUT_GUARDRAIL = Hook(AGENTS, "agents.guardrail:InputGuardrail.run")

MAIN_MODEL = _internal("run_loop:get_model", "agent", "run_config")
MODEL_TIMEOUT = Hook(AGENTS, "agents.util._error_tracing:get_current_task_model_timeout_error")
COMPACT = Hook(_OPENAI, "openai.resources.responses:AsyncResponses.compact", ["model", "input"])

FUNCTION_TOOL = _internal(
    "tool_execution:_invoke_function_tool_with_metadata", "function_tool", "context", "arguments"
)
FUNCTION_RESULT = Hook(
    AGENTS, "agents.tool:_FunctionToolInvocationResult", ["output", "is_sdk_generated_error"]
)
FUNCTION_FAILURE = Hook(
    AGENTS, "agents.tool:maybe_invoke_function_tool_failure_error_function", ["function_tool", "error"]
)
MCP_RESULT = Hook(AGENTS, "agents.mcp.util:MCPUtil._extract_custom_data", ["result"])
MCP_FAILED = Hook(AGENTS, "agents.mcp._compat:result_is_error", ["result"])
SHELL = _internal("tool_actions:ShellAction.execute", "call")
SHELL_OUTPUT = _internal("tool_execution:normalize_shell_output", "entry")
LOCAL_SHELL = _internal("tool_actions:LocalShellAction.execute", "call")
CUSTOM_TOOL = _internal("tool_actions:CustomToolAction.execute", "call")
PATCH = _internal("tool_actions:ApplyPatchAction.execute", "call")
PATCH_RESULT = _internal("tool_execution:normalize_apply_patch_result", "result")
COMPUTER = _internal("tool_actions:ComputerAction._execute_action_and_capture", "computer", "tool_call")
HANDOFFS = _internal("turn_resolution:execute_handoffs", "run_handoffs")

FINAL_OUTPUT = _internal(
    "turn_resolution:execute_final_output_step",
    "public_agent",
    "new_response",
    "new_step_items",
    "final_output",
)
FINAL_TEXT = _internal("error_handlers:format_final_output_text", "agent", "final_output", "data_redacted")
OUTPUT_SCHEMA = _internal("turn_preparation:get_output_schema", "agent")

# The parameters of `get_response` and `stream_response`, in order.
MODEL_PARAMETERS = (
    "system_instructions",
    "input",
    "model_settings",
    "tools",
    "output_schema",
    "handoffs",
    "tracing",
    "previous_response_id",
    "conversation_id",
    "prompt",
)

HOOKS: tuple[Hook, ...] = (
    *(RUN, RUN_STREAMED, STREAMING_LOOP, END_OF_STREAM, INPUT_GUARDRAIL, MAIN_MODEL, COMPACT),
    *(FUNCTION_TOOL, FUNCTION_RESULT, FUNCTION_FAILURE, MCP_RESULT, MCP_FAILED, HANDOFFS),
    *(SHELL, SHELL_OUTPUT, LOCAL_SHELL, CUSTOM_TOOL, PATCH, PATCH_RESULT, COMPUTER),
    *(FINAL_OUTPUT, FINAL_TEXT, OUTPUT_SCHEMA, MODEL_TIMEOUT),
    Hook(AGENTS, "agents:Model.get_response", MODEL_PARAMETERS),
    Hook(AGENTS, "agents:Model.stream_response", MODEL_PARAMETERS),
    Hook(AGENTS, "agents:OpenAIResponsesModel._get_client"),
    Hook(AGENTS, "agents:OpenAIResponsesModel._prompt_owns_model", ["prompt"]),
    Hook(AGENTS, "agents:OpenAIChatCompletionsModel._get_client"),
    Hook(AGENTS, "agents:FunctionTool._output_type_adapter"),
    Hook(AGENTS, "agents:RunState._conversation_id"),
    Hook(AGENTS, "agents:RunResultStreaming", ["_event_queue", "_original_input"]),
)

# Modes that keep a model busy where no call can be judged. Each is checked when its module is imported.
UNJUDGEABLE: dict[Hook, str] = {
    Hook(AGENTS, "agents.realtime.session:RealtimeSession.__aenter__"): "a realtime session",
    Hook(AGENTS, "agents.realtime.openai_realtime:OpenAIRealtimeWebSocketModel.connect"): "a realtime model",
    Hook(AGENTS, "agents.voice.models.openai_stt:OpenAISTTModel.create_session"): "live transcription",
    Hook(AGENTS, "agents.voice.models.openai_tts:OpenAITTSModel._stream_realtime"): "realtime speech",
    Hook(AGENTS, "agents.extensions.experimental.codex.exec:CodexExec.run"): "the Codex program",
    Hook(
        AGENTS,
        "agents.extensions.experimental.hosted_multi_agent.model:OpenAIHostedMultiAgentModel._fetch_response",
    ): "a hosted multi-agent model",
}


def module_of(hook: Hook) -> str:
    return hook.target.partition(":")[0]


def check_hooks() -> None:
    """Raises `ConfigError` if the installed SDK has changed one of the names."""
    for hook in (*HOOKS, *(hook for hook in UNJUDGEABLE if module_of(hook) in sys.modules)):
        hook.check()
    if not hasattr(ToolContext(None, tool_name="", tool_call_id="", tool_arguments=""), "_custom_data"):
        raise AGENTS.changed("ToolContext._custom_data is gone")
