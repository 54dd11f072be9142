"""Requests to an orchestrator, and its refusals."""

import ipaddress
import json
import os
import ssl
import time
import urllib.request
from collections.abc import Sequence
from http.client import HTTPException, IncompleteRead
from typing import Any, TypedDict
from urllib.parse import urlsplit

from . import _json

_FAILURE_MARK = b"\x1erostrum-failure:"


class Fault(TypedDict):
    """Something wrong at one place in a plan."""

    line: int
    column: int
    message: str


class ClientError(Exception):
    """A refusal by the server, with its HTTP `status`; or, with status 0, the lack of an answer."""

    def __init__(self, status: int, detail: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(status, detail, faults)
        self.status, self.detail, self.faults = status, detail, list(faults)

    def __str__(self) -> str:
        return self.detail


def may_pass(error: ClientError) -> bool:
    """Reports whether the same request could succeed later."""
    return error.status in (0, 502, 503, 504) and not isinstance(error.__cause__, ssl.SSLCertVerificationError)


class Server:
    def __init__(self, url: str, token: str, ca: str | None, allow_cleartext: bool) -> None:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"server {url!r} is not a URL such as http://127.0.0.1:7420")
        local = _is_loopback(parts.hostname)
        allow_cleartext = allow_cleartext or os.environ.get("ROSTRUM_ALLOW_CLEARTEXT", "").lower() in ("1", "t", "true")
        if parts.scheme == "http" and not local and not allow_cleartext:
            raise ValueError(
                f"server {url} would get the token in clear text: use https, or set ROSTRUM_ALLOW_CLEARTEXT=1 if the network is trusted"
            )
        self._url, self._token = url.rstrip("/"), token
        # It has no handler for redirects, so the token goes to this server alone.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        if parts.scheme == "https":
            self._opener.add_handler(urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca)))
        if not local:
            self._opener.add_handler(urllib.request.ProxyHandler())

    def request(self, method: str, path: str, body: object = None, *, retry_for: float = 0, timeout: float = 120) -> Any:
        """Sends the request again for `retry_for` seconds while the server is away."""
        data = None if body is None else _json.encode(body)
        deadline, pause = time.monotonic() + retry_for, 0.05
        while True:
            try:
                return self._send(method, path, data, timeout)
            except ClientError as error:
                if not may_pass(error) or time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            pause = min(2 * pause, 1)

    def _send(self, method: str, path: str, data: bytes | None, timeout: float) -> Any:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        try:
            with self._opener.open(urllib.request.Request(self._url + path, data, headers, method=method), timeout=timeout) as response:
                status, answer = response.status, response.read()
        except (OSError, HTTPException) as error:
            if isinstance(error, IncompleteRead) and _FAILURE_MARK in error.partial:
                raise self._problem(None, error.partial.rpartition(_FAILURE_MARK)[2]) from None
            reason = getattr(error, "reason", None)
            cause = reason if isinstance(reason, OSError) else error
            raise ClientError(0, f"no answer from {self._url}: {cause}") from cause
        if status >= 300:
            raise self._problem(status, answer)
        try:
            return json.loads(answer) if answer else None
        except ValueError:
            raise self._problem(status, b"") from None

    def _problem(self, status: int | None, answer: bytes) -> ClientError:
        try:
            problem = json.loads(answer)
            return ClientError(status or problem["status"], problem["detail"], problem.get("faults", ()))
        except (ValueError, TypeError, KeyError):
            return ClientError(status or 0, f"{self._url} answered {status or 'in part'}, and not as Rostrum does")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
