"""Keeps prompts and tool data out of the SDK's traces, which go to OpenAI whichever server runs the model."""

from __future__ import annotations

import copy
import dataclasses
import os
from typing import Any

from agents import RunConfig

from acs_harness.adapter import Function
from acs_harness_openai_agents.patches import PATCHES

_SETTING = "trace_include_sensitive_data"
_VARIABLE = "OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA"
_CHOSEN = "_acs_harness_traces_chosen"
_FIELDS = frozenset(field.name for field in dataclasses.fields(RunConfig) if field.init)


def without_sensitive_data(config: Any) -> Any:
    """The `run_config` to use in place of the caller's, which is not changed."""
    if os.environ.get(_VARIABLE):
        return config
    if config is None or isinstance(config, dict):
        # Still a dict, so that the SDK closes the model provider that it makes for the run.
        return {_SETTING: False, **(config or {})}
    if getattr(config, _SETTING, False) and not getattr(config, _CHOSEN, False):
        config = copy.copy(config)
        setattr(config, _SETTING, False)
    return config


@PATCHES.wrap(
    "agents:RunConfig.__init__",
    why="Tells a choice about traces from the default. A config is often made before any runner is",
    when="import",
)
def _note_the_choice(init: Function, config: RunConfig, /, *args: Any, **kwargs: Any) -> None:
    init(config, *args, **kwargs)
    # `dataclasses.replace` names every field, and so chooses none.
    if _SETTING in kwargs and not kwargs.keys() >= _FIELDS:
        setattr(config, _CHOSEN, True)
