"""Sends what a handler prints to its own task's log."""

import io
import os
import sys
from collections.abc import Callable
from typing import Any

from ._attempt import current


def capture() -> None:
    """Changes the streams in place, so that it reaches whatever already holds one, such as a `logging` handler."""
    streams = [s for s in {sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__} if isinstance(s, io.TextIOWrapper)]
    for stream in streams:
        # Text that was held back would reach the buffer later, perhaps within a task that didn't print it.
        stream.reconfigure(line_buffering=True, write_through=True)
    for stream in streams:
        _divert(stream, str.__str__)
    for buffer in {stream.buffer for stream in streams}:
        _divert(buffer, lambda data: bytes(memoryview(data)))
    os.register_at_fork(after_in_child=lambda: current.set(None))  # a child has no connection


def _divert(stream: Any, convert: Callable[[Any], str | bytes]) -> None:
    original: Callable[[Any], int] = stream.write

    def write(data: Any) -> int:
        attempt = current.get()
        if attempt is None or attempt.ended:
            return original(data)
        printed = convert(data)
        attempt.log(printed)
        return len(printed)

    stream.write = write
