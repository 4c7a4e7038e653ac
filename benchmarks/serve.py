"""Decisions a second of `acs-harness serve`, over replies a second of a bare Starlette JSON echo."""

from __future__ import annotations

import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks import servers
from benchmarks.envelopes import CallEnvelopes, check_allowed
from benchmarks.measure import Figure, Rounds, Side, Target
from benchmarks.workload import NO_RULES, TEN_RULES

ROUNDS, CONNECTIONS, CALLS_EACH = 50, 8, 3
_HEAD = (
    b"POST /acs HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
)
_OK = re.compile(rb"HTTP/1.1 200 .*?content-length: (\d+).*?\r\n\r\n", re.DOTALL)


def figures() -> Iterator[Figure]:
    for label, policy in (("no rules", NO_RULES), ("ten rules", TEN_RULES)):
        # Rates are the inverse of times.
        yield _rounds(policy).figure(label, Target(0.5, at_least=True), lambda serve, echo: (echo, serve))


def _rounds(policy: Path) -> Rounds:
    with servers.guardian(policy) as guardian, servers.app("echo") as echo:
        envelopes = CallEnvelopes(guardian)
        with load(guardian, envelopes, check_allowed) as ours, load(echo, envelopes, len) as theirs:
            return Rounds(ROUNDS, serve=ours, echo=theirs)


@contextmanager
def load(origin: str, envelopes: CallEnvelopes, check: Callable[[bytes], object]) -> Iterator[Side]:
    """Plain sockets and envelopes signed beforehand, since an HTTP client would be slower than the server."""

    def one_round() -> list[float]:
        queues = [
            [_HEAD % len(body) + body for _ in range(CALLS_EACH) for body in envelopes.fresh()]
            for _ in connections
        ]
        replies = []
        started = time.perf_counter()
        for turn in range(2 * CALLS_EACH + 1):
            for connection, queue in zip(connections, queues, strict=True):
                if turn:
                    replies.append(_read_reply(connection))
                if turn < len(queue):
                    connection.sendall(queue[turn])
        elapsed = time.perf_counter() - started
        for reply in replies:
            check(reply)
        return [elapsed / len(replies)]

    with ExitStack() as stack:
        address = ("127.0.0.1", urlsplit(origin).port)
        connections = [stack.enter_context(socket.create_connection(address, 60)) for _ in range(CONNECTIONS)]
        yield one_round


def _read_reply(connection: socket.socket) -> bytes:
    data = b""
    while chunk := connection.recv(65536):
        data += chunk
        if (head := _OK.match(data)) and len(data) - head.end() == int(head[1]):
            return data[head.end() :]
    raise RuntimeError(f"The server hung up after sending {data!r}")
