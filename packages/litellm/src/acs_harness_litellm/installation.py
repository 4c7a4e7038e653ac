"""The one line."""

from __future__ import annotations

from acs_harness import Guard
from acs_harness.adapter import guard_or_default
from acs_harness_litellm import caches, live_sessions, models, runs  # noqa: F401
from acs_harness_litellm.patches import PATCHES


def install(guard: Guard | None = None) -> None:
    """Judge every model call that this process makes through LiteLLM. Replaces any Guard installed before."""
    activate(runs.Installation(guard_or_default(guard), runs.identify_from_arguments))


def activate(installation: runs.Installation) -> None:
    PATCHES.install()
    runs.installed = installation


def deactivate() -> None:
    """For tests. The patches stay, and do nothing."""
    runs.installed = None
