"""Declares each name of a framework that an adapter wraps or reads: once, where it is used, with its reason.

A target is `module:Class.name(parameters)`. The parameters are those that the adapter relies on, and
`{one,other}` stands for each of several names.
"""

from __future__ import annotations

import functools
import inspect
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from acs_harness.adapter.methods import Function, MethodCall, MethodGate, Position, is_async, shaped
from acs_harness.adapter.runs import refuse_unjudgeable, with_purpose
from acs_harness.errors import ConfigError
from acs_harness.runtime.flow import Flow, Invoke, run_async, run_sync
from acs_harness.runtime.patching import Hook, Library, when_imported

F = TypeVar("F", bound=Function)
# When a patch is checked and applied:
#   "install"   when the adapter's one line runs
#   "optional"  from then on, as soon as its module is imported. For modules that need an extra
#   "import"    as the adapter is imported, for objects that are built before the one line runs
When = Literal["install", "optional", "import"]


@dataclass(eq=False)
class Patch:
    """One declaration. Calling it calls the object that it names."""

    target: str
    # What the adapter does with the names: "wraps", "gates", "refuses" or "reads".
    action: str
    why: str
    when: When
    hooks: tuple[Hook, ...]
    apply: Callable[[Hook], object] | None

    @functools.cached_property
    def value(self) -> Any:
        return self.hooks[0].check()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.value(*args, **kwargs)


class Patches:
    """All that one adapter declares. `libraries` gives the distribution of each module, by its prefix."""

    def __init__(self, libraries: Mapping[str, Library]) -> None:
        self.libraries = libraries
        self.declared: list[Patch] = []
        self._applied: set[Patch] = set()
        self._checks: list[Callable[[], object]] = []
        self._lock = threading.RLock()

    def check(self) -> None:
        """Raises `ConfigError` if the installed framework has changed one of the names."""
        for patch in self.declared:
            for hook in patch.hooks:
                if patch.when != "optional" or _module_of(hook) in sys.modules:
                    hook.check()
        for check in self._checks:
            check()

    def install(self) -> None:
        """Checks every name, and applies each patch that has not been applied yet."""
        self.check()
        with self._lock:
            for patch in self.declared:
                self._apply(patch)

    def wrap(self, target: str, *, why: str, when: When = "install") -> Callable[[F], F]:
        """Decorates `handler(original, *args, **kwargs)`, which is then called in the original's place.

        A keyword that the handler does not take is passed on whenever it calls `original`.
        """

        def declare(handler: F) -> F:
            self.declare(target, "wraps", why, when, functools.partial(_wrap, lambda _: handler, handler))
            return handler

        return declare

    def wrap_flow(self, target: str, *, why: str) -> Callable[[F], F]:
        """Like `wrap`, for a handler that is a flow, so that it serves a function and its async twin."""

        def declare(handler: F) -> F:
            def driven(original: Any) -> Function:
                drive = run_async if is_async(original) else run_sync
                return lambda *args, **kwargs: drive(handler(*args, **kwargs))

            self.declare(target, "wraps", why, "install", functools.partial(_wrap, driven, handler))
            return handler

        return declare

    def gate(
        self,
        target: str,
        *,
        why: str,
        position: Position = "first",
        also: Sequence[str] = (),
        skip: Callable[[type, Any], bool] = lambda kind, definition: False,
        when: When = "install",
    ) -> Callable[[Callable[[MethodCall], Any]], MethodGate]:
        """Decorates the handler of a `MethodGate`. `also` names methods that only subclasses define."""

        def declare(handler: Callable[[MethodCall], Any]) -> MethodGate:
            hooks = self._hooks_of(target)
            gate = MethodGate(handler, [*map(_name_of, hooks), *also], hooks[0].parameters, position, skip)

            def apply(hook: Hook) -> None:
                hook.check()
                if hook == hooks[0]:
                    gate.install(hook.locate()[0])

            self.declare(target, "gates", why, when, apply)
            return gate

        return declare

    def mark(self, target: str, purpose: str, *, why: str) -> None:
        """Gives a purpose, such as "compaction", to the model calls that a function makes."""

        @self.wrap_flow(target, why=why)
        def marking(original: Function, /, *args: Any, **kwargs: Any) -> Flow[Any]:
            with with_purpose(purpose):
                return (yield Invoke(functools.partial(original, *args, **kwargs)))

    def refuse(
        self, target: str, reasoning: str, *, position: Position | None = None, when: When = "install"
    ) -> None:
        """Refuses, inside a Run, what cannot be judged call by call. With a `position`, in subclasses too."""

        def refusing(proceed: Function, /, *args: Any, **kwargs: Any) -> Any:
            refuse_unjudgeable(reasoning)
            return proceed(*args, **kwargs)

        if position is None:
            self.wrap(target, why=reasoning, when=when)(refusing)
        else:
            self.gate(target, why=reasoning, position=position, when=when)(refusing)
        self.declared[-1].action = "refuses"

    def read(self, target: str, *, why: str, when: When = "install") -> Patch:
        """A private name that the adapter only calls or reads."""
        return self.declare(target, "reads", why, when, None)

    def read_attributes(self, target: str, /, *arguments: Any, why: str, **keywords: Any) -> None:
        """Private attributes that only an instance has. One is made from the arguments, to check them."""
        kind, _, names = target.rpartition(".")
        patch = self.read(kind, why=why)
        patch.target = target

        @self.also_check
        def check() -> None:
            for hook in patch.hooks:
                instance = hook.check()(*arguments, **keywords)
                if gone := [name for name in names_in(names) if not hasattr(instance, name)]:
                    raise hook.library.changed(f"{type(instance).__name__}.{gone[0]} is gone")

    def also_check(self, check: F) -> F:
        """Decorates a function that raises `Library.changed` for a change that no name shows."""
        self._checks.append(check)
        return check

    def declare(
        self, target: str, action: str, why: str, when: When, apply: Callable[[Hook], object] | None
    ) -> Patch:
        """What the other methods are written on. `apply` gets each of the target's names, once."""
        self.declared.append(patch := Patch(target, action, why, when, self._hooks_of(target), apply))
        if when == "import":
            # If the name has changed, `install` says so.
            with suppress(ConfigError):
                self._apply(patch)
        return patch

    def _apply(self, patch: Patch) -> None:
        if patch in self._applied:
            return
        for hook in patch.hooks:
            apply: Callable[[], Any] = functools.partial(patch.apply or Hook.check, hook)
            if patch.when == "optional":
                when_imported(_module_of(hook), apply)
            else:
                apply()
        self._applied.add(patch)

    def _hooks_of(self, target: str) -> tuple[Hook, ...]:
        names, _, listed = target.removesuffix(")").partition("(")
        prefix = max((prefix for prefix in self.libraries if re.match(rf"{prefix}\b", names)), key=len)
        parameters = tuple(re.findall(r"\w+", listed))
        return tuple(Hook(self.libraries[prefix], name, parameters) for name in names_in(names))


def names_in(target: str) -> Iterator[str]:
    """Each name that a target with `{one,other}` in it stands for."""
    if found := re.search(r"\{([^{}]*)\}", target):
        for choice in found[1].split(","):
            yield from names_in(target[: found.start()] + choice.strip() + target[found.end() :])
    else:
        yield target


def _wrap(handler_for: Callable[[Any], Function], declared: Function, hook: Hook) -> None:
    def make_wrapper(original: Any) -> Function:
        handler = _passing_on_new_keywords(handler_for(original), declared)
        return shaped(lambda *args, **kwargs: handler(original, *args, **kwargs), declared, original)

    # A name is wrapped once for each qualified name, so this one must be the handler's.
    make_wrapper.__module__, make_wrapper.__qualname__ = declared.__module__, declared.__qualname__
    owner, name = hook.locate()
    was_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
    hook.wrap(make_wrapper)
    if was_static:
        setattr(owner, name, staticmethod(getattr(owner, name)))


def _passing_on_new_keywords(handler: Function, declared: Function) -> Function:
    """A newer framework may add keywords. Those that the handler does not name go to the original."""
    parameters = inspect.signature(declared).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return handler

    def handle(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        new = {name: kwargs.pop(name) for name in kwargs.keys() - parameters.keys()}

        def with_new(*args: Any, **kwargs: Any) -> Any:
            return original(*args, **kwargs, **new)

        return handler(functools.wraps(original)(with_new) if new else original, *args, **kwargs)

    return handle


def _module_of(hook: Hook) -> str:
    return hook.target.partition(":")[0]


def _name_of(hook: Hook) -> str:
    return re.split("[:.]", hook.target)[-1]
