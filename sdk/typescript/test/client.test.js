import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Client } from "../src/index.js";

const away = [503, { detail: "try again" }];
const hangUp = [0];
const run = (status) => [200, { id: "r", status }];

/** Starts a server that gives its answers in order, and then repeats the last. */
async function startServer(t, ...answers) {
  const requests = [];
  const listener = http.createServer(async (request, response) => {
    requests.push([`${request.method} ${request.url}`, JSON.parse((await text(request)) || "null"), request.headers.authorization]);
    const [status, body, headers] = answers[Math.min(requests.length, answers.length) - 1];
    if (status === 0) response.destroy();
    else response.writeHead(status, headers).end(typeof body === "string" ? body : JSON.stringify(body));
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  t.after(() => listener.close());
  return { server: `http://127.0.0.1:${listener.address().port}`, requests };
}

test("a submission is sent again with the same key", async (t) => {
  const { server, requests } = await startServer(t, hangUp, away, run("running"));
  const client = new Client({ server });
  assert.equal((await client.submit("steps: []")).id, "r");
  await client.submit("steps: []");
  const [first, second, third, another] = requests.map(([, body]) => body.key);
  assert.deepEqual([second, third], [first, first]);
  assert.notEqual(another, first);
});

test("an answer is sent once", async (t) => {
  const { server, requests } = await startServer(t, away);
  await assert.rejects(new Client({ server }).answer("q", 1), { status: 503, detail: "try again" });
  assert.equal(requests.length, 1);
});

test("a signal keeps its name within the path", async (t) => {
  const { server, requests } = await startServer(t, [200, {}]);
  await new Client({ server: `${server}/`, token: "t\n" }).signal("r", "../paid", [1], { key: "k" });
  assert.deepEqual(requests, [["POST /v1/runs/r/signals/%2E%2E%2Fpaid", { value: [1], key: "k" }, "Bearer t"]]);
});

test("a wait outlasts a pause and an outage", async (t) => {
  const { server, requests } = await startServer(t, run("paused"), hangUp, away, run("failed"));
  assert.equal((await new Client({ server, retryFor: 0 }).wait("@latest")).status, "failed");
  assert.deepEqual(requests.slice(-2).map(([line]) => line), ["GET /v1/runs/r?steps=false&wait=30s", "GET /v1/runs/r"]);
});

test("a wait gives up", async (t) => {
  const running = await startServer(t, run("running"));
  await assert.rejects(new Client({ server: running.server }).wait("r", { signal: AbortSignal.timeout(100) }), { name: "TimeoutError" });
  const silent = await startServer(t, hangUp);
  await assert.rejects(new Client({ server: silent.server, retryFor: 0 }).wait("r"), { name: "ClientError", status: 0 });
});

test("neither a redirect nor the global agent gets the token", async (t) => {
  const other = await startServer(t, run("running"));
  const { server } = await startServer(t, [302, "", { Location: other.server }]);
  const connections = t.mock.method(http.globalAgent, "createConnection");
  await assert.rejects(new Client({ server, token: "t" }).get("r"), { status: 302 });
  assert.deepEqual([other.requests, connections.mock.callCount()], [[], 0]);
});

test("an answer that fails midway gives its problem", async (t) => {
  const { server } = await startServer(t, [200, '[1,\x1erostrum-failure:{"status":404,"detail":"pruned"}', { "Content-Length": 999 }]);
  await assert.rejects(new Client({ server }).output("r"), { status: 404, message: "pruned" });
});

test("another kind of server is named", async (t) => {
  const { server } = await startServer(t, [200, "<html>"]);
  await assert.rejects(new Client({ server }).get("r"), /not as Rostrum does/);
});

test("an address is checked", () => {
  delete process.env.ROSTRUM_ALLOW_CLEARTEXT;
  assert.throws(() => new Client({ server: "localhost:7420" }), /not a URL/);
  assert.throws(() => new Client({ server: "http://rostrum.invalid" }), /clear text/);
});
