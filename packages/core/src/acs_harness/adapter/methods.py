"""Gates a method of a framework's base class in every class that implements it."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, aclosing, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from types import MethodType
from typing import Any, Literal

from acs_harness.adapter.subclasses import for_every_subclass
from acs_harness.adapter.variables import setting
from acs_harness.runs.current import current_frame
from acs_harness.runtime.patching import wrap_attribute

Function = Callable[..., Any]
# Which of a method's definitions meets the gate:
#   "first"   the one that a call enters first, so that `super()` is not gated again
#   "last"    the one that does the work, below those that only hand on to `super()`
#   "lookup"  whatever the instance gives for the name, for objects that we never see before they are called
Position = Literal["first", "last", "lookup"]

_GATED = "_acs_harness_gate"
_SENDING: ContextVar[MethodCall | None] = ContextVar("acs_harness_sending", default=None)
_lock = threading.RLock()


@dataclass(frozen=True, repr=False)
class MethodCall:
    """One call of a method, which has not been made yet. Calling this object makes it.

    `call["messages"]` is an argument by the base class's name for it, however it was passed, or None.
    """

    instance: Any
    name: str
    # A function, or any other descriptor, that is bound to `instance`.
    definition: Any
    # The base class's names for the leading parameters, in order.
    parameters: Sequence[str]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __call__(self) -> Any:
        return _bound(self.definition, self.instance)(*self.args, **self.kwargs)

    def __getitem__(self, name: str) -> Any:
        place = self._place_of(name)
        return self.args[place] if isinstance(place, int) else self.kwargs.get(place)

    def changed(self, changes: Mapping[str, Any]) -> MethodCall:
        """With other arguments. "self" names the instance. An empty one that was not passed is left out."""
        instance, args, kwargs = self.instance, list(self.args), dict(self.kwargs)
        for name, value in changes.items():
            if name == "self":
                instance = value
            elif isinstance(place := self._place_of(name), int):
                args[place] = value
            elif place in kwargs or not (value is None or (type(value) in (dict, list) and not value)):
                kwargs[place] = value
        return replace(self, instance=instance, args=tuple(args), kwargs=kwargs)

    def replacing(self, old: Any, new: Any) -> MethodCall:
        """With `new` in the place of each argument that is `old`."""
        args = tuple(new if value is old else value for value in self.args)
        kwargs = {name: new if value is old else value for name, value in self.kwargs.items()}
        return replace(self, args=args, kwargs=kwargs)

    def sending(self) -> AbstractContextManager[None]:
        """In this block the instance's other gated methods, and `super()`, are part of this call."""
        return setting(_SENDING, self)

    def continues(self, outer: MethodCall) -> bool:
        """False for a recursive call, or an override that hands on other arguments: both are judged again."""
        if self.instance is not outer.instance or self.definition is outer.definition:
            return False
        with suppress(Exception):  # Some arguments, such as arrays, cannot be compared.
            return self.name != outer.name or all(
                self[name] is outer[name] or (self[name] or None) == (outer[name] or None)
                for name in self.parameters
            )
        return False

    def _place_of(self, name: str) -> int | str:
        if name in self.kwargs or name not in self.parameters:
            return name
        index = self.parameters.index(name)
        if index < len(self.args):
            return index
        if self.kwargs.keys() <= set(self.parameters):
            return name
        # A subclass may have a name of its own for the parameter.
        own = _positional_names(self.definition)[index : index + 1]
        return own[0] if own and own[0] in self.kwargs and own[0] not in self.parameters else name


def sending_instance() -> Any:
    """The model whose judged call is being made here, or None."""
    call = _SENDING.get()
    return call and call.instance


class MethodGate:
    """Inside a Run, has `handler` make each call of some methods. Outside one they do what they did before.

    `skip` gets a class and one of its definitions, and is true for one that needs no gate.
    """

    def __init__(
        self,
        handler: Callable[[MethodCall], Any],
        names: Sequence[str],
        parameters: Sequence[str],
        position: Position,
        skip: Callable[[type, Any], bool],
    ) -> None:
        self.handler = handler
        self._names, self._parameters, self._position, self._skip = names, parameters, position, skip

    def install(self, base: type) -> None:
        if self._position != "lookup":
            for_every_subclass(base, self.cover_class)
            return

        def gating(look_up: Function) -> Function:
            def wrapper(instance: Any, name: str) -> Any:
                found = look_up(instance, name)
                return self._looked_up(instance, name, found) if name in self._names else found

            return wrapper

        # `wrap_attribute` wraps once for each qualified name, and a class can have several gates.
        gating.__qualname__ += f"({', '.join(self._names)})"
        wrap_attribute(base, "__getattribute__", gating)

    def cover_class(self, kind: type) -> None:
        """Also covers a method that comes from a mixin, or that was assigned since the last time."""
        with _lock:
            for name in self._names:
                owner = _last_owner(kind, name) if self._position == "last" else kind
                if owner and self._needs_gate(owner, found := _definition(owner, name)):
                    setattr(owner, name, self._gated(name, found))

    def cover(self, instance: Any) -> None:
        """For an object that may be of any class, or that may have a method of its own."""
        self.cover_class(type(instance))
        for name in self._names:
            found: Any = getattr(instance, name, None)
            holder = type(getattr(found, "__self__", None))
            if inspect.ismethod(found) and _definition(holder, name) is found.__func__:
                if holder is not type(instance):
                    self.cover_class(holder)
            elif self._needs_gate(type(instance), getattr(found, "__func__", found)):
                setattr(instance, name, MethodType(self._gated(name, staticmethod(found)), instance))

    def call_of(self, instance: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> MethodCall:
        """For a caller that gates a call itself. The method's own gate then leaves it alone."""
        definition = _unbound(getattr(instance, name), instance)
        return MethodCall(instance, name, definition, self._parameters, args, kwargs)

    def _needs_gate(self, kind: type, definition: Any) -> bool:
        return not (
            definition is None
            or getattr(definition, "__isabstractmethod__", False) is True
            # `wraps` copies attributes, so a mere flag would also be on a decorator around our gate.
            or getattr(definition, _GATED, None) is definition
            or self._skip(kind, definition)
        )

    def _looked_up(self, instance: Any, name: str, found: Any) -> Any:
        # Outside a Run, a test's mock must stay a mock.
        if not (inspect.isroutine(found) or (callable(found) and current_frame())):
            return found
        definition = _unbound(found, instance)
        if self._skip(type(instance), definition):
            return found
        return MethodType(self._gated(name, definition), instance)

    def _gated(self, name: str, definition: Any) -> Function:
        def enter(instance: Any, /, *args: Any, **kwargs: Any) -> Any:
            if current_frame() is None:
                return _bound(definition, instance)(*args, **kwargs)
            call, outer = (
                MethodCall(instance, name, definition, self._parameters, args, kwargs),
                _SENDING.get(),
            )
            is_judged = self._position == "first" and outer is not None and call.continues(outer)
            return call() if is_judged else self.handler(call)

        gate = functools.wraps(definition)(shaped(enter, self.handler, definition))
        setattr(gate, _GATED, gate)
        return gate


def is_async(function: Any) -> bool:
    """Also where another library has put a plain wrapper around a coroutine function."""
    return inspect.iscoroutinefunction(function) or (
        inspect.isfunction(function) and inspect.iscoroutinefunction(inspect.unwrap(function))
    )


def shaped(function: Function, handler: Any, original: Any) -> Function:
    """`function`, as the kind of function that `handler` is, or as a coroutine function if `original` is one.

    Frameworks test what kind a function is. And an async call starts only when it is awaited, read or
    entered, which can be in another Run than it was made in.
    """

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        return await result if inspect.isawaitable(result) else result

    async def generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with aclosing(function(*args, **kwargs)) as items:
            async for item in items:
                yield item

    @asynccontextmanager
    async def manager(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        async with function(*args, **kwargs) as value:
            yield value

    if inspect.iscoroutinefunction(handler) or inspect.iscoroutinefunction(original):
        return coroutine
    if inspect.isasyncgenfunction(handler):
        return generator
    return manager if inspect.isasyncgenfunction(getattr(handler, "__wrapped__", None)) else function


def _bound(definition: Any, instance: Any) -> Any:
    bind = getattr(type(definition), "__get__", None)
    return bind(definition, instance, type(instance)) if bind else definition


def _unbound(found: Any, instance: Any) -> Any:
    return found.__func__ if inspect.ismethod(found) and found.__self__ is instance else staticmethod(found)


def _positional_names(definition: Any) -> tuple[str, ...]:
    code = getattr(inspect.unwrap(definition), "__code__", None)
    return code.co_varnames[1 : code.co_argcount] if code and inspect.isfunction(definition) else ()


def _definition(kind: type, name: str) -> Any:
    """As it stands in the class or a base. `inspect.getattr_static` takes ten times as long."""
    for owner in kind.__mro__:
        if name in owner.__dict__:
            return owner.__dict__[name]
    return None


def _last_owner(kind: type, name: str) -> type | None:
    """The first class whose definition does not hand on to `super()`."""
    for owner in kind.__mro__:
        if name in vars(owner):
            code = getattr(inspect.unwrap(vars(owner)[name]), "__code__", None)
            if code is None or not ("super" in code.co_names or "__class__" in code.co_freevars):
                return owner
    return None
