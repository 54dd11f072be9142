// A scripted executor, for what the real one can't be made to send, or doesn't show.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";

/** The arguments with which Node runs `source`, in which the package's names are known. */
export function program(source) {
  return ["--input-type=module", "-e", `import { serve, Permanent } from "${new URL("../src/index.js", import.meta.url)}"; ${source}`];
}

/** Starts a worker that serves `handler`, which is sent as text, and keeps each task's log. */
export async function startWorker(t, handler, setUp = "") {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const env = { ...process.env, ROSTRUM_WORKER_PORT: listener.address().port, ROSTRUM_WORKER_KEY: "k" };
  const child = spawn(process.execPath, program(`${setUp}; serve(${handler});`), { env });
  t.after(() => child.kill("SIGKILL"));
  let printed = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => (printed += data));
  const exit = once(child, "close").then(([status]) => ({ status, printed }));
  const [socket] = await once(listener, "connection");
  listener.close();
  socket.on("error", () => {}); // a reset, when the worker is killed
  const lines = createInterface({ input: socket }).on("error", () => {})[Symbol.asyncIterator]();

  const executor = {
    logs: {},
    exit,
    socket,
    send: (type, id, fields) => socket.write(`${JSON.stringify({ type, id, ...fields })}\n`),
    start: (id, input) => executor.send("task", id, { task: { role: "own", input } }),
    /** Returns the next message that is no log. */
    async next() {
      for (;;) {
        const message = JSON.parse((await lines.next()).value);
        if (message.type !== "log") return message;
        executor.logs[message.id] = (executor.logs[message.id] ?? "") + message.text;
      }
    },
    run(id, input) {
      executor.start(id, input);
      return executor.next();
    },
  };
  assert.deepEqual(await executor.next(), { type: "hello", protocol: 1, key: "k" });
  return executor;
}
