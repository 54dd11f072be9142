"""Write a Rostrum worker with `serve`, and call an orchestrator with `Client`."""

from ._client import Budget, Client, Question, Run, Step, StoredPlan, Usage
from ._errors import Permanent, RetryAfter, Waiting
from ._http import ClientError, Fault
from ._task import Answer, Consult, Feedback, Finding, ModelAccess, Result, Review, Subtask, Task, Verdict
from ._worker import serve

__all__ = [
    "Answer",
    "Budget",
    "Client",
    "ClientError",
    "Consult",
    "Fault",
    "Feedback",
    "Finding",
    "ModelAccess",
    "Permanent",
    "Question",
    "Result",
    "RetryAfter",
    "Review",
    "Run",
    "Step",
    "StoredPlan",
    "Subtask",
    "Task",
    "Usage",
    "Verdict",
    "Waiting",
    "serve",
]
