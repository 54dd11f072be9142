"""What a task's calls return."""

from collections.abc import Callable, Coroutine, Generator
from typing import Any, NoReturn, TypeVar

from ._attempt import Attempt
from ._errors import Permanent

_T = TypeVar("_T")


class Call(Coroutine[Any, Any, _T]):
    """A coroutine that fails its task unless it is awaited. A plain one is true, so `if task.approve(...)` would ask nobody."""

    def __init__(self, attempt: Attempt, name: str, start: Callable[[], Coroutine[Any, Any, _T]]) -> None:
        self._attempt, self._name, self._start = attempt, name, start
        self._started: Coroutine[Any, Any, _T] | None = None
        attempt.unawaited[self] = name

    def __bool__(self) -> NoReturn:
        raise Permanent(f"task.{self._name}(...) must be awaited; in a plain function, give it to asyncio.run")

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("cr_"):  # which anyio reads, to tell whether it has started
            raise AttributeError(f"task.{self._name}(...) has no {name}: await it first")
        return getattr(self._coroutine(), name)

    def __await__(self) -> Generator[Any, None, _T]:
        return self._coroutine().__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine().send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine().throw(*error)

    def close(self) -> None:
        self._coroutine().close()

    def _coroutine(self) -> Coroutine[Any, Any, _T]:
        if self._started is None:
            self._started = self._start()
            del self._attempt.unawaited[self]
        return self._started
