// What a handler is given.
import { createHash } from "node:crypto";
import { format, inspect } from "node:util";
import { Permanent } from "./errors.js";
import { stringify } from "./json.js";

/** @import { ModelAccess, Subtask, Task } from "../index.js" */
/** @import { Attempt } from "./attempt.js" */

const longestStatus = 1 << 16;

/**
 * Fills in the empty fields, which the executor leaves out.
 * @param {Record<string, any>} sent
 * @param {Attempt} attempt
 * @returns {Task}
 */
export function readTask(sent, attempt) {
  /** @type {Task} */
  const task = {
    run: sent.run,
    step: sent.step,
    role: sent.role,
    attempt: sent.attempt,
    round: sent.round,
    key: sent.key,
    goal: sent.goal ?? "",
    prompt: sent.prompt ?? "",
    input: sent.input ?? null,
    item: sent.item ?? null,
    needs: sent.needs ?? {},
    acceptance: sent.acceptance ?? [],
    schema: sent.schema ?? null,
    previous: sent.previous ?? null,
    feedback: sent.feedback ?? [],
    answers: sent.answers ?? [],
    delegations: sent.delegations ?? [],
    consult: sent.consult ? { brief: "", ...sent.consult } : null,
    review: sent.review ? { checklist: [], brief: "", candidate: null, ...sent.review } : null,
    dir: sent.dir,
    signal: attempt.signal,
    get openai() {
      return model(sent, "openai");
    },
    get anthropic() {
      return model(sent, "anthropic");
    },
    once: async (name, fn, ...args) => {
      if (typeof fn !== "function") throw new TypeError(`once takes a function to run, not ${inspect(fn, { depth: 0 })}`);
      return attempt.once(checkText(name, "once's name"), () => fn(...args), digest(args.filter((each) => each !== task)));
    },
    ask: async (text) => attempt.call("ask", { text: checkText(text, "a question") }),
    approve: async (text) => attempt.call("approve", { text: checkText(text, "a question") }),
    delegate: async (tasks) => attempt.call("delegate", { tasks: checkSubtasks(tasks) }),
    log: (text) => attempt.log(`${format(text)}\n`),
    status: (text) => attempt.send("status", { text: String(text).slice(0, longestStatus) }),
  };
  // Or copying a task, or making JSON of it, would throw for a role without models, and show the key of one with them.
  return Object.defineProperties(task, { openai: { enumerable: false }, anthropic: { enumerable: false } });
}

/**
 * @param {Record<string, any>} sent
 * @param {"openai" | "anthropic"} api
 * @returns {ModelAccess}
 */
function model(sent, api) {
  if (!sent[api]) throw new Permanent(`role ${sent.role} has no model with api: ${api}; list one under its \`models\` in the roles file`);
  return { baseURL: sent[api].base_url, apiKey: sent[api].api_key };
}

/**
 * Tells apart calls that come in another order. What can't be JSON counts by its type alone.
 * @param {unknown[]} args
 */
function digest(args) {
  const hash = createHash("sha256");
  for (const each of args) {
    try {
      hash.update(stringify([each]));
    } catch {
      hash.update(typeof each);
    }
  }
  return hash.digest("hex").slice(0, 16);
}

/**
 * A field of the wrong type would make a line that the executor can't read, which ends every task of the worker.
 * @param {unknown} value
 * @param {string} what
 */
function checkText(value, what) {
  if (typeof value !== "string") throw new TypeError(`${what} must be a string, not ${typeof value}`);
  return value;
}

/** @param {readonly Subtask[]} tasks */
function checkSubtasks(tasks) {
  const usage = "delegate takes an array of objects with role, prompt and input";
  if (!Array.isArray(tasks)) throw new TypeError(usage);
  return Array.from(tasks, (task) => {
    const { role, prompt = "", input, ...others } = task ?? {};
    if (Object.keys(others).length > 0) throw new TypeError(`${usage}, and was given ${inspect(task, { depth: 0 })}`);
    return { role: checkText(role, "a subtask's role"), prompt: checkText(prompt, "a subtask's prompt") || undefined, input };
  });
}
