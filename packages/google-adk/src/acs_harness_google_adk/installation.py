"""The one line."""

from __future__ import annotations

from typing import Any, Self

from google.adk.plugins.base_plugin import BasePlugin

from acs_harness import ConfigError, Guard
from acs_harness.adapter import guard_around, guard_or_default
from acs_harness_google_adk import memories, models, runs, services, tools  # noqa: F401
from acs_harness_google_adk.patches import FRAMEWORK, PATCHES


class ACSPlugin(BasePlugin):
    """Puts an app's model calls, tools and messages before a Guardian, from any place in the plugin list.

    ADK's callbacks miss helper calls and can be overruled by later ones. So the plugin only marks the
    runners to guard, and the gates sit around the runner, the models and the tools themselves.
    """

    def __init__(self, guard: Guard | None = None) -> None:
        super().__init__(name=runs.PLUGIN_NAME)
        self.guard = guard_or_default(guard)
        self._has_default_guard = guard is None
        PATCHES.install()

    async def before_agent_callback(self, **_: Any) -> None:
        _require_run()

    async def before_model_callback(self, **_: Any) -> None:
        _require_run()

    async def before_tool_callback(self, **_: Any) -> None:
        _require_run()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Through the constructor, so that the process that loads a deployed app gets its gates."""
        if not self._has_default_guard:
            raise ConfigError(
                "A Guard cannot be pickled. Use ACSPlugin() with no argument, and set its environment "
                "variables where the app is loaded."
            )
        return type(self), ()


def _require_run() -> None:
    if guard_around(FRAMEWORK) is None:
        raise ConfigError(
            "This agent carries ACSPlugin but is not inside a guarded run, so it would go unjudged. "
            "Start it with Runner.run_async, Runner.run or Runner.run_debug."
        )
