"""Lines of JSON, to and from the executor."""

import json
import os
import re
import socket
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import _json
from ._errors import Permanent

Message = dict[str, Any]

_LONGEST_MESSAGE = 65 << 20


def encode(message: Message, what: str = "the message") -> bytes:
    """Returns a line that the executor can read, or raises Permanent, which names the value as `what`."""
    try:
        line = _json.encode(message) + b"\n"
    except Exception as error:
        raise Permanent(f"{what} can't be JSON: {error}") from error
    if len(line) > _LONGEST_MESSAGE:
        raise Permanent(f"{what} is too large: {len(line) >> 20} MiB of JSON, and the limit is 64 MiB")
    return line


class Connection:
    """Any thread may send. Nothing is queued, so what was sent outlives a crash, and a flood takes no memory."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=None)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sending = threading.RLock()  # a signal handler may print
        # A forked child would otherwise keep the connection open after the worker has died.
        os.register_at_fork(after_in_child=self._close_in_child)

    def send(self, line: bytes) -> None:
        with self._sending, suppress(OSError):  # the reader meets the same fault, and ends the worker
            self._socket.sendall(line)

    def messages(self) -> Iterator[Message]:
        """Yields what the executor sends, until the connection closes."""
        with suppress(OSError), self._socket.makefile("rb", 1 << 16) as lines:
            while (line := lines.readline()).endswith(b"\n"):
                message = _decode(line)
                del line  # it may be hundreds of MiB
                yield message

    def _close_in_child(self) -> None:
        self._sending = threading.RLock()
        if (descriptor := self._socket.detach()) >= 0:
            os.close(descriptor)


def _decode(line: bytes) -> Message:
    try:
        message: Message = json.loads(line.decode(errors="replace"))
    except (ValueError, RecursionError) as error:
        # Sound JSON can be past Python's limits on depth and digits, which must fail only the task that it is for.
        found = re.search(rb'"id":\s*(\d+|"[^"]*")', line[:200])
        if not found:
            raise
        return {"type": "unreadable", "id": json.loads(found[1]), "error": f"Python can't read what the task was sent: {error}"}
    return message
