"""One request to a candidate, made as in operator/src/hiring/request.rs.

We open the connection to the pod's IP ourselves and only then speak HTTP over it. No path, header, redirect or proxy
variable can lead anywhere else.
"""

import errno
import os
import re
import socket
import ssl
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Literal

import h11

from yanetes_tank.exercise import Target

BODY_BYTES = 10 * 1024
MAX_HEAD_BYTES = 64 * 1024
READ_BYTES = 4096
OUR_FAULTS = {errno.EADDRNOTAVAIL, errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM}

# A pod's certificate does not name its IP, so, like the kubelet, we check none. We send nothing secret.
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
TLS.check_hostname = False
TLS.verify_mode = ssl.CERT_NONE


@dataclass(frozen=True)
class Answer:
    kind: Literal["answered", "timeout", "unsent", "broken"]
    status: int = 0
    # Lower-case words with spaces between them. None of them comes from the candidate.
    cause: str = ""
    seconds: float = 0


def ask(target: Target, limit: float) -> Answer:
    """The limit, in seconds, is for the whole exchange."""
    started = time.monotonic()
    try:
        status = _exchange(target, started + limit)
    except (OSError, MemoryError, EOFError, h11.RemoteProtocolError) as error:
        return _failure(error, time.monotonic() - started)
    seconds = time.monotonic() - started
    return Answer("answered", status, seconds=seconds) if seconds <= limit else _failure(TimeoutError(), seconds)


def _failure(error: Exception, seconds: float) -> Answer:
    kind: Literal["timeout", "unsent", "broken"] = "broken"
    match error:
        case TimeoutError():
            kind, cause = "timeout", "timed out"
        case MemoryError():
            kind, cause = "unsent", "out of memory"
        case EOFError() | ssl.SSLEOFError():
            cause = "connection closed"
        case ssl.SSLError():
            cause = f"tls {error.reason or 'failed'}"
        case OSError(errno=int(code)):
            kind, cause = "unsent" if code in OUR_FAULTS else "broken", os.strerror(code)
        case _:
            cause = "invalid response"
    return Answer(kind, cause=" ".join(re.findall("[a-z]+", cause.lower())), seconds=seconds)


def _until(deadline: float, connection: socket.socket) -> socket.socket:
    """A socket's timeout starts anew with each call, so each call is given only the time that is left."""
    left = deadline - time.monotonic()
    if left <= 0:
        raise TimeoutError
    connection.settimeout(left)
    return connection


def _exchange(target: Target, deadline: float) -> int:
    with ExitStack() as stack:
        family = socket.AF_INET6 if target.address.version == 6 else socket.AF_INET
        connection = stack.enter_context(socket.socket(family, socket.SOCK_STREAM))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _until(deadline, connection).connect((str(target.address), target.port))
        if target.protocol == "tcp":
            return 0
        if target.protocol == "https":
            connection = stack.enter_context(TLS.wrap_socket(_until(deadline, connection)))
        _until(deadline, connection).sendall(_head(target))
        return _read_status(connection, deadline)


def _head(target: Target) -> bytes:
    host = f"[{target.address}]" if target.address.version == 6 else target.address
    given = [("-".join(word.capitalize() for word in name.split("-")), value) for name, value in target.headers]
    # There is one request and it has no body, whatever a probe's headers say.
    headers = [(name, value) for name, value in given if name not in ("Connection", "Transfer-Encoding")]
    defaults = {"Host": f"{host}:{target.port}", "User-Agent": "yanetes-interview", "Accept": "*/*"}
    headers += [(name, value) for name, value in defaults.items() if name not in dict(given)]
    lines = [f"GET {target.path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers), "Connection: close"]
    return ("\r\n".join(lines) + "\r\n\r\n").encode()


def _read_status(connection: socket.socket, deadline: float) -> int:
    parser = h11.Connection(h11.CLIENT, max_incomplete_event_size=MAX_HEAD_BYTES)
    # h11 refuses to write some headers that the built-in engine sends, so it only reads. It must still see a request.
    parser.send(h11.Request(method="GET", target="/", headers=[("Host", "candidate")]))
    status, unread = None, BODY_BYTES
    try:
        while unread > 0:
            event = parser.next_event()
            if isinstance(event, h11.Response):
                status = event.status_code
            elif isinstance(event, h11.Data):
                unread -= len(event.data)
            elif isinstance(event, h11.EndOfMessage):
                break
            elif event is h11.NEED_DATA:
                data = _until(deadline, connection).recv(min(READ_BYTES, unread))
                if not data:
                    break
                parser.receive_data(data)
    except (OSError, h11.RemoteProtocolError) as error:
        # Like the kubelet, we go by the status once there is one. Many servers hang up without closing TLS.
        if status is None or isinstance(error, TimeoutError):
            raise
    if status is None:
        raise EOFError
    return status
