"""A scripted executor, for what the real one can't be made to send, or doesn't show."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
from collections import defaultdict
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
TIMEOUT = 600  # tests pass 200 MiB, and a busy machine takes tens of times as long as an idle one


class Executor:
    """Starts a worker whose source defines `handle`, and keeps each task's log."""

    def __init__(self, case, source):
        self._logs = defaultdict(list)
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115 (the case closes it)
        case.addCleanup(self._printed.close)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(TIMEOUT)
            env = {"PYTHONPATH": str(PACKAGE), "ROSTRUM_WORKER_PORT": str(listener.getsockname()[1]), "ROSTRUM_WORKER_KEY": "k"}
            program = f"import asyncio, os, sys, threading, time, rostrum\n{textwrap.dedent(source)}\nrostrum.serve(handle)"
            self.process = subprocess.Popen(
                [sys.executable, "-B", "-c", program],
                env=os.environ | env,
                stdin=subprocess.PIPE,
                stdout=self._printed,
                stderr=self._printed,
            )
            case.addCleanup(self.process.communicate)
            case.addCleanup(self.process.kill)
            self._socket, _ = listener.accept()
        self._socket.settimeout(TIMEOUT)
        self._lines = self._socket.makefile("rb")
        case.addCleanup(self.close)
        case.assertEqual(self.next(), {"type": "hello", "protocol": 1, "key": "k"})

    def close(self):
        self._lines.close()
        self._socket.close()

    def write(self, data):
        self._socket.sendall(data)

    def send(self, kind, task_id, **fields):
        self.write(json.dumps({"type": kind, "id": task_id, **fields}).encode() + b"\n")

    def start(self, task_id, value=None):
        self.send("task", task_id, task={"role": "own", "dir": "/", "input": value})

    def run(self, value=None):
        """Returns the next message after a task has started, less its id and type."""
        self.start(0, value)
        return {name: field for name, field in self.next().items() if name not in ("id", "type")}

    def read(self):
        line = self._lines.readline()
        message = json.loads(line.decode()) if line else {"type": "closed"}
        if message["type"] == "log":
            self._logs[message["id"]].append(message["text"])
        return message

    def next(self):
        """Returns the next message that is no log."""
        while (message := self.read())["type"] == "log":
            pass
        return message

    def log(self, task_id):
        return "".join(self._logs[task_id])

    def await_log(self, task_id, text):
        while text not in self.log(task_id):
            message = self.read()
            assert message["type"] == "log", message

    def release(self):
        """Lets a handler past `input()`."""
        self.process.stdin.write(b"\n")
        self.process.stdin.flush()

    def printed(self):
        """Returns what has reached the worker's real streams."""
        return os.pread(self._printed.fileno(), 1 << 20, 0).decode()
