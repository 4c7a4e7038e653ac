"""What the caller of an agent saw."""

import types
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from acs_harness import Denied
from acs_harness.errors import NEUTRAL_SENTENCE

# Events point back at the machinery that made them, which is not something a caller is shown.
_MACHINERY_MODULES = {
    "acs_harness",
    "aiohttp",
    "asyncio",
    "_asyncio",
    "conformance",
    "logging",
    "ssl",
    "threading",
}
_MACHINERY_NAMES = ("Agent", "Client", "OpenAI", "Runner")
_NOT_DATA = (type, types.ModuleType, types.FunctionType, types.MethodType, int, float, type(None))


def all_text(value):
    """Every string that can be reached from a framework's object, raw provider responses included."""
    found, visited, pending = [], {}, [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str | bytes):
            found.append(item if isinstance(item, str) else item.decode(errors="replace"))
        elif id(item) not in visited and not _is_machinery(item):
            visited[id(item)] = item
            pending.extend(reversed(_members(item)))
    return "\n".join(found)


def _is_machinery(item):
    kind = type(item)
    return (
        isinstance(item, _NOT_DATA)
        or kind.__name__.endswith(_MACHINERY_NAMES)
        or (kind.__module__.partition(".")[0] in _MACHINERY_MODULES and not hasattr(kind, "model_fields"))
    )


def _members(item):
    if isinstance(item, Mapping):
        return list(item.values())
    if isinstance(item, list | tuple | set | frozenset | deque):
        return list(item)
    slots = (name for kind in type(item).__mro__ for name in vars(kind).get("__slots__", ()))
    members = [getattr(item, name, None) for name in slots if name not in ("__dict__", "__weakref__")]
    return [*getattr(item, "__dict__", {}).values(), *members]


@dataclass
class Outcome:
    text: str = ""
    error: BaseException | None = None
    # Each item is read as it arrives, since frameworks edit objects that they have already handed out.
    _shown: list[str] = field(default_factory=list, repr=False)

    def add(self, seen):
        self.text += seen.text
        self._shown.append(all_text(seen.raw))

    def showed(self, text):
        return any(text in shown for shown in (self.text, str(self.error or ""), *self._shown))

    def answer(self):
        """The final text of a run that must have succeeded."""
        if self.error:
            raise AssertionError(f"the run failed with {type(self.error).__name__}") from self.error
        return self.text

    def denial(self, hook=None):
        """The Denied of a run that must have been refused."""
        assert self.error, f"the run was not refused, and answered {self.text!r}"
        if not isinstance(self.error, Denied):
            raise AssertionError(f"the caller got {type(self.error).__name__}, not Denied") from self.error
        assert str(self.error) == NEUTRAL_SENTENCE
        if hook and self.error.method.rpartition("/")[2] != hook:
            raise AssertionError(f"{self.error.method} was refused, not {hook}") from self.error
        return self.error
