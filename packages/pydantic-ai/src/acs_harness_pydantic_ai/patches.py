"""The library that the adapter patches, and the private names that it reads through an object."""

from __future__ import annotations

from acs_harness.adapter import Library, Patches

PATCHES = Patches({"pydantic_ai": Library("pydantic-ai-slim", ">=2.82,<3")})

for _target, _why in {
    "agent:Agent._effective_root_capability": "Finds an agent's Guards",
    "agent:_PreparedAgentRun(graph_deps)": "Finds the Run of an agent run",
    "_agent_graph:GraphAgentDeps(cancellation)": "Finds the Run of an agent run",
    "tools:RunContext(_cancellation)": "Finds the Run of an agent run",
    "_tool_execution:_ToolCallProcessor(ctx)": "Finds the Run of an agent run",
    "_agent_graph:GraphAgentState(message_history)": "Puts a redacted response in the history",
    "run:AgentRun._result_override": "Puts a redacted result in the run's place",
    "result:AgentStream(_run_ctx, _raw_stream_response, _output_validators)": "Judges a streamed output",
    "models._continuation:_ContinuationStreamedResponse(model, run_context)": "Marks the main call",
    "models:StreamedResponse.{_finished,_parts_manager}": "Passes a judged stream on",
    "tool_manager:ToolManager._wrap_error_as_failed(name, call, error)": "Refuses an external tool's call",
}.items():
    PATCHES.read(f"pydantic_ai.{_target}", why=_why)
