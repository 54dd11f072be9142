"""The client of an orchestrator's HTTP API."""

import math
import os
import time
import uuid
from collections.abc import Mapping
from typing import Any, Literal, TypedDict, cast
from urllib.parse import quote, urlencode

from ._http import ClientError, Server, may_pass

_LONG_POLL = 30


class Usage(TypedDict, total=False):
    input_tokens: int
    output_tokens: int
    usd: float
    unpriced: bool


class _Step(TypedDict):
    id: str
    role: str
    status: str
    attempts: int
    error: str
    waiting_for: str


class Step(_Step, total=False):
    round: int
    wait: dict[str, Any]
    doing: str
    usage: Usage
    children: list[str]


class _Run(TypedDict):
    id: str
    name: str
    title: str
    labels: dict[str, str]
    status: Literal["queued", "running", "paused", "succeeded", "failed", "cancelled"]
    error: str
    created: str
    output: Any
    usage: Usage
    steps: list[Step]


class Run(_Run, total=False):
    reason: str
    cause: str
    ended: str
    output_bytes: int
    limits: dict[str, float]
    open_questions: int
    priority: int
    trigger: dict[str, Any]


class _Question(TypedDict):
    id: str
    run: str
    step: str
    kind: str
    text: str
    asked: str


class Question(_Question, total=False):
    schema: Any
    candidate: Any
    criteria: list[str]


class _StoredPlan(TypedDict):
    name: str
    revision: int
    enabled: bool
    next: str | None
    applied: str


class StoredPlan(_StoredPlan, total=False):
    source: str
    inputs: dict[str, Any]
    triggers: list[dict[str, Any]]
    firings: list[dict[str, Any]]


class _Budget(TypedDict):
    name: str
    per: Literal["day", "week", "month"]
    usd: float
    tokens: int
    spent: dict[str, float]
    reserved: dict[str, float]
    resets: str
    waiting: int


class Budget(_Budget, total=False):
    zone: str
    labels: dict[str, str]


class Client:
    """Calls one orchestrator, from any thread. Calls block, so an async program uses `asyncio.to_thread`.

    The defaults are `ROSTRUM_SERVER` (or http://127.0.0.1:7420), `ROSTRUM_TOKEN`, `ROSTRUM_CA` and `ROSTRUM_ALLOW_CLEARTEXT`.
    Reads and requests with a key are sent again for `retry_for` seconds while the server is away. A failure is a `ClientError`.
    """

    def __init__(
        self,
        server: str | None = None,
        token: str | None = None,
        *,
        ca: str | None = None,
        allow_cleartext: bool = False,
        retry_for: float = 30,
    ) -> None:
        server = server or os.environ.get("ROSTRUM_SERVER", "").strip() or "http://127.0.0.1:7420"
        token = (token or os.environ.get("ROSTRUM_TOKEN", "")).strip()  # one read from a file may keep its line ending
        self._server = Server(server, token, ca or os.environ.get("ROSTRUM_CA") or None, allow_cleartext)
        self._retry_for = retry_for

    def submit(
        self,
        plan: Mapping[str, Any] | str,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        labels: Mapping[str, str] | None = None,
        priority: int | None = None,
    ) -> Run:
        """Starts a run of a plan, given as a dict or as YAML text. The same key, plan and inputs return the same run.

        `labels` are laid over the plan's, and `priority` replaces its own.
        """
        return self._begin("/v1/runs", key, plan=plan, inputs=inputs or {}, labels=labels, priority=priority)

    def start(
        self,
        name: str,
        inputs: Mapping[str, Any] | None = None,
        *,
        key: str | None = None,
        labels: Mapping[str, str] | None = None,
        priority: int | None = None,
    ) -> Run:
        """Is `submit` for the stored plan of that name."""
        return self._begin(_path("plans", name, "start"), key, inputs=inputs or {}, labels=labels, priority=priority)

    def runs(
        self,
        *,
        labels: Mapping[str, str] | None = None,
        plan: str = "",
        status: str = "",
        search: str = "",
        before: str = "",
        limit: int = 50,
    ) -> list[Run]:
        """Returns the newest runs that pass every filter, without steps and outputs. `before` is the last id of the page before."""
        label = [f"{name}={value}" for name, value in (labels or {}).items()]
        listed = self._read("/v1/runs", label=label, plan=plan, status=status, search=search, before=before, limit=str(limit))
        return cast(list[Run], listed)

    def plans(self) -> list[StoredPlan]:
        """Returns the stored plans in order of name, without their sources and triggers."""
        return cast(list[StoredPlan], self._read("/v1/plans"))

    def plan(self, name: str) -> StoredPlan:
        """Returns a stored plan with its source, its triggers and what those last did."""
        return cast(StoredPlan, self._read(_path("plans", name)))

    def budgets(self) -> list[Budget]:
        """Returns the budgets, with what each has spent in its current period. A cap of 0 is none."""
        return cast(list[Budget], self._read("/v1/budgets"))

    def get(self, run: str) -> Run:
        """Returns a run as it is now."""
        return cast(Run, self._read(_path("runs", run)))

    def wait(self, run: str, *, timeout: float | None = None) -> Run:
        """Returns a run once it has ended, or raises `TimeoutError`. A run that failed is no error: look at its status.

        A pause doesn't end the wait. Nor does an outage, of any length, once the server has answered.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        give_up = time.monotonic() + self._retry_for
        while True:
            began = time.monotonic()
            poll = max(0, min(_LONG_POLL, deadline - began)) if give_up == math.inf else 0
            try:
                path = f"{_path('runs', run)}?steps=false&wait={math.ceil(poll * 1000)}ms"
                now = self._server.request("GET", path, timeout=max(1, min(2 * _LONG_POLL, deadline - began + 1)))
                if now["status"] in ("succeeded", "failed", "cancelled"):
                    return cast(Run, self._server.request("GET", _path("runs", now["id"])))
                if give_up != math.inf:
                    run, give_up = now["id"], math.inf  # by its id from here on, since @latest may move
                    continue
            except ClientError as error:
                if not may_pass(error) or time.monotonic() >= give_up:
                    raise
            if time.monotonic() >= deadline:
                raise TimeoutError(f"run {run} has not ended after {timeout} s")
            # The server answers at once for a run that it has set aside, and while it shuts down.
            time.sleep(max(0, min(began + 0.5, deadline) - time.monotonic()))

    def output(self, run: str, step: str = "") -> Any:
        """Returns the output of a run, or of one of its steps or items."""
        return self._read(_path("runs", run, "output"), step=step)

    def questions(self, run: str = "") -> list[Question]:
        """Returns the open questions of a run and its descendants, or of all runs, oldest first."""
        return cast(list[Question], self._read("/v1/questions", run=run))

    def answer(self, question: str, value: object) -> Run:
        return self._post(_path("questions", question, "answer"), answer=value)

    def approve(self, question: str, note: str = "") -> Run:
        return self._post(_path("questions", question, "approve"), note=note)

    def reject(self, question: str, note: str = "") -> Run:
        """For a review, the note is the finding."""
        return self._post(_path("questions", question, "reject"), note=note)

    def resume(self, run: str, *, tokens: int | None = None, usd: float | None = None) -> Run:
        """Carries on a run that is paused. A limit that is given replaces the run's, and counts from its start."""
        limits = {name: limit for name, limit in {"tokens": tokens, "usd": usd}.items() if limit is not None}
        return self._post(_path("runs", run, "resume"), **limits)

    def cancel(self, run: str) -> Run:
        return self._post(_path("runs", run, "cancel"))

    def signal(self, run: str, name: str, value: object = None, *, key: str | None = None) -> None:
        """Sends a run a signal, which is kept until a step takes it. A repeat with the same key counts once."""
        body = {"value": value, "key": key or str(uuid.uuid4())}
        self._server.request("POST", _path("runs", run, "signals", name), body, retry_for=self._retry_for)

    def _begin(self, path: str, key: str | None, **fields: object) -> Run:
        body = {name: value for name, value in fields.items() if value is not None} | {"key": key or str(uuid.uuid4())}
        return cast(Run, self._server.request("POST", path, body, retry_for=self._retry_for))

    def _read(self, path: str, **query: str | list[str]) -> Any:
        given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
        return self._server.request("GET", f"{path}?{given}" if given else path, retry_for=self._retry_for)

    def _post(self, path: str, **body: object) -> Run:
        return cast(Run, self._server.request("POST", path, body))


def _path(*segments: str) -> str:
    """Keeps any text within its own segment, where the server can refuse it by name."""
    if not all(isinstance(segment, str) for segment in segments):
        raise TypeError('a run or a question is named by its id, as in run["id"], and a plan or a signal by its name')
    return "/v1/" + "/".join(quote(segment or " ", safe="").replace(".", "%2E") for segment in segments)
