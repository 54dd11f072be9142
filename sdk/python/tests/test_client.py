import json
import os
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

from rostrum import Client, ClientError

AWAY = 503, {"detail": "try again"}
HANG_UP = 0, None


class Server:
    """Gives its answers in order, and then repeats the last."""

    def __init__(self, case, *answers, **headers):
        requests = self.requests = []

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, *_):
                pass

            def do_GET(self):
                sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
                requests.append((f"{self.command} {self.path}", json.loads(sent or "null"), self.headers["Authorization"]))
                status, body = answers[min(len(requests), len(answers)) - 1]
                if status:
                    self.send_response(status)
                    for name, value in headers.items():
                        self.send_header(name.replace("_", "-"), value)
                    self.end_headers()
                    self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            do_POST = do_GET

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        case.addCleanup(server.server_close)
        case.addCleanup(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}"


def run(status):
    return 200, {"id": "r", "status": status}


class Requests(unittest.TestCase):
    def refusal(self, call, *args):
        with self.assertRaises(ClientError) as caught:
            call(*args)
        return caught.exception

    def test_a_submission_is_sent_again_with_the_same_key(self):
        server = Server(self, HANG_UP, AWAY, run("running"))
        client = Client(server.url, "t")
        self.assertEqual(client.submit("steps: []")["id"], "r")
        client.submit("steps: []")
        first, second, third, another = (body["key"] for _, body, _ in server.requests)
        self.assertEqual((second, third), (first, first))
        self.assertNotEqual(another, first)

    def test_an_answer_is_sent_once(self):
        server = Server(self, AWAY)
        self.assertEqual((self.refusal(Client(server.url).answer, "q", 1).status, len(server.requests)), (503, 1))

    def test_a_signal_keeps_its_name_within_the_path(self):
        server = Server(self, (200, {}))
        with mock.patch.dict(os.environ, ROSTRUM_SERVER=server.url + "/", ROSTRUM_TOKEN="t\n"):
            Client().signal("r", "../paid", [1], key="k")
        self.assertEqual(server.requests, [("POST /v1/runs/r/signals/%2E%2E%2Fpaid", {"value": [1], "key": "k"}, "Bearer t")])

    def test_a_wait_outlasts_a_pause_and_an_outage(self):
        server = Server(self, run("paused"), HANG_UP, AWAY, run("failed"))
        self.assertEqual(Client(server.url, retry_for=0).wait("@latest")["status"], "failed")
        self.assertEqual([line for line, _, _ in server.requests[-2:]], ["GET /v1/runs/r?steps=false&wait=30000ms", "GET /v1/runs/r"])

    def test_a_wait_gives_up(self):
        with self.assertRaises(TimeoutError):
            Client(Server(self, run("running")).url).wait("r", timeout=0.1)
        self.assertEqual(self.refusal(Client(Server(self, HANG_UP).url, retry_for=0).wait, "r").status, 0)

    def test_neither_a_redirect_nor_a_proxy_gets_the_token(self):
        other = Server(self, run("running"))
        server = Server(self, (302, b""), Location=other.url)
        with mock.patch.dict(os.environ, http_proxy=other.url, no_proxy=""):
            error = self.refusal(Client(server.url, "t").get, "r")
        self.assertEqual((error.status, other.requests), (302, []))

    def test_an_answer_that_fails_midway_gives_its_problem(self):
        server = Server(self, (200, b'[1,\x1erostrum-failure:{"status":404,"detail":"pruned"}'), Content_Length="999")
        error = self.refusal(Client(server.url).output, "r")
        self.assertEqual((error.status, str(error)), (404, "pruned"))

    def test_another_kind_of_server_is_named(self):
        self.assertIn("not as Rostrum does", self.refusal(Client(Server(self, (200, b"<html>")).url).get, "r").detail)

    def test_an_address_is_checked(self):
        with mock.patch.dict(os.environ, ROSTRUM_ALLOW_CLEARTEXT=""):
            for server, why in {"localhost:7420": "not a URL", "http://rostrum.invalid": "clear text"}.items():
                with self.subTest(server), self.assertRaisesRegex(ValueError, why):
                    Client(server)
