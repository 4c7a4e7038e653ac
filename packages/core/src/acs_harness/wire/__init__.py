"""The wire gate: judges each model request as it leaves an HTTP client."""

from __future__ import annotations

from functools import partial
from importlib import import_module

from acs_harness.runtime.patching import when_imported
from acs_harness.wire.hooks import STACKS


def install_wire_gate() -> None:
    """Wrap each client library that is loaded, and each other one when it is. None is imported for this."""
    for module in STACKS:
        when_imported(module, partial(_wrap, module))


def _wrap(module: str) -> None:
    stack, hooks = STACKS[module]
    for hook in hooks:
        hook.check()
    import_module(f"acs_harness.wire.stacks.{stack}").wrap(*hooks)
