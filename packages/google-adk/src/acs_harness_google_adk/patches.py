"""The libraries that the adapter patches, and what its files share to tell ADK's own code from a user's."""

from __future__ import annotations

from typing import Any

from acs_harness.adapter import Library, Patches, is_from

FRAMEWORK = "google-adk"
PATCHES = Patches(
    {"google.adk": Library("google-adk", ">=2.17.1,<3"), "google.genai": Library("google-genai", ">=3.12.0")}
)


def defined_by(definition: Any) -> str | None:
    """The name of the ADK class whose own code this method is. None for anyone else's code."""
    name: str = getattr(definition, "__qualname__", "")
    return name.partition(".")[0] if is_from(definition, "google.adk") else None
