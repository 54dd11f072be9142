"""Times LangGraph. Takes a database and a payload, reads a workload from each line of input, and prints nanoseconds."""

import json
import operator
import platform
import sqlite3
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from itertools import accumulate
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


def latest(_: str, new: str) -> str:
    return new


class State(TypedDict):
    done: Annotated[int, operator.add]
    result: Annotated[str, latest]


def build(shape: list[int], payload: str, saver: Any) -> Any:
    """Loops over two nodes, because a node for each step would make every checkpoint grow with the graph.

    A layer of several steps must be followed by a layer of one, which joins them.
    """
    width_after = dict(zip(accumulate(shape, initial=0), shape, strict=False))

    def work(_: State) -> State:
        return {"done": 1, "result": payload}

    def next_layer(state: State) -> Any:
        width = width_after.get(state["done"])
        if width is None:
            return END
        return "single" if width == 1 else [Send("branch", state) for _ in range(width)]

    graph = StateGraph(State)
    graph.add_node("single", work)
    graph.add_node("branch", work)
    graph.add_conditional_edges(START, next_layer)
    graph.add_conditional_edges("single", next_layer)
    graph.add_edge("branch", "single")
    return graph.compile(checkpointer=saver)


def measure(shape: list[int], runs: int, width: int, payload: str, saver: Any) -> int:
    graph = build(shape, payload, saver)

    def run(_: int) -> None:
        config = {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": len(shape) + 1}
        state = graph.invoke({"done": 0, "result": ""}, config, durability="sync")
        if state != {"done": sum(shape), "result": payload}:
            raise RuntimeError(f"a run of {sum(shape)} steps ended as {state}")

    with ThreadPoolExecutor(width) as pool:
        start = time.perf_counter_ns()
        list(pool.map(run, range(runs)))
        return time.perf_counter_ns() - start


def main() -> None:
    if sys.argv[1:] == ["--version"]:
        packages = (f"{name} {version(name)}" for name in ("langgraph", "langgraph-checkpoint-sqlite"))
        print(*packages, f"Python {platform.python_version()}", f"SQLite {sqlite3.sqlite_version}", sep=", ")
        return
    database, payload = sys.argv[1:]
    connection = sqlite3.connect(database, check_same_thread=False)
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;")
    saver = SqliteSaver(connection)
    for workload in map(json.loads, sys.stdin):
        print(measure(workload["Shape"], workload["Runs"], workload["Width"], payload, saver), flush=True)


if __name__ == "__main__":
    main()
