"""The exceptions that steer a task, and how any exception is reported."""

import math
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

# The executor masks an error and then shortens it. A cut near its start could leave part of a secret.
_LONGEST_ERROR = 1 << 20


class Permanent(Exception):
    """Fails the step at once, whatever retries it has left."""


class RetryAfter(Exception):
    """Fails the attempt, and replaces the step's backoff this once. It still spends a retry."""

    def __init__(self, message: str, seconds: float | timedelta) -> None:
        super().__init__(message, seconds)
        self.seconds = seconds.total_seconds() if isinstance(seconds, timedelta) else float(seconds)
        if not math.isfinite(self.seconds):
            raise ValueError(f"RetryAfter needs a finite number of seconds, not {seconds}")

    def __str__(self) -> str:
        return str(self.args[0])


class Waiting(BaseException):
    """Leaves the handler, which starts from its top when the task can go on. Let it pass.

    It is no `Exception`, because some frameworks catch those from a tool and carry on.
    """


def failure(error: BaseException) -> dict[str, Any]:
    """Returns the fields of the `end` message of a handler that raised `error`."""
    related = list(_related(error, set()))
    permanent = next((e for e in related if isinstance(e, Permanent)), None)
    retry = next((e for e in related if isinstance(e, RetryAfter)), None)
    if _members(error):  # a group's own text only counts its members
        error = permanent or retry or next((e for e in related if not _members(e)), error)
    fields: dict[str, Any] = {"error": _summary(error)}
    if permanent:
        fields["permanent"] = True
    elif retry:
        fields["retry_after"] = max(retry.seconds, 0)
    return fields


def _members(error: BaseException) -> tuple[BaseException, ...]:
    # By name, since on Python 3.10 groups come from a backport.
    is_group = any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__)
    return tuple(getattr(error, "exceptions", ())) if is_group else ()


def _related(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        for member in _members(error):
            yield from _related(member, seen)
        error = error.__cause__


def _summary(error: BaseException) -> str:
    try:
        text = str(error)[:_LONGEST_ERROR].strip()
    except Exception:  # the task must end even if its exception can't be printed
        text = ""
    if text and isinstance(error, Permanent | RetryAfter):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
