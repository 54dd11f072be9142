// One task in this worker: its calls to the executor, what is running for it, and its end.
import { AsyncLocalStorage } from "node:async_hooks";
import { setMaxListeners } from "node:events";
import { StringDecoder } from "node:string_decoder";
import { inspect } from "node:util";
import { encode } from "./connection.js";
import { Permanent, Waiting, failure } from "./errors.js";

/** @import { Connection, Message } from "./connection.js" */

/**
 * Whose code is running, and inside which `once`.
 * @type {AsyncLocalStorage<{attempt: Attempt, within?: number}>}
 */
export const current = new AsyncLocalStorage();

const logPiece = 1 << 20;
const msAfterStray = 3000;

export class Attempt {
  ended = false;

  #connection;
  #id;
  #onEnd;
  #controller = new AbortController();
  #decoder = new StringDecoder();
  #calls = 0;
  /** @type {Map<number, {resolve(reply: Message): void, reject(reason: unknown): void}>} */
  #open = new Map();
  /** The handler and each `once` hold back the end. */
  #holds = 1;
  /** @type {Buffer | undefined} */
  #end;
  #failed = false;
  /** Whether the executor has said to wait or to cancel, after which the outcome doesn't count. */
  #dismissed = false;

  /**
   * @param {Connection} connection
   * @param {unknown} id
   * @param {() => void} onEnd
   */
  constructor(connection, id, onEnd) {
    this.#connection = connection;
    this.#id = id;
    this.#onEnd = onEnd;
    setMaxListeners(0, this.signal); // each of a handler's requests may listen
  }

  get signal() {
    return this.#controller.signal;
  }

  /** @param {() => unknown} handler */
  start(handler) {
    void current.run({ attempt: this }, async () => {
      try {
        const output = (await handler()) ?? null;
        this.#end ??= encode({ type: "end", id: this.#id, output }, "the output");
      } catch (error) {
        this.#fail(error);
      }
      // Node reports a rejection as unhandled only after this turn, and it must still count against the task.
      setImmediate(() => this.#release());
    });
  }

  /** @param {Message} message */
  receive(message) {
    switch (message.type) {
      case "reply":
        this.#open.get(message.call)?.resolve(message);
        this.#open.delete(message.call);
        break;
      case "wait":
      case "cancel":
        this.#dismissed = true;
        this.#abort(message.type === "wait" ? new Waiting() : new DOMException("the task was cancelled", "AbortError"));
        break;
      case "unreadable":
        this.#fail(new Permanent(message.error));
    }
  }

  /**
   * Fails the task for an error that nothing caught, as Node would fail a program.
   * @param {unknown} error
   */
  stray(error) {
    if (this.signal.aborted) {
      if (error !== this.signal.reason) this.log(`${inspect(error)}\n`);
      return;
    }
    this.#fail(error);
    // The callback that threw may be the one that was to settle what the handler awaits.
    setTimeout(() => this.#dismissed || this.#finish(), msAfterStray).unref();
  }

  /** @param {string | Uint8Array} printed */
  log(printed) {
    const text = typeof printed === "string" ? printed : this.#decoder.write(printed);
    for (let start = 0, end; start < text.length; start = end) {
      end = start + logPiece;
      if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++; // keeps a surrogate pair whole
      this.send("log", { text: text.slice(start, end) });
    }
  }

  /**
   * @param {string} type
   * @param {object} fields
   */
  send(type, fields) {
    this.#connection.send(encode({ type, id: this.#id, ...fields }));
  }

  /**
   * @param {string} type
   * @param {object} fields
   */
  async call(type, fields) {
    const reply = await this.#request(type, ++this.#calls, `what was given to ${type}`, { ...fields, within: this.#within() });
    return reply.value ?? null;
  }

  /**
   * @param {string} name
   * @param {() => unknown} fn
   * @param {string} digest of its arguments
   */
  async once(name, fn, digest) {
    const call = ++this.#calls;
    this.#holds++;
    try {
      const reply = await this.#request("once", call, "the name", { name, arguments: digest, within: this.#within() });
      if (!reply.run) return reply.value ?? null;
      let saved;
      try {
        this.signal.throwIfAborted();
        const value = (await current.run({ attempt: this, within: call }, fn)) ?? null;
        saved = this.#request("save", call, `the result of once(${JSON.stringify(name)})`, { value });
      } catch (error) {
        this.send("drop", { call });
        throw error;
      }
      return (await saved).value ?? null;
    } finally {
      setImmediate(() => this.#release());
    }
  }

  #within() {
    const running = current.getStore();
    return running?.attempt === this ? running.within : undefined;
  }

  /**
   * Has sent the call by the time that it returns.
   * @param {string} type
   * @param {number} call
   * @param {string} what
   * @param {object} fields
   * @returns {Promise<Message>}
   */
  #request(type, call, what, fields) {
    this.signal.throwIfAborted();
    if (this.ended) throw new Error(`${type} was called after its task had ended`);
    this.#connection.send(encode({ type, id: this.#id, call, ...fields }, what));
    return new Promise((resolve, reject) => this.#open.set(call, { resolve, reject }));
  }

  /**
   * The first failure stands, since later ones tend to follow from it.
   * @param {unknown} error
   */
  #fail(error) {
    if (this.#failed) return;
    this.#failed = true;
    let fields, stack;
    try {
      [fields, stack] = [failure(error), inspect(error)];
    } catch {
      fields = { error: (stack = "the handler threw a value that can't be printed") };
    }
    this.#end = encode({ type: "end", id: this.#id, ...fields });
    if (!this.#dismissed) this.log(`${stack}\n`);
    this.#abort(new DOMException("the task has failed", "AbortError"));
  }

  /** @param {Error} reason */
  #abort(reason) {
    // Listeners run here, and what they print or throw is this task's.
    current.run({ attempt: this }, () => this.#controller.abort(reason));
    for (const { reject } of this.#open.values()) reject(this.signal.reason);
    this.#open.clear();
  }

  #release() {
    if (--this.#holds === 0) this.#finish();
  }

  #finish() {
    if (this.ended || !this.#end) return;
    this.ended = true;
    this.#onEnd();
    this.#connection.send(this.#end);
    this.#end = undefined;
  }
}
