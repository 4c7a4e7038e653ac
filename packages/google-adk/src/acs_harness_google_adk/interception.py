"""Gates one method on every instance of a base class.

The gate goes on as the method is looked up. So it covers classes defined later, mixins and methods set on
an instance, and a call to `super()` does not meet it a second time.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from acs_harness.adapter import Hook, current_run, wrap_attribute
from acs_harness_google_adk.hooks import module_of

# Takes the instance and its bound method, and gives what to call instead.
Gate = Callable[[Any, Any], Any]


def intercept(gates: Mapping[Hook, Gate]) -> None:
    """Each hook names a method of the same class."""
    by_name: dict[str, Gate] = {}
    for hook, gate in gates.items():
        hook.check()
        class_name, _, method = hook.target.partition(":")[2].partition(".")
        owner, by_name[method] = getattr(import_module(module_of(hook)), class_name), gate

    def gating(look_up: Callable[[Any, str], Any]) -> Callable[[Any, str], Any]:
        def wrapper(self: Any, name: str) -> Any:
            found = look_up(self, name)
            # Outside a Run, a test's mock must stay a mock.
            if name not in by_name or not (inspect.isroutine(found) or (callable(found) and current_run())):
                return found
            gated = by_name[name](self, found)
            return found if gated is found else functools.wraps(found)(gated)

        return wrapper

    wrap_attribute(owner, "__getattribute__", gating)


def defined_by(method: Any) -> str | None:
    """The name of the ADK class whose own code this method is. None for anyone else's code."""
    function = getattr(method, "__func__", None)
    if not str(getattr(function, "__module__", "")).startswith("google.adk."):
        return None
    return str(getattr(function, "__qualname__", "")).partition(".")[0]
