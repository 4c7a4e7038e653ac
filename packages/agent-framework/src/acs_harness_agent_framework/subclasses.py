"""Wraps the right definition of a method that subclasses override, so that each call is gated once."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

# Called as gate(instance, bound original, *args, **kwargs).
Gate = Callable[..., Any]

_OWNER = "_acs_harness_owner"
_lock = threading.RLock()


def gate_first(kind: type, name: str, gate: Gate) -> None:
    """Gate the definition that a call enters first. One that it reaches through `super()` is left alone."""
    if (owner := _first_owner(kind, name)) is not None:
        _wrap(owner, name, gate, first_only=True)


def last_owner(kind: type, name: str) -> type | None:
    """The class whose definition does the work: the first that does not hand on to `super()`."""
    for owner in kind.__mro__:
        if name in vars(owner):
            code = getattr(inspect.unwrap(vars(owner)[name]), "__code__", None)
            if code is None or not ("super" in code.co_names or "__class__" in code.co_freevars):
                return owner
    return None


def gate_definition(owner: type, name: str, gate: Gate) -> None:
    _wrap(owner, name, gate, first_only=False)


def gate_instance(instance: object, name: str, gate: Gate) -> None:
    """For a callable that is not a method of the instance's class."""
    with _lock:
        original = getattr(instance, name)
        if getattr(original, _OWNER, None) != id(instance):
            gated = functools.partial(gate, instance, original)
            setattr(gated, _OWNER, id(instance))
            setattr(instance, name, gated)


def _first_owner(kind: type, name: str) -> type | None:
    for owner in kind.__mro__:
        if name in owner.__dict__:
            return owner
    return None


def _wrap(owner: type, name: str, gate: Gate, *, first_only: bool) -> None:
    with _lock:
        original = vars(owner)[name]
        # `functools.wraps` copies this mark, so it also shows through someone else's wrapper.
        if getattr(original, _OWNER, None) is owner or getattr(original, "__isabstractmethod__", False):
            return

        def gated(self: object, /, *args: Any, **kwargs: Any) -> Any:
            bound = _bind(original, self)
            if first_only and _first_owner(type(self), name) is not owner:
                return bound(*args, **kwargs)
            return gate(self, bound, *args, **kwargs)

        async def gated_coroutine(self: object, /, *args: Any, **kwargs: Any) -> Any:
            return await gated(self, *args, **kwargs)

        wrapper = gated_coroutine if inspect.iscoroutinefunction(original) else gated
        functools.update_wrapper(wrapper, original)
        setattr(wrapper, _OWNER, owner)
        setattr(owner, name, wrapper)


def _bind(definition: Any, instance: object) -> Any:
    return definition.__get__(instance, type(instance)) if hasattr(definition, "__get__") else definition
