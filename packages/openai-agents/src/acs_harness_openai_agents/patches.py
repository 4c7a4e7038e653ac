"""The libraries that the adapter patches, and the private names that it reads through an object."""

from __future__ import annotations

from acs_harness.adapter import Library, Patches

PATCHES = Patches({"agents": Library("openai-agents", ">=0.28,<1"), "openai": Library("openai", ">=3.48,<4")})
INTERNAL = "agents.run_internal"

PATCHES.read("agents:OpenAI{Responses,ChatCompletions}Model._get_client", why="Tells where a model sends")
PATCHES.read("agents:OpenAIResponsesModel._prompt_owns_model(prompt)", why="A stored prompt can name a model")
PATCHES.read("agents:FunctionTool._output_type_adapter", why="Shows a tool's result as the model reads it")
PATCHES.read("agents:RunState._conversation_id", why="Names the session of a resumed run")
PATCHES.read("agents:RunResultStreaming(_event_queue, _original_input)", why="Ends or redacts a streamed run")
PATCHES.read_attributes(
    "agents.tool_context:ToolContext._custom_data",
    None,
    **dict.fromkeys(("tool_name", "tool_call_id", "tool_arguments"), ""),
    why="Drops what an MCP extractor took from a result that was redacted",
)
