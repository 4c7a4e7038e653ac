"""Wraps other libraries' names, and refuses to go on when one of them has changed."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from acs_harness.errors import ConfigError

_WRAPPED_BY = "_acs_harness_wrapped_by"


@dataclass(frozen=True)
class Library:
    """A distribution, and the range of its versions that we support."""

    name: str
    supported: str

    def changed(self, what: str) -> ConfigError:
        from importlib.metadata import PackageNotFoundError, version

        try:
            installed = f"{self.name} {version(self.name)}"
        except PackageNotFoundError:
            installed = self.name
        return ConfigError(
            f"acs-harness cannot guard {installed}, because {what}. "
            f"Install {self.name}{self.supported}, or a newer acs-harness."
        )


@dataclass(frozen=True)
class Hook:
    """A name that we depend on: "module:Class.attribute", and the parameters that it must have."""

    library: Library
    target: str
    parameters: Sequence[str] = ()

    def check(self) -> Any:
        """The named object, or a `ConfigError`."""
        owner, name = self.locate()
        found = getattr(owner, name)
        if self.parameters:
            try:
                present = dict(inspect.signature(found).parameters)
            except (TypeError, ValueError):
                present = {}
            # Another library's `(*args, **kwargs)` wrapper hides the parameters, and passes them all on.
            kinds = [parameter.kind for name, parameter in present.items() if name != "self"]
            if kinds == [inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD]:
                return found
            if missing := [parameter for parameter in self.parameters if parameter not in present]:
                raise self.library.changed(f"{self.target} no longer takes {', '.join(missing)}")
        return found

    def wrap(self, make_wrapper: Callable[[Any], Any]) -> None:
        """Put `make_wrapper(original)` in the name's place, once however often this is called."""
        self.check()
        wrap_attribute(*self.locate(), make_wrapper)

    def locate(self) -> tuple[Any, str]:
        """The module or class that holds the name, and the name."""
        module, _, path = self.target.partition(":")
        *parents, name = path.split(".")
        try:
            owner: Any = functools.reduce(getattr, parents, import_module(module))
            getattr(owner, name)
        except (ImportError, AttributeError):
            raise self.library.changed(f"{self.target} is gone") from None
        return owner, name


_lock = threading.RLock()


def wrap_attribute(owner: Any, name: str, make_wrapper: Callable[[Any], Any]) -> None:
    """Once for each `make_wrapper`, which is known by its qualified name."""
    author = f"{make_wrapper.__module__}.{make_wrapper.__qualname__}"
    with _lock:
        original = getattr(owner, name)
        authors = getattr(original, _WRAPPED_BY, ())
        if author not in authors:
            wrapper = functools.wraps(original)(make_wrapper(original))
            setattr(wrapper, _WRAPPED_BY, (*authors, author))
            setattr(owner, name, wrapper)


class _ImportWatcher:
    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callable[[], None]]] = {}
        self._finding = threading.local()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Other import hooks also ask every finder, this one included.
        if name not in self.callbacks or getattr(self._finding, name, False):
            return None
        setattr(self._finding, name, True)
        try:
            specs = (
                finder.find_spec(name, path, target)
                for finder in sys.meta_path
                if hasattr(finder, "find_spec")
            )
            spec = next((spec for spec in specs if spec is not None), None)
        finally:
            setattr(self._finding, name, False)
        if spec is not None and spec.loader is not None:
            spec.loader = _CallingLoader(spec.loader, self.callbacks[name])  # type: ignore[assignment]
        return spec


class _CallingLoader:
    def __init__(self, loader: Any, callbacks: list[Callable[[], None]]) -> None:
        self._loader = loader
        self._callbacks = callbacks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__ is not None:
            module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in self._callbacks:
            callback()


_watcher = _ImportWatcher()


def when_imported(module: str, callback: Callable[[], None]) -> None:
    """Call now if the module is loaded, and whenever it is loaded later. An error fails that import."""
    with _lock:
        if callback not in _watcher.callbacks.setdefault(module, []):
            _watcher.callbacks[module].append(callback)
        if _watcher not in sys.meta_path:
            sys.meta_path.insert(0, _watcher)
    if module in sys.modules:
        # This waits if another thread is half way through the import.
        import_module(module)
        callback()
