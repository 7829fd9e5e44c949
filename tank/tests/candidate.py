"""A server on loopback that plays the pod."""

import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress

# Given the connection and the request's number, which is 0 for the warm-up.
Behaviour = Callable[[socket.socket, int], None]


def reply(status: int = 200, headers: str = "") -> Behaviour:
    return send(f"HTTP/1.1 {status} Whatever\r\n{headers}Content-Length: 2\r\n\r\nok".encode())


def send(data: bytes) -> Behaviour:
    return lambda connection, _: connection.sendall(data)


def repeat(start: bytes, piece: bytes, pause: float) -> Behaviour:
    """Goes on until the client hangs up."""

    def behave(connection, _):
        connection.sendall(start)
        while True:
            connection.sendall(piece)
            time.sleep(pause)

    return behave


def stay_silent(connection, _):
    connection.recv(1)


def hang_up(_connection, _number):
    """The server closes the connection after any behaviour."""


def in_turn(*behaviours: Behaviour) -> Behaviour:
    """Answers the warm-up well, and then takes the behaviours in a cycle."""
    return lambda connection, n: (behaviours[(n - 1) % len(behaviours)] if n else reply())(connection, n)


class Candidate:
    def __init__(self, behaviour: Behaviour, address: str = "127.0.0.1", tls: ssl.SSLContext | None = None):
        self.address = address
        # The head of each connection's request, which is empty if there was none.
        self.heads: list[bytes] = []
        self._behaviour = behaviour
        self._tls = tls
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self._listener = socket.create_server((address, 0), family=family, backlog=1024)
        self.port = self._listener.getsockname()[1]
        self._threads: list[threading.Thread] = []
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def refuse(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.refuse()
        self._acceptor.join()
        self._listener.close()
        for thread in self._threads:
            thread.join(10)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                thread = threading.Thread(target=self._serve, args=(connection, len(self._threads)), daemon=True)
                self._threads.append(thread)
                thread.start()

    def _serve(self, plain: socket.socket, number: int) -> None:
        with suppress(OSError), self._tls.wrap_socket(plain, server_side=True) if self._tls else plain as connection:
            head = b""
            while not head.endswith(b"\r\n\r\n") and (data := connection.recv(65536)):
                head += data
            self.heads.append(head)
            self._behaviour(connection, number)
