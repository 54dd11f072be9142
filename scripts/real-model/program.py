"""A user's program, for check.py's `gateway`: it calls each of the three APIs, streamed and not."""

import json
import os
import urllib.request

QUESTION = "Give five tips for a first trip by boat."
MESSAGES = [{"role": "user", "content": QUESTION}]
CALLS = (
    ("OPENAI", "/chat/completions", {"model": "gpt", "messages": MESSAGES}),
    ("OPENAI", "/responses", {"model": "gpt", "input": QUESTION}),
    ("ANTHROPIC", "/v1/messages", {"model": "claude", "messages": MESSAGES, "max_tokens": 400}),
)

for maker, path, body in CALLS:
    for stream in (False, True):
        headers = {"Authorization": "Bearer " + os.environ[f"{maker}_API_KEY"]}
        request = urllib.request.Request(os.environ[f"{maker}_BASE_URL"] + path, json.dumps(body | {"stream": stream}).encode(), headers)
        with urllib.request.urlopen(request) as reply:
            reply.read()
