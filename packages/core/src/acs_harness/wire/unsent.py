"""Tells whether a request that failed had yet to leave, so that it cannot have cost anything.

An error's type does not show that: urllib3 calls a slow TLS handshake a read timeout, and transports over
aiohttp call a reset in mid-request a failure to connect. The place where the error was raised does show it.
"""

from __future__ import annotations

from collections.abc import Iterator
from traceback import walk_tb

_HTTPCORE = frozenset({"_connect", "start_tls", "wait_for_connection"})
# By package: the functions that wait for a connection or open one, all before a request's first byte.
# If a library renames one, its failures count as calls that may have run.
_CONNECTING = {
    "aiohttp": frozenset({"connect"}),
    "dspy": frozenset({"_open", "acquire_slot"}),
    "http": frozenset({"connect"}),
    "httpcore": _HTTPCORE,
    "httpcore2": _HTTPCORE,
    "urllib3": frozenset({"connect", "_new_conn", "_get_conn"}),
}


def never_left(error: BaseException) -> bool:
    return any(
        frame.f_code.co_name in _CONNECTING.get(frame.f_globals.get("__name__", "").partition(".")[0], ())
        for cause in _wrapped_in(error)
        for frame, _ in walk_tb(cause.__traceback__)
    )


def _wrapped_in(error: BaseException) -> Iterator[BaseException]:
    """The error and those that it wraps. Its `__context__` is left out, as that may be an earlier attempt."""
    found = [error]
    for outer in found:
        yield outer
        inner = (outer.__cause__, *outer.args)
        found += [one for one in inner if isinstance(one, BaseException) and one not in found]
