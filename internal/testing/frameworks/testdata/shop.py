"""What the Python variants share."""

from collections.abc import Awaitable, Callable
from pathlib import Path

import rostrum

ORDERS = {"A1": "shipped", "B2": "packed", "C3": "delivered"}

Tool = Callable[[str], Awaitable[str]]


def serve(answer: Callable[[rostrum.Task, list[Tool]], Awaitable[str]]) -> None:
    """Gives `answer` its tools, and writes the name of any exception that leaves it to a file named for the run."""

    async def handle(task: rostrum.Task) -> str:
        async def find_order(order: str) -> str:
            """Say where an order is."""
            return ORDERS[order]

        async def refund(order: str) -> str:
            """Refund an order."""
            return "refunded" if await task.approve(f"Refund order {order}?") else "refused"

        try:
            return await answer(task, [find_order, refund])
        except BaseException as error:
            Path(f"{task.run}.exception").write_text(type(error).__name__)
            raise

    rostrum.serve(handle)
