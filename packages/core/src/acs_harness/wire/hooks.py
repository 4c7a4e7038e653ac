"""Every name in an HTTP library that the wire gate wraps or relies on. MAPPING.md says why."""

from __future__ import annotations

from importlib.util import find_spec

from acs_harness.patching import Hook, Library


def _httpx_hooks(library: Library) -> tuple[Hook, ...]:
    return tuple(
        Hook(library, f"{library.name}:{client}._send_single_request", ["request"])
        for client in ("Client", "AsyncClient")
    )


# By the module whose import sets them off: the file in `stacks`, and the arguments of its `wrap`.
STACKS: dict[str, tuple[str, tuple[Hook, ...]]] = {
    "httpx": ("httpx", _httpx_hooks(Library("httpx", ">=0.28.1,<1"))),
    "httpx2": ("httpx", _httpx_hooks(Library("httpx2", ">=2.18,<3"))),
}
HOOKS = tuple(hook for _, hooks in STACKS.values() for hook in hooks)


def check_hooks() -> list[str]:
    """The names of the client libraries that are installed. Raises `ConfigError` if one has changed."""
    installed = [hook for hook in HOOKS if find_spec(hook.library.name) is not None]
    for hook in installed:
        hook.check()
    return list(dict.fromkeys(hook.library.name for hook in installed))
