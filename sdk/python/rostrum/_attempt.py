"""One task in this worker: its calls to the executor, what is running for it, and its end."""

import asyncio
import codecs
import inspect
import itertools
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any

from ._connection import Connection, Message, encode
from ._errors import Permanent, Waiting, failure

current: ContextVar["Attempt | None"] = ContextVar("rostrum.attempt", default=None)
_within: ContextVar[tuple["Attempt", int] | None] = ContextVar("rostrum.within", default=None)

_LOG_PIECE = 1 << 20

# It grows whenever none is idle, since a pool smaller than the slots would leave tasks waiting.
_threads = ThreadPoolExecutor(sys.maxsize, "rostrum")


class Attempt:
    """Calls may come from any thread and any event loop. `start` and `receive` belong to the worker's loop."""

    def __init__(self, connection: Connection, task_id: object, on_end: Callable[[], object]) -> None:
        self.ended = False
        self.unawaited: dict[object, str] = {}
        self._connection, self._id, self._on_end = connection, task_id, on_end
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._numbers = itertools.count(1)
        self._lock = threading.RLock()
        self._open: dict[int, Future[Any]] = {}
        # Once no reply can come, this makes the exception that every call raises.
        self._refusal: Callable[[], BaseException] | None = None
        self._handler: asyncio.Task[None] | None = None
        self._onces: dict[int, asyncio.Task[Any] | None] = {}
        self._pooled: set[Future[Any]] = set()
        # The handler, each `once` and each thread holds back the end.
        self._holds = 1
        self._end = b""

    def start(self, handler: Callable[..., object], task: object) -> None:
        self._starting = asyncio.create_task(self._handle(handler, task))  # the loop keeps only a weak reference

    def receive(self, message: Message) -> None:
        match message["type"]:
            case "reply":
                if reply := self._open.pop(message["call"], None):
                    with suppress(InvalidStateError):  # its caller has left
                        reply.set_result(message)
            case "wait":
                self._refuse(Waiting)
            case "cancel":
                self._cancel()
            case "unreadable":
                self._refuse(partial(Permanent, message["error"]))

    def log(self, text: str | bytes) -> None:
        if isinstance(text, bytes):
            text = self._decoder.decode(text)
        for start in range(0, len(text), _LOG_PIECE):
            self.send("log", text=text[start : start + _LOG_PIECE])

    def send(self, kind: str, **fields: object) -> None:
        self._connection.send(encode({"type": kind, "id": self._id, **fields}))

    async def call(self, kind: str, **fields: object) -> Any:
        reply = await self._request(kind, next(self._numbers), f"what was given to {kind}", fields | self._enclosing())
        return reply.get("value")

    async def once(self, name: str, function: Callable[[], object], arguments: str) -> Any:
        call, what = next(self._numbers), f"the result of once({name!r})"
        self._hold()
        self._onces[call] = asyncio.current_task()
        try:
            try:
                reply = await self._request("once", call, "the name", {"name": name, "arguments": arguments} | self._enclosing())
                if not reply.get("run"):
                    return reply.get("value")
                outer = _within.set((self, call))
                try:
                    value = await self._invoke(function)
                finally:
                    _within.reset(outer)
                saved = self._request("save", call, what, {"value": value})
            except BaseException:
                self.send("drop", call=call)
                raise
            return (await saved).get("value")
        finally:
            del self._onces[call]
            self._release()

    def watch(self, work: Future[Any]) -> None:
        """Notes work in the loop's pool of threads. A cancel doesn't stop it, so the end then waits for it."""
        self._pooled.add(work)
        work.add_done_callback(self._pooled.discard)

    async def _handle(self, handler: Callable[..., object], task: object) -> None:
        current.set(self)
        # Only now may it be cancelled: a task that is cancelled before its first step runs no code, and would send no end.
        self._handler = asyncio.current_task()
        end = {"type": "end", "id": self._id}
        try:
            if self._refusal:
                raise self._refusal()
            output = await self._invoke(handler, task)
            for name in self.unawaited.copy().values():
                raise Permanent(f"task.{name}(...) was never awaited")
            self._end = encode(end | {"output": output}, "the output")
        except BaseException as error:  # even SystemExit is only this task's
            self._end = encode(end | failure(error))
            if self._refusal not in (Waiting, asyncio.CancelledError):
                self.log(_traceback(error))
            self._cancel_onces()
        finally:
            self._release()

    async def _invoke(self, function: Callable[..., object], *args: object) -> object:
        result = function(*args) if _is_async(function) else await self._in_thread(partial(function, *args))
        return await result if inspect.isawaitable(result) else result

    async def _in_thread(self, function: Callable[[], object]) -> object:
        # An exception travels as a result: a future would refuse StopIteration, and mistake CancelledError.
        outcome: Future[tuple[object, BaseException | None]] = Future()
        outcome.set_running_or_notify_cancel()

        def run() -> None:
            try:
                outcome.set_result((function(), None))
            except BaseException as error:
                outcome.set_result((None, error))

        _threads.submit(copy_context().run, run)
        self._hold_until(outcome)
        result, error = await asyncio.wrap_future(outcome)
        if error is not None:
            raise error
        return result

    def _enclosing(self) -> dict[str, object]:
        within = _within.get()
        return {"within": within[1]} if within and within[0] is self else {}

    def _request(self, kind: str, call: int, what: str, fields: Message) -> asyncio.Future[Message]:
        """Has sent the call by the time that it returns."""
        line = encode({"type": kind, "id": self._id, "call": call, **fields}, what)
        reply: Future[Message] = Future()
        with self._lock:
            if self._refusal:
                raise self._refusal()
            self._open[call] = reply
        self._connection.send(line)
        return asyncio.wrap_future(reply)

    def _refuse(self, refusal: Callable[[], BaseException]) -> None:
        with self._lock:
            self._refusal, replies, self._open = refusal, self._open, {}
        for reply in replies.values():
            with suppress(InvalidStateError):  # its caller has left
                if refusal is asyncio.CancelledError:
                    reply.cancel()
                else:
                    reply.set_exception(refusal())

    def _cancel(self) -> None:
        for work in self._pooled.copy():
            self._hold_until(work)
        if self._end:
            self._cancel_onces()
        elif self._handler:
            self._handler.cancel()
        self._refuse(asyncio.CancelledError)

    def _cancel_onces(self) -> None:
        for task in set(self._onces.copy().values()):
            # A second cancel would cut its clean-up short. Python 3.10 doesn't say whether there has been one.
            if task and not getattr(task, "cancelling", bool)():
                with suppress(RuntimeError):  # it was on a loop of the handler's own, which has closed
                    task.get_loop().call_soon_threadsafe(task.cancel)

    def _hold(self) -> None:
        with self._lock:
            self._holds += 1

    def _hold_until(self, work: Future[Any]) -> None:
        self._hold()
        work.add_done_callback(lambda _: self._release())

    def _release(self) -> None:
        with self._lock:
            self._holds -= 1
            if self._holds or self.ended:
                return
            self.ended = True
        self._refuse(asyncio.CancelledError)
        self._on_end()
        self._connection.send(self._end)
        self._end = b""


def _is_async(function: Callable[..., object]) -> bool:
    while isinstance(function, partial):
        function = function.func
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _traceback(error: BaseException) -> str:
    """Starts at the user's code."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))
