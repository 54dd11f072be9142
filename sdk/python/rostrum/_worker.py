"""The worker's process: its start, its event loop and its exit."""

import asyncio
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from typing import Any, NoReturn, ParamSpec, TypeVar

from . import _printing
from ._attempt import Attempt, current
from ._connection import Connection, Message, encode
from ._errors import Waiting
from ._task import Task, read_task

_P = ParamSpec("_P")
_T = TypeVar("_T")

_PROTOCOL = 1
_SECONDS_TO_EXIT = 1

_USAGE = """\
This program is a Rostrum worker, which an executor starts. Name it in a roles file:

  roles:
    my-role: {{worker: [python3, {program}]}}

Then run `executor --roles roles.yaml`, or `orchestrator run plan.yaml --roles roles.yaml`."""


def serve(handler: Callable[[Task], object]) -> NoReturn:
    """Runs `handler` for each task, side by side, and exits when the executor is done with this worker.

    What it returns is the output: JSON values, dataclasses and pydantic models. Async handlers share
    one event loop, so they must not block. A plain one has a thread for each task.
    """
    if not callable(handler):
        raise TypeError(f"serve takes a function of a task, not {type(handler).__name__}")
    if asyncio._get_running_loop():
        raise RuntimeError("serve runs an event loop of its own: call it outside any async function")
    # Programs that a handler starts must not take themselves for this worker.
    port, key = os.environ.pop("ROSTRUM_WORKER_PORT", ""), os.environ.pop("ROSTRUM_WORKER_KEY", "")
    if not port or not key:
        print(_USAGE.format(program=sys.argv[0]), file=sys.stderr)
        sys.exit(2)
    connection = Connection(int(port))
    _printing.capture()
    connection.send(encode({"type": "hello", "protocol": _PROTOCOL, "key": key}))
    sys.exit(_Worker(connection, handler).run())


class _Worker:
    def __init__(self, connection: Connection, handler: Callable[[Task], object]) -> None:
        self._connection, self._handler = connection, handler
        self._attempts: dict[object, Attempt] = {}
        self._loop = asyncio.new_event_loop()
        self._status: int | None = None

    def run(self) -> int:
        """Returns the exit status."""
        asyncio.set_event_loop(self._loop)
        self._loop.set_default_executor(_Pool())
        self._loop.set_exception_handler(_report_stray)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            with suppress(ValueError):  # this is not the main thread
                signal.signal(signal.SIGINT, signal.SIG_DFL)  # or it would be taken for one handler's exception
        threading.Thread(target=self._read, name="rostrum-reader", daemon=True).start()
        while self._status is None:
            try:
                self._loop.run_forever()
            except (SystemExit, KeyboardInterrupt):
                # asyncio lets these two out of the loop, as well as giving them to whoever awaits the task that raised.
                if not self._attempts:
                    raise
        return self._status

    def _read(self) -> None:
        """Has a thread, so that it sees the connection close however stuck the loop is."""
        try:
            for message in self._connection.messages():
                self._loop.call_soon_threadsafe(self._receive, message)
                del message  # or an idle worker would keep its last task
            self._status = 0
        except Exception:
            traceback.print_exc()
            self._status = 1
        self._loop.call_soon_threadsafe(self._loop.stop)
        time.sleep(_SECONDS_TO_EXIT)  # for the program's own clean-up, such as `atexit`
        os._exit(self._status)

    def _receive(self, message: Message) -> None:
        task_id = message.get("id")
        if attempt := self._attempts.get(task_id):
            attempt.receive(message)
        elif message["type"] == "task":
            attempt = self._attempts[task_id] = Attempt(self._connection, task_id, lambda: self._attempts.pop(task_id))
            attempt.start(self._handler, read_task(message["task"], attempt))
        elif message["type"] == "ping":
            self._connection.send(encode({"type": "pong"}))
        elif message["type"] == "unreadable":
            self._connection.send(encode({"type": "end", "id": task_id, "error": message["error"], "permanent": True}))


class _Pool(ThreadPoolExecutor):
    """Serves `asyncio.to_thread` and `run_in_executor`, and counts their work as the calling task's."""

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        attempt = current.get()

        def run() -> _T:
            current.set(attempt)
            return fn(*args, **kwargs)

        work = super().submit(Context().run, run)
        if attempt:
            attempt.watch(work)
        return work


def _report_stray(loop: asyncio.AbstractEventLoop, details: dict[str, Any]) -> None:
    """Reports an exception that nothing awaited, unless it is a wait."""
    if isinstance(details.get("exception"), Waiting):
        return
    if sys.version_info >= (3, 12):
        loop.default_exception_handler(details)
    else:  # the context is whichever was current when the exception was collected: perhaps another task's
        Context().run(loop.default_exception_handler, details)
