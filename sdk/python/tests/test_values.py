import json
import sys
import unittest
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from pathlib import PurePosixPath
from uuid import UUID

from rostrum import Permanent, RetryAfter, Waiting
from rostrum._connection import encode
from rostrum._errors import failure

if sys.version_info >= (3, 11):
    from builtins import BaseExceptionGroup
else:

    class BaseExceptionGroup(BaseException):
        """As in the backport that libraries use."""

        def __init__(self, message, exceptions):
            super().__init__(message)
            self.exceptions = exceptions


class Colour(Enum):
    RED = "red"


class Model:
    """Has what is used of a pydantic model."""

    def model_dump(self, *, mode):
        return {"mode": mode}


@dataclass
class Box:
    content: object


def caused(error, cause):
    error.__cause__ = cause
    return error


class Values(unittest.TestCase):
    def test_they_are_spelled_as_by_pydantic(self):
        for value, want in [
            (Box([Box(Model())]), {"content": [{"content": {"mode": "json"}}]}),
            (Colour.RED, "red"),
            (Box({Colour.RED: ({date(2030, 1, 2): None},)}), {"content": {"red": [{"2030-01-02": None}]}}),
            (datetime(2030, 1, 2, 3, 4, 5, tzinfo=timezone.utc), "2030-01-02T03:04:05Z"),
            (datetime(2030, 1, 2, 3, 4, 5, 600000), "2030-01-02T03:04:05.600000"),
            (date(2030, 1, 2), "2030-01-02"),
            (time(3, 4), "03:04:00"),
            (timedelta(), "PT0S"),
            (timedelta(days=400), "P1Y35D"),
            (timedelta(days=1, minutes=2, seconds=10.5), "P1DT2M10.5S"),
            (-timedelta(seconds=30), "-PT30S"),
            (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
            (Decimal("1.10"), "1.10"),
            (PurePosixPath("a/b"), "a/b"),
            ("a\ud800b\U0001f600", "a\ufffdb\U0001f600"),
        ]:
            with self.subTest(repr(value)):
                self.assertEqual(json.loads(encode({"value": value}).decode())["value"], want)

    def test_what_cannot_be_json_is_a_permanent_failure(self):
        cycle = Box(None)
        cycle.content = cycle
        for value in (float("nan"), {1}, b"bytes", cycle, {(1, 2): 3}, Box, Model):
            with self.subTest(value), self.assertRaisesRegex(Permanent, "^the output can't be JSON: ."):
                encode({"output": value}, "the output")


class Failures(unittest.TestCase):
    def test_they_steer_from_within_groups_and_causes(self):
        class Unprintable(Exception):
            def __str__(self):
                raise ValueError

        loop = KeyError()
        for error, want in [
            (ValueError("two\n  lines"), {"error": "ValueError: two\n  lines"}),
            (ValueError("x" * (2 << 20)), {"error": "ValueError: " + "x" * (1 << 20)}),
            (Unprintable(), {"error": "Unprintable"}),
            (caused(loop, loop), {"error": "KeyError"}),
            (Permanent(), {"error": "Permanent", "permanent": True}),
            (RetryAfter("busy", timedelta(minutes=1)), {"error": "busy", "retry_after": 60}),
            (RetryAfter("late", -1), {"error": "late", "retry_after": 0}),
            (caused(OSError("tool"), RetryAfter("busy", 2)), {"error": "OSError: tool", "retry_after": 2}),
            (BaseExceptionGroup("", [BaseExceptionGroup("", [OSError("first")]), OSError()]), {"error": "OSError: first"}),
            (
                BaseExceptionGroup("", [RetryAfter("busy", 2), BaseExceptionGroup("", [Permanent("no")])]),
                {"error": "no", "permanent": True},
            ),
        ]:
            with self.subTest(want):
                self.assertEqual(failure(error), want)

    def test_a_delay_must_be_finite(self):
        with self.assertRaisesRegex(ValueError, "finite"):
            RetryAfter("never", float("inf"))

    def test_a_wait_passes_a_catch_of_exceptions(self):
        self.assertNotIsInstance(Waiting(), Exception)
