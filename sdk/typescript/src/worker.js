// The worker's process: its start, the errors that nothing catches, and its exit.
import { Attempt, current } from "./attempt.js";
import { Connection, encode } from "./connection.js";
import { Waiting } from "./errors.js";
import { capture } from "./printing.js";
import { readTask } from "./task.js";

/** @import { Task } from "../index.js" */

const protocol = 1;

const usage = () => `This program is a Rostrum worker, which an executor starts. Name it in a roles file:

  roles:
    my-role: {worker: [node, ${process.argv[1]}]}

Then run \`executor --roles roles.yaml\`, or \`orchestrator run plan.yaml --roles roles.yaml\`.`;

/**
 * @template [Input=any]
 * @param {(task: Task<Input>) => unknown} handler
 */
export function serve(handler) {
  if (typeof handler !== "function") throw new TypeError(`serve takes a function of a task, not ${typeof handler}`);
  const { ROSTRUM_WORKER_PORT: port, ROSTRUM_WORKER_KEY: key } = process.env;
  // Programs that a handler starts must not take themselves for this worker.
  delete process.env.ROSTRUM_WORKER_PORT;
  delete process.env.ROSTRUM_WORKER_KEY;
  if (!port || !key) {
    console.error(usage());
    process.exit(2);
  }
  capture(process.stdout);
  capture(process.stderr);
  process.on("uncaughtException", (error) => stray(error, process.listenerCount("uncaughtException")));
  process.on("unhandledRejection", (error) => stray(error, process.listenerCount("unhandledRejection")));

  /** @type {Map<unknown, Attempt>} */
  const attempts = new Map();
  const connection = new Connection(Number(port), {
    open: () => connection.send(encode({ type: "hello", protocol, key })),
    message(message) {
      const { type, id } = message;
      if (attempts.has(id)) {
        attempts.get(id)?.receive(message);
      } else if (type === "task") {
        const attempt = new Attempt(connection, id, () => attempts.delete(id));
        attempts.set(id, attempt);
        attempt.start(() => handler(readTask(message.task, attempt)));
      } else if (type === "ping") {
        connection.send(encode({ type: "pong" }));
      } else if (type === "unreadable") {
        connection.send(encode({ type: "end", id, error: message.error, permanent: true }));
      }
    },
    close(error) {
      if (error) console.error(`rostrum: can't reach the executor: ${error.message}`);
      process.exit(error ? 1 : 0);
    },
  });
}

/**
 * An error that is one task's must not cost the others theirs. Any other ends the process, as it does
 * in any program that has no listener of its own.
 * @param {unknown} error
 * @param {number} listeners
 */
function stray(error, listeners) {
  if (error instanceof Waiting) return;
  const attempt = current.getStore()?.attempt;
  if (attempt && !attempt.ended) {
    attempt.stray(error);
  } else if (attempt) {
    if (error !== attempt.signal.reason) console.error("rostrum: from a task that has ended:", error);
  } else if (listeners === 1) {
    console.error(error);
    process.exit(1);
  }
}
