"""Reaches the Guardian's package, which the core does not depend on."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType

from acs_harness.errors import ConfigError

_GUARDIAN = "acs_harness_guardian"


def import_guardian(needed_by: str, submodule: str = "") -> ModuleType:
    try:
        return import_module(_GUARDIAN + submodule)
    except ModuleNotFoundError as error:
        if error.name != _GUARDIAN:
            raise
        raise ConfigError(
            f"{needed_by} needs the acs-harness-guardian package. "
            "In a checkout of acs-harness, run: pip install ./packages/core ./packages/guardian"
        ) from None
