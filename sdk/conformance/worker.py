"""The conformance suite's worker in Python. README.md lists the operations."""

import asyncio
import json
import os
import sys
import threading
import urllib.request
from pathlib import Path
from typing import Any

import rostrum


async def evaluate(task: rostrum.Task, program: Any) -> Any:
    match program:
        case ["each", *parts]:
            return [await evaluate(task, part) for part in parts]
        case ["together", *parts]:
            return await asyncio.gather(*(evaluate(task, part) for part in parts))
        case ["by_attempt", *parts]:
            return await evaluate(task, parts[min(task.attempt, len(parts)) - 1])
        case ["catch", part, otherwise]:
            try:
                return await evaluate(task, part)
            except BaseException:
                return await evaluate(task, otherwise)
        case ["once", name, part]:
            return await task.once(name, evaluate, task, part)
        case [operation, *parts]:
            return await perform(task, [operation] + [await evaluate(task, part) for part in parts])
    return program


async def perform(task: rostrum.Task, operation: list[Any]) -> Any:
    match operation:
        case "field", name:
            return getattr(task, name)
        case "ask", text:
            return await task.ask(text)
        case "approve", text:
            return await task.approve(text)
        case "delegate", *tasks:
            return await task.delegate(tasks)
        case "log", text:
            return task.log(text)
        case "status", text:
            return task.status(text)
        case "print", text:
            return print(text)
        case "print_error", text:
            return print(text, file=sys.stderr)
        case "fail", text:
            raise RuntimeError(text)
        case "permanent", text:
            raise rostrum.Permanent(text)
        case "retry_after", text, seconds:
            raise rostrum.RetryAfter(text, seconds)
        case "append", file, line:
            with open(task.dir / file, "a") as lines:
                print(line, file=lines)
            return len((task.dir / file).read_text().splitlines())
        case "await_file", file:
            while not Path(file).exists():
                await asyncio.sleep(0.01)
            return None
        case ("hang",):
            while True:
                try:
                    await asyncio.Event().wait()
                except asyncio.CancelledError:
                    continue
        case ("block",):
            return threading.Event().wait()
        case ("exit",):
            os._exit(1)
        case ("pid",):
            return os.getpid()
        case "env", name:
            return os.environ.get(name)
        case "join", *texts:
            return "".join(texts)
        case "repeat", text, times:
            return text * times
        case ("not_json",):
            return float("nan")
        case ("surrogate",):
            return "a\ud800b"
        case "post", api, path, body:
            return await asyncio.to_thread(post, getattr(task, api), path, body)
    raise rostrum.Permanent(f"there is no such operation as {operation}")


def post(model: rostrum.ModelAccess, path: str, body: object) -> str:
    headers = {"Authorization": f"Bearer {model['api_key']}", "Content-Type": "application/json"}
    request = urllib.request.Request(model["base_url"] + path, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return str(response.read(), "utf-8")


async def handle(task: rostrum.Task) -> Any:
    if task.review:
        return {"approved": task.round > 1, "findings": [{"text": json.dumps(task.review)}]}
    if task.consult:
        return [task.prompt, task.consult]
    return await evaluate(task, task.input)


def call_client(method: str, arguments: list[Any], options: dict[str, Any]) -> object:
    try:
        return {"value": getattr(rostrum.Client(), method)(*arguments, **options)}
    except rostrum.ClientError as error:
        return {"status": error.status, "detail": error.detail, "faults": error.faults}


match sys.argv[1:]:
    case ["broken"]:
        raise ImportError("no_such_module")
    case ["client", method, arguments, options]:
        print(json.dumps(call_client(method, json.loads(arguments), json.loads(options))))
    case _:
        rostrum.serve(handle)
