"""Serves real models with llama.cpp on loopback, and runs plans against them. See `run`.

Usage: check.py ORCHESTRATOR LLAMA_SERVER SMALL.gguf LARGE.gguf [CHECK...]
"""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
APIS = ("openai", "openai-responses", "anthropic")


def say(text: str) -> None:
    print(f"real-model: {text}", file=sys.stderr, flush=True)


def require(holds: object, fault: str) -> None:
    if not holds:
        sys.exit(f"real-model: {fault}")


@dataclass
class Server:
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    def get(self, path: str) -> str | None:
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
                connection.request("GET", path)
                response = connection.getresponse()
                return response.read().decode() if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None

    def tokens(self) -> int:
        """All that it has read and written, by its own count. That leaves out what came from its cache."""
        counts = re.findall(r"^llamacpp:(?:prompt_tokens|tokens_predicted)_total (\S+)$", self.get("/metrics") or "", re.MULTILINE)
        require(len(counts) == 2, "llama-server's /metrics has no counts of tokens")
        return sum(int(float(count)) for count in counts)


@dataclass
class Checks:
    orchestrator: str
    llama_server: str
    small: str
    large: str
    scratch: Path

    @contextmanager
    def serve(self, model: str, *flags: str) -> Iterator[Server]:
        with socket.socket() as listener:
            listener.bind(("127.0.0.1", 0))
            server = Server(listener.getsockname()[1])
        say(f"serving {Path(model).name}")
        log = self.scratch / "server.log"
        # Greedy sampling in one slot makes a run repeatable on a given machine.
        command = [self.llama_server, "--model", model, "--offline", "--host", "127.0.0.1", "--port", str(server.port)]
        command += ["--ctx-size", "2048", "--parallel", "1", "--temp", "0", "--n-predict", "400", *flags]
        with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
            try:
                deadline = time.monotonic() + 300
                while server.get("/health") is None:
                    require(
                        process.poll() is None and time.monotonic() < deadline,
                        "llama-server didn't become ready:\n" + log.read_text(errors="replace")[-2000:],
                    )
                    time.sleep(0.2)
                yield server
            finally:
                process.kill()

    def cli(self, *args: object, **variables: str) -> subprocess.CompletedProcess[str]:
        # No server or key of the caller's may take part.
        env = {name: value for name, value in os.environ.items() if not name.startswith(("ROSTRUM_", "OPENAI_", "ANTHROPIC_"))}
        env |= {"ROSTRUM_DATA": str(self.scratch / "data"), **variables}
        return subprocess.run([self.orchestrator, *map(str, args)], cwd=HERE, env=env, capture_output=True, text=True, check=False)

    def ends(self, status: str, *args: object, **variables: str) -> Any:
        """Returns the run that the command leaves, which must have this status."""
        done = self.cli(*args, "--json", **variables)
        run = json.loads(done.stdout or "{}")
        require(run.get("status") == status, f"the run's status is {run.get('status')}, not {status}:\n{done.stderr}")
        return run

    def write(self, name: str, value: object) -> Path:
        (self.scratch / name).write_text(json.dumps(value))
        return self.scratch / name

    def roles(self, server: Server, api: str, **agents: dict[str, object]) -> Path:
        return self.write(
            "roles.json",
            {
                "models": {"local": {"api": api, "base_url": server.url, "model": "local", "temperature": 0}},
                "roles": {name: {"agent": {"model": "local", **agent}} for name, agent in agents.items()},
            },
        )

    def plan(self) -> None:
        """Schemas, a fan-out and a review, on the built-in role."""
        with self.serve(self.small) as server:
            run = self.ends("succeeded", "run", "plan.yaml", ROSTRUM_MODEL="openai/local", OPENAI_BASE_URL=server.url)
        require(run["usage"]["input_tokens"] > 0 and run["usage"]["output_tokens"] > 0, "the run recorded no usage")
        verified = self.cli("verify", run["id"])
        require(verified.returncode == 0, verified.stdout + verified.stderr)
        say(f"plan: {json.dumps(run['output'])}")

    def cap(self) -> None:
        """A cap one token short of the work cuts the reply, which is made again, whole, after `resume`."""
        steps = [{"id": "tell", "role": "writer", "prompt": "Give five tips for a first trip by boat.", "retries": 0}]
        plan = {"name": "real-cap", "steps": steps, "output": "${{ steps.tell.output }}"}
        with self.serve(self.small, "--metrics", "--no-cache-prompt") as server:
            free = self.ends(
                "succeeded", "run", self.write("plan.json", plan), "--roles", self.roles(server, APIS[0], writer={"tools": []})
            )
            written, cap = free["usage"]["output_tokens"], server.tokens() - 1
            require(written >= 100, f"a reply of {written} tokens is too short for a cap to cut: the call wouldn't be made")
            for api in APIS:
                roles, before = self.roles(server, api, writer={"tools": []}), server.tokens()
                run = self.ends("paused", "run", self.write("plan.json", plan | {"limits": {"tokens": cap}}), "--roles", roles)
                spent = server.tokens() - before
                require(0 < spent <= cap, f"{api}: the server counted {spent} tokens under a cap of {cap}")
                run = self.ends("succeeded", "resume", run["id"], "--tokens", 4 * cap, "--roles", roles)
                require(run["output"] == free["output"], f"{api}: the output is {run['output']!r}, and with no cap {free['output']!r}")
                counted, total = run["usage"]["input_tokens"] + run["usage"]["output_tokens"], server.tokens() - before
                require(counted == total, f"{api}: the run counted {counted} tokens, and the server {total}")
                say(f"cap: {api} paused at {spent} of {cap} tokens, and finished at {total}")

    def gateway(self) -> None:
        """A program's six calls stop within a cap, and after `resume` only the one that was cut is made again."""
        with self.serve(self.small, "--metrics", "--no-cache-prompt") as server:
            models = {name: {"api": api, "base_url": server.url, "model": "local"} for name, api in (("gpt", APIS[0]), ("claude", APIS[2]))}
            role = {"command": [sys.executable, "program.py"], "models": list(models)}
            roles = self.write("roles.json", {"models": models, "roles": {"own": role}})
            plan = {"name": "real-gateway", "steps": [{"id": "call", "role": "own", "retries": 0}]}
            self.ends("succeeded", "run", self.write("plan.json", plan), "--roles", roles)
            free = server.tokens()
            cap = free * 2 // 3 - 1  # which cuts the fourth
            run = self.ends("paused", "run", self.write("plan.json", plan | {"limits": {"tokens": cap}}), "--roles", roles)
            spent = server.tokens() - free
            require(cap // 2 < spent <= cap, f"the server counted {spent} tokens under a cap of {cap}")
            run = self.ends("succeeded", "resume", run["id"], "--tokens", 4 * cap, "--roles", roles)
            counted, total = run["usage"]["input_tokens"] + run["usage"]["output_tokens"], server.tokens() - free
        require(counted == total, f"the run counted {counted} tokens, and the server {total}")
        require(free < total <= free * 7 // 6, f"the calls took {free} tokens with no cap, and {total} through a pause")
        say(f"gateway: paused at {spent} of {cap} tokens, and finished at {total}; with no cap, {free}")

    def tool(self) -> None:
        """The answer holds a number that only read_file can have given the model."""
        number = re.findall(r"\d+", (HERE / "locker.txt").read_text())[0]
        template = () if os.environ.get("REAL_MODEL_GGUF") else ("--chat-template-file", str(HERE / "tools.jinja"))
        with self.serve(self.large, *template) as server:
            roles = self.roles(server, APIS[0], reader={"tools": ["read"], "limits": {"turns": 3}})
            run = self.ends("succeeded", "run", "tool.yaml", "--roles", roles)
        transcript = self.cli("logs", run["id"], "look").stdout
        require("-> read_file" in transcript and number in run["output"], f"the answer lacks the file's {number}:\n{transcript}")
        say(f"tool:\n{transcript.rstrip()}")


if __name__ == "__main__":
    require(len(sys.argv) >= 5, __doc__)
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(sys.argv[1], sys.argv[2], sys.argv[3], sys.argv[4], Path(folder))
        known = {"plan": checks.plan, "cap": checks.cap, "gateway": checks.gateway, "tool": checks.tool}
        for name in sys.argv[5:] or known:
            require(name in known, f"there is no check {name}: choose from {', '.join(known)}")
            known[name]()
    say("passed")
