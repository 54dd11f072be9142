"""What a handler is given."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypedDict

from . import _json
from ._attempt import Attempt
from ._call import Call
from ._errors import Permanent

_P = ParamSpec("_P")

_LONGEST_STATUS = 1 << 16


class _Finding(TypedDict):
    text: str


class Finding(_Finding, total=False):
    fix: str
    severity: Literal["blocker", "warning"]


class _Verdict(TypedDict):
    approved: bool


class Verdict(_Verdict, total=False):
    """What a handler returns for a task that has a `review`."""

    findings: list[Finding]


class Feedback(TypedDict):
    """One review's rejection."""

    review: str
    findings: list[Finding]


class _Answer(TypedDict):
    question: str
    answer: Any


class Answer(_Answer, total=False):
    """A reply to an earlier attempt. `note` is what came with an approval or a rejection."""

    approval: bool
    note: str


class Review(TypedDict):
    """What a reviewer judges: `candidate` is the step's output, and `brief` its prompt."""

    id: str
    checklist: list[str]
    brief: str
    candidate: Any


class Consult(TypedDict):
    """`brief` is the prompt of the step that asks."""

    brief: str


class _Subtask(TypedDict):
    role: str


class Subtask(_Subtask, total=False):
    """Work for another role."""

    prompt: str
    input: Any


class Result(TypedDict, total=False):
    """A subtask's `output`, or else the `error` that says why it has none."""

    output: Any
    error: str


class ModelAccess(TypedDict):
    """Keyword arguments for a model SDK's client. The key works until the attempt ends."""

    base_url: str
    api_key: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """One attempt at a step.

    `once`, `ask`, `approve` and `delegate` work on any event loop, so a plain handler calls them through `asyncio.run`.
    """

    run: str = ""
    step: str = ""
    role: str = ""
    attempt: int = 1
    """Counts every start, from 1."""
    round: int = 1
    """Counts the rounds of review, from 1."""
    key: str = ""
    """For idempotency: the same through retries, losses and waits, and new for a rework and for each review."""
    goal: str = ""
    """The plan's description."""
    prompt: str = ""
    input: Any = None
    item: Any = None
    needs: dict[str, Any] = field(default_factory=dict)
    """Outputs, by step id."""
    acceptance: list[str] = field(default_factory=list)
    schema: Any = None
    """The JSON Schema that the output must fit."""
    previous: Any = None
    """On a rework, the output that was rejected. `feedback` says why."""
    feedback: list[Feedback] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    delegations: list[list[Result]] = field(default_factory=list)
    consult: Consult | None = None
    """Set when `prompt` is another step's question, and the output is to answer it."""
    review: Review | None = None
    """Set when the task is to judge an output, and to return a verdict."""
    dir: Path
    """The attempt's folder. It is not the working directory, which tasks share."""

    _models: dict[str, ModelAccess] = field(repr=False)
    _attempt: Attempt = field(repr=False)

    @property
    def openai(self) -> ModelAccess:
        """As in `AsyncOpenAI(**task.openai)`."""
        return self._model("openai")

    @property
    def anthropic(self) -> ModelAccess:
        """As in `AsyncAnthropic(**task.anthropic)`."""
        return self._model("anthropic")

    def once(self, name: str, fn: Callable[_P, object], /, *args: _P.args, **kwargs: _P.kwargs) -> Call[Any]:
        """Runs a plain or async function, and saves its result. It returns that as JSON gives it back, even the first time.

        After a loss, a drain, a pause or a wait, the nth call of a name gets the nth result, and `fn` doesn't run. A retry
        or a rework runs it again, and so may a crash just after it, so give `key` to what must not act twice.
        Branches that run side by side may come in another order the next time, so give their calls names of their own.
        """
        if not callable(fn):
            raise TypeError(f"once takes a name, a function and its arguments, and was given a {type(fn).__name__} as the function")
        arguments = _digest([*args, *(part for pair in sorted(kwargs.items()) for part in pair)])
        return Call(self._attempt, "once", partial(self._attempt.once, _text(name, "once's name"), partial(fn, *args, **kwargs), arguments))

    def ask(self, text: str) -> Call[Any]:
        """Returns a person's answer. Until there is one it raises `Waiting`, and the handler later starts from its top."""
        return self._call("ask", text=_text(text, "a question"))

    def approve(self, text: str) -> Call[bool]:
        """Returns whether a person approves. It waits as `ask` does."""
        return self._call("approve", text=_text(text, "a question"))

    def delegate(self, tasks: Iterable[Subtask]) -> Call[list[Result]]:
        """Gives work to other roles, and returns their results in the same order. It waits as `ask` does."""
        return self._call("delegate", tasks=[_checked(task) for task in tasks])

    def log(self, text: object) -> None:
        """Adds a line to the task's log, as `print` does."""
        self._attempt.log(f"{text}\n")

    def status(self, text: object) -> None:
        """Says what the handler is doing now."""
        self._attempt.send("status", text=str(text)[:_LONGEST_STATUS])

    def _call(self, kind: str, **fields: object) -> Call[Any]:
        return Call(self._attempt, kind, partial(self._attempt.call, kind, **fields))

    def _model(self, api: str) -> ModelAccess:
        if api not in self._models:
            raise Permanent(f"role {self.role} has no model with api: {api}; list one under its `models` in the roles file")
        return {"base_url": self._models[api]["base_url"], "api_key": self._models[api]["api_key"]}


_PUBLIC = {f.name for f in fields(Task) if not f.name.startswith("_")}


def read_task(sent: dict[str, Any], attempt: Attempt) -> Task:
    """Fills in the empty fields, which the executor leaves out, and passes over any that are unknown."""
    known = {name: value for name, value in sent.items() if name in _PUBLIC and value is not None}
    known["dir"] = Path(known.get("dir", ""))
    if "review" in known:
        known["review"] = {"checklist": [], "brief": "", "candidate": None} | known["review"]
    if "consult" in known:
        known["consult"] = {"brief": ""} | known["consult"]
    return Task(**known, _models={api: sent[api] for api in ("openai", "anthropic") if sent.get(api)}, _attempt=attempt)


def _digest(arguments: list[object]) -> str:
    """Tells apart calls that come in another order. What is no plain value, such as a client, counts by its type alone."""
    digest = hashlib.sha256()
    for argument in arguments:
        try:
            digest.update(b"Task" if isinstance(argument, Task) else _json.encode([argument]))
        except Exception:
            digest.update(type(argument).__name__.encode())
    return digest.hexdigest()[:16]


# A field of the wrong type would make a line that the executor can't read, which ends every task of the worker.
def _text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a string, not {type(value).__name__}")
    return value


def _checked(task: Subtask) -> Subtask:
    if not isinstance(task, dict) or task.keys() - {"role", "prompt", "input"}:
        raise TypeError("delegate takes a list of dicts with role, prompt and input, and nothing else")
    _text(task.get("role"), "a subtask's role")
    _text(task.get("prompt", ""), "a subtask's prompt")
    return task
