// Lines of JSON, to and from the executor.
import { writeSync } from "node:fs";
import { connect } from "node:net";
import { Permanent } from "./errors.js";
import { stringify } from "./json.js";

/** @typedef {{type: string, [field: string]: any}} Message */

const longestMessage = 65 << 20;
const newline = 0x0a;
const neverNotified = new Int32Array(new SharedArrayBuffer(4));

/**
 * Returns a line that the executor can read, or throws Permanent, which names the value as `what`.
 * @param {Message} message
 */
export function encode(message, what = "the message") {
  let line;
  try {
    for (const field of Object.values(message)) {
      if (typeof field === "function" || typeof field === "symbol") throw new TypeError(`it is a ${typeof field}`);
    }
    line = Buffer.from(`${stringify(message)}\n`);
  } catch (cause) {
    throw new Permanent(`${what} can't be JSON: ${cause instanceof Error ? cause.message : cause}`, { cause });
  }
  if (line.length > longestMessage) throw new Permanent(`${what} is too large: ${line.length >> 20} MiB of JSON, and the limit is 64 MiB`);
  return line;
}

export class Connection {
  #socket;

  /**
   * @param {number} port
   * @param {{open(): void, message(message: Message): void, close(error?: Error): void}} on
   */
  constructor(port, on) {
    this.#socket = connect({ host: "127.0.0.1", port, noDelay: true });
    this.#socket.once("error", on.close).once("connect", () => {
      // From here on a reset is only how an executor that was killed says goodbye.
      this.#socket.off("error", on.close).on("error", () => {});
      this.#socket.on("close", () => on.close());
      on.open();
    });
    /** @type {Buffer[]} */
    let pieces = [];
    this.#socket.on("data", (/** @type {Buffer} */ data) => {
      for (let end; (end = data.indexOf(newline)) >= 0; data = data.subarray(end + 1)) {
        const line = Buffer.concat([...pieces, data.subarray(0, end)]);
        pieces = [];
        on.message(decode(line));
      }
      if (data.length > 0) pieces.push(data);
    });
  }

  /**
   * Returns once the system has the line. The socket's own `write` may queue it until the event loop turns: a handler
   * that then blocks or exits would lose what it printed, and one that prints in a loop would fill the memory.
   * @param {Buffer} line
   */
  send(line) {
    const descriptor = /** @type {{_handle?: {fd?: number}}} */ (this.#socket)._handle?.fd ?? -1;
    if (descriptor < 0) return void this.#socket.write(line); // it has closed, or this runtime hides descriptors
    for (let sent = 0; sent < line.length; ) {
      try {
        sent += writeSync(descriptor, line, sent);
      } catch (error) {
        if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") return void this.#socket.destroy();
        Atomics.wait(neverNotified, 0, 0, 1);
      }
    }
  }
}

/**
 * @param {Buffer} line
 * @returns {Message}
 */
function decode(line) {
  try {
    return JSON.parse(line.toString());
  } catch (error) {
    // Sound JSON can be longer than a string may be, which must fail only the task that it is for.
    const found = /"id":\s*(\d+|"[^"]*")/.exec(line.toString("utf8", 0, 200));
    if (!found) throw error;
    return { type: "unreadable", id: JSON.parse(found[1]), error: `Node can't read what the task was sent: ${error}` };
  }
}
