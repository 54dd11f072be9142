// The client of an orchestrator's HTTP API.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Server, mayPass } from "./http.js";

/** @import { Budget, ClientOptions, Limits, Question, Run, RunFilters, StoredPlan, SubmitOptions } from "../index.js" */

const ends = ["succeeded", "failed", "cancelled"];

export class Client {
  #server;
  #retryFor;

  /** @param {ClientOptions} [options] */
  constructor({ server, token, ca, allowCleartext, retryFor = 30 } = {}) {
    const { env } = process;
    this.#server = new Server(
      server || env.ROSTRUM_SERVER?.trim() || "http://127.0.0.1:7420",
      (token || env.ROSTRUM_TOKEN || "").trim(), // one read from a file may keep its line ending
      ca || env.ROSTRUM_CA,
      allowCleartext || /^(1|t|true)$/i.test(env.ROSTRUM_ALLOW_CLEARTEXT ?? ""),
    );
    this.#retryFor = retryFor;
  }

  /**
   * @param {object | string} plan
   * @param {Record<string, unknown>} [inputs]
   * @param {SubmitOptions} [options]
   */
  async submit(plan, inputs = {}, options = {}) {
    return this.#begin(path("runs"), { plan, inputs }, options);
  }

  /**
   * @param {string} name
   * @param {Record<string, unknown>} [inputs]
   * @param {SubmitOptions} [options]
   */
  async start(name, inputs = {}, options = {}) {
    return this.#begin(path("plans", name, "start"), { inputs }, options);
  }

  /**
   * @param {RunFilters} [filters]
   * @returns {Promise<Omit<Run, "steps">[]>}
   */
  async runs({ labels = {}, plan = "", status, search = "", before = "", limit = 50 } = {}) {
    const query = new URLSearchParams({ plan, status: status ?? "", search, before, limit: String(limit) });
    for (const [name, value] of Object.entries(labels)) query.append("label", `${name}=${value}`);
    return this.#read(`${path("runs")}?${query}`);
  }

  /** @returns {Promise<StoredPlan[]>} */
  async plans() {
    return this.#read(path("plans"));
  }

  /**
   * @param {string} name
   * @returns {Promise<StoredPlan>}
   */
  async plan(name) {
    return this.#read(path("plans", name));
  }

  /** @returns {Promise<Budget[]>} */
  async budgets() {
    return this.#read(path("budgets"));
  }

  /**
   * @param {string} run
   * @returns {Promise<Run>}
   */
  async get(run) {
    return this.#read(path("runs", run));
  }

  /**
   * @param {string} run
   * @param {{signal?: AbortSignal}} [options]
   * @returns {Promise<Run>}
   */
  async wait(run, { signal } = {}) {
    const giveUp = performance.now() + this.#retryFor * 1000;
    for (let answered = false; ; ) {
      const began = performance.now();
      try {
        const now = await this.#server.request("GET", `${path("runs", run)}?steps=false&wait=${answered ? 30 : 0}s`, { signal });
        const first = !answered;
        [run, answered] = [now.id, true]; // by its id from here on, since @latest may move
        if (ends.includes(now.status)) return await this.#server.request("GET", path("runs", run), { signal });
        if (first) continue;
      } catch (error) {
        signal?.throwIfAborted();
        if (!mayPass(error) || (!answered && performance.now() >= giveUp)) throw error;
      }
      // The server answers at once for a run that it has set aside, and while it shuts down.
      await sleep(Math.max(0, began + 500 - performance.now()), undefined, { signal }).catch(() => signal?.throwIfAborted());
    }
  }

  /**
   * @param {string} run
   * @param {string} [step]
   */
  async output(run, step) {
    return this.#read(path("runs", run, "output") + (step ? `?${new URLSearchParams({ step })}` : ""));
  }

  /**
   * @param {string} [run]
   * @returns {Promise<Question[]>}
   */
  async questions(run) {
    return this.#read(path("questions") + (run ? `?${new URLSearchParams({ run })}` : ""));
  }

  /**
   * @param {string} question
   * @param {unknown} value
   */
  async answer(question, value) {
    return this.#post(path("questions", question, "answer"), { answer: value ?? null });
  }

  /** @param {string} question */
  async approve(question, note = "") {
    return this.#post(path("questions", question, "approve"), { note });
  }

  /** @param {string} question */
  async reject(question, note = "") {
    return this.#post(path("questions", question, "reject"), { note });
  }

  /**
   * @param {string} run
   * @param {Limits} [limits]
   */
  async resume(run, limits = {}) {
    return this.#post(path("runs", run, "resume"), limits);
  }

  /** @param {string} run */
  async cancel(run) {
    return this.#post(path("runs", run, "cancel"), {});
  }

  /**
   * @param {string} run
   * @param {string} name
   * @param {unknown} [value]
   * @param {{key?: string}} [options]
   */
  async signal(run, name, value = null, { key } = {}) {
    const body = { value, key: key || randomUUID() };
    await this.#server.request("POST", path("runs", run, "signals", name), { body, retryFor: this.#retryFor });
  }

  /**
   * @param {string} route
   * @param {object} what
   * @param {SubmitOptions} options
   * @returns {Promise<Run>}
   */
  #begin(route, what, { key, labels, priority }) {
    const body = { ...what, key: key || randomUUID(), labels, priority };
    return this.#server.request("POST", route, { body, retryFor: this.#retryFor });
  }

  /** @param {string} route */
  #read(route) {
    return this.#server.request("GET", route, { retryFor: this.#retryFor });
  }

  /**
   * @param {string} route
   * @param {object} body
   * @returns {Promise<Run>}
   */
  #post(route, body) {
    return this.#server.request("POST", route, { body });
  }
}

/**
 * Keeps any text within its own segment, where the server can refuse it by name.
 * @param {string[]} segments
 */
function path(...segments) {
  return `/v1/${segments.map((segment) => encodeURIComponent(segment || " ").replaceAll(".", "%2E")).join("/")}`;
}
