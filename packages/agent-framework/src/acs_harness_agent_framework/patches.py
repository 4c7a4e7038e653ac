"""The library that the adapter patches, and the private names that several of its files read."""

from __future__ import annotations

from acs_harness.adapter import Library, Patches

FRAMEWORK = "agent-framework"
PATCHES = Patches({"agent_framework": Library("agent-framework-core", ">=1.26,<2")})

PATCHES.read_attributes(
    "agent_framework:{Chat,Agent}Response.{_value,_value_parsed}",
    why="A copy of structured output, which is dropped on a redaction",
)
