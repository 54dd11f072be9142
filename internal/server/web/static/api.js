// Calls to the orchestrator, and the shapes of its answers.

/**
 * @typedef {{input_tokens: number, output_tokens: number, usd: number, unpriced?: boolean}} Usage
 * @typedef {{allowed: number, spent: number}} Budget
 * @typedef {{plan: string, revision: number, kind: "manual" | "schedule" | "webhook", time?: string, delivery?: string}} Trigger
 * @typedef {{id: string, name: string, title: string, labels: Record<string, string>, priority?: number, trigger?: Trigger,
 *   status: string, error: string, reason?: string, cause?: string, created: string, ended?: string,
 *   usage: Usage, limits?: {tokens?: number, usd?: number}, open_questions?: number, retry_of?: string, parent?: {run: string, step: string, root: string}}} Run
 * @typedef {{kind: "needs" | "turn" | "slot" | "unserved" | "attempt" | "retry" | "provider" | "spending" | "items" | "child" | "person" | "resume"
 *   | "sleep" | "signal" | "key" | "budget", role?: string, name?: string, until?: string}} Wait
 * @typedef {{id: string, role: string, status: string, attempts: number, round?: number, executor?: string, error: string,
 *   waiting_for: string, wait?: Wait, doing?: string, started?: string, ended?: string, usage?: Usage, budgets?: Record<string, Budget>,
 *   reused?: boolean, commit?: string, children?: string[]}} Step
 * @typedef {{id: string, kind: "task" | "ask" | "plan" | "sleep" | "wait", needs?: number[], implied?: number[], for_each?: boolean}} PlanStep
 * @typedef {{description: string, workspace: boolean, steps: PlanStep[]}} Graph
 * @typedef {{id: string, run: string, step: string, review?: string, kind: string, text: string, schema?: any,
 *   candidate?: unknown, criteria?: string[], asked: string, expires?: string}} Question
 * @typedef {{seq: number, time: string, type: string, step?: string, review?: string, attempt?: number, round?: number,
 *   executor?: string, actor?: string, data?: Record<string, any>}} LedgerEvent
 * @typedef {{events: LedgerEvent[], earlier: boolean, total: number}} History
 * @typedef {{step: string, review?: string, attempt: number, executor?: string, text: string, seq?: number, live?: boolean, consult?: boolean}} Log
 * @typedef {{name: string, roles: string[], slots: number, busy: number, sick?: string, reserved?: boolean}} Executor
 * @typedef {{actor: string, scopes?: string[], ready: Record<string, number>, executors: Executor[], open_questions: number, questions_tag: string}} Overview
 * @typedef {{kind: string, time: string, outcome: "started" | "skipped" | "refused", run?: string, reason?: string, count?: number}} Firing
 * @typedef {{name: string, revision: number, enabled: boolean, next: string | null, applied: string, by?: string, source?: string,
 *   inputs?: Record<string, any>, triggers?: {kind: string, text: string, next?: string}[], firings?: Firing[]}} StoredPlan
 * @typedef {{usd: number, tokens: number}} Amount
 * @typedef {Amount & {name: string, per: string, zone?: string, labels?: Record<string, string>, spent: Amount, reserved: Amount,
 *   resets: string, waiting: number}} PeriodBudget
 * @typedef {Record<string, string | number | string[] | undefined>} Query A list repeats its name.
 */

const KEY = "rostrum.token";

/** A refusal by the server or, with status 0, a failure to reach it. */
export class Problem extends Error {
  /** @param {number} status @param {string} detail @param {{line: number, column: number, message: string}[]} faults */
  constructor(status, detail, faults = []) {
    super(detail);
    this.status = status;
    this.faults = faults;
  }

  /** Whether the same request may work later. */
  get passing() {
    return this.status === 0 || (this.status >= 502 && this.status <= 504);
  }
}

export const token = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

/** A link's session expires, so tabs may share it. A pasted token doesn't, so it goes with its tab.
 * @param {string} secret @param {boolean} expires */
export function keepToken(secret, expires) {
  forgetToken();
  (expires ? localStorage : sessionStorage).setItem(KEY, secret);
}

export function forgetToken() {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

/** @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).flatMap(([name, values]) => [values ?? ""].flat().map((value) => [name, String(value)])).filter(([, value]) => value);
  return given.length ? "?" + new URLSearchParams(given) : "";
}

/** Paths are relative, so that the UI also works under a proxy's prefix.
 * @param {string} path @param {RequestInit} init @param {string | null} secret
 * @param {(response: Response) => Promise<string>} read takes the body of a success */
export async function send(path, init = {}, secret = token(), read = (response) => response.text()) {
  let response, text;
  // A server that has frozen never refuses the connection.
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), init.method === "POST" ? 120_000 : 30_000);
  try {
    response = await fetch(path, { ...init, signal: silence.signal, headers: { Authorization: `Bearer ${secret}` } });
    clearTimeout(timer);
    text = await (response.ok ? read(response) : response.text());
  } catch {
    throw new Problem(0, "The orchestrator can't be reached.");
  }
  if (response.ok) return text;
  if (response.status === 401 && secret === token()) dispatchEvent(new Event("signedout"));
  const isProblem = response.headers.get("Content-Type") === "application/problem+json";
  const problem = isProblem ? JSON.parse(text) : { detail: `The server answered ${response.status}.` };
  throw new Problem(response.status, problem.detail, problem.faults);
}

/** A number that JavaScript would spell otherwise, such as 10.0, 1e400, -0 or an integer of twenty digits. It is
 * shown and sent as it was written. */
class Spelled extends Number {
  #source;

  /** @param {string} source */
  constructor(source) {
    super(source);
    this.#source = source;
  }

  toString() {
    return this.#source;
  }

  toJSON() {
    return /** @type {any} */ (JSON).rawJSON(this.#source);
  }
}

/** Parses JSON that may hold users' values. @param {string} text @returns {any} */
function parseExactly(text) {
  // Looking at each value takes ten times as long, and short integers, but for -0, have only one spelling.
  if (!/([.eE][+-]?\d+|\d{16}|-0)\s*([,}\]]|$)/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, /** @type {any} */ context = undefined) =>
    (typeof value === "number" && String(value) !== context.source ? new Spelled(context.source) : value));
}

/** @param {string} path @param {Query} query */
export const get = async (path, query = {}) => parseExactly(await send(path + queryString(query)));

/** Gets an output, which may be of any size. Of a list past 8 MiB it reads only the start, as text, and gives the size.
 * @param {string} path @param {Query} query @param {number} shown characters @returns {Promise<{value: any, bytes?: number}>} */
export async function getOutput(path, query, shown) {
  let bytes;
  const json = await send(path + queryString(query), {}, token(), async (response) => {
    const size = Number(response.headers.get("Rostrum-Output-Bytes"));
    if (size <= 8 << 20 || !response.body) return response.text();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let start = "";
    while (start[0] !== "[" || start.length < shown) {
      const { done, value } = await reader.read();
      if (done) return start;
      start += value;
    }
    await reader.cancel();
    bytes = size;
    return start.slice(0, shown);
  });
  return { value: bytes ? json : parseExactly(json), bytes };
}

/** @param {string} path @param {unknown} body */
export const post = async (path, body = {}) => parseExactly(await send(path, { method: "POST", body: JSON.stringify(body) }));

/** @param {string} run @param {string} rest */
export const runPath = (run, rest) => `v1/runs/${encodeURIComponent(run)}/${rest}`;

/** @param {string} name @param {string} [verb] */
export const planPath = (name, verb) => `v1/plans/${encodeURIComponent(name)}${verb ? `/${verb}` : ""}`;

/** Posts what must take effect once. The same request keeps its key, in this tab and through a reload,
 * until it has succeeded: no failure, not even a refusal, shows that an earlier try did nothing.
 * @param {string} path @param {object} body @param {string} doubt is what to say if the answer is lost */
export async function postOnce(path, body, doubt) {
  const name = `rostrum.key.${checksum(path + JSON.stringify(body))}`;
  const key = sessionStorage.getItem(name) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  sessionStorage.setItem(name, key);
  try {
    const answer = await post(path, { ...body, key });
    sessionStorage.removeItem(name);
    return answer;
  } catch (error) {
    if (error instanceof Problem && error.passing) throw new Problem(error.status, `${doubt} (${error.message})`);
    throw error;
  }
}

/** Submits, starts or retries a run, and returns its id. @param {string} path @param {object} body @returns {Promise<string>} */
export const start = async (path, body) => (await postOnce(`${path}?steps=false`, body, "The run may have started. Try again: it won't start twice.")).id;

/** A plan may be too large to store, and a page on plain HTTP has no crypto.subtle. @param {string} text */
function checksum(text) {
  let sum = 0;
  for (let i = 0; i < text.length; i++) sum = Math.imul(sum ^ text.charCodeAt(i), 16777619);
  return sum;
}
