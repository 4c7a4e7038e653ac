"""A TCP relay on loopback. As a program, it takes its own port, its target's and the delay."""

import socket
import sys
import threading
import time
from contextlib import ExitStack, suppress


class Relay(ExitStack):
    """One address for a service. A new connection goes to the port `target`, and what it sends is delayed."""

    def __init__(self, target, delay=0.0, port=0):
        super().__init__()
        self.target, self._delay = target, delay
        # How many times a client has sent something.
        self.writes = 0
        self._listener = self._closing(socket.create_server(("127.0.0.1", port), backlog=1024))
        self.port = self._listener.getsockname()[1]
        self.url = f"redis://127.0.0.1:{self.port}/0"
        threading.Thread(target=self._accept, daemon=True).start()

    def _closing(self, connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.enter_context(connection)
        self.callback(_shut_down, connection)
        return connection

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._closing(self._listener.accept()[0])
                server = self._closing(socket.create_connection(("127.0.0.1", self.target)))
                for ends in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._pass_on, args=ends, daemon=True).start()

    def _pass_on(self, source, sink, from_client):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                if from_client:
                    self.writes += 1
                    time.sleep(self._delay)
                sink.sendall(data)
        _shut_down(sink)


def _shut_down(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    with Relay(int(sys.argv[2]), float(sys.argv[3]), int(sys.argv[1])):
        threading.Event().wait()
