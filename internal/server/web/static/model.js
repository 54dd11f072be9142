// One run as the page knows it.

import { get, runPath } from "./api.js";
import { hence } from "./format.js";

/** @typedef {import("./api.js").Step} Step */

/** @param {string} status */
export const hasEnded = (status) => ["succeeded", "failed", "cancelled", "skipped", "blocked"].includes(status);

/** The step that an item belongs to. A step's is itself. @param {string} id */
export const stepOf = (id) => id.split("[")[0];

/** @param {Step[]} rows */
export function tally(rows) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const row of rows) counts.set(row.status, (counts.get(row.status) ?? 0) + 1);
  return counts;
}

/** @param {Step[]} rows */
function spentBy(rows) {
  return rows.map((row) => row.usage).reduce((a, b) => (a && b ? {
    input_tokens: a.input_tokens + b.input_tokens, output_tokens: a.output_tokens + b.output_tokens,
    usd: a.usd + b.usd, unpriced: a.unpriced || b.unpriced,
  } : a ?? b));
}

const STAND_INS = { task: "", ask: "person", plan: "child run", sleep: "sleep", wait: "signal" };

export class Model {
  #kinds;
  /** @type {{tag: string, steps: Step[]}[]} */
  #pages = [];
  /** The plan's steps, in the graph's order. @type {Step[]} */
  steps = [];
  /** The items of each fan-out. @type {Map<string, Step[]>} */
  items = new Map();
  /** @type {Map<string, Step>} */
  byID = new Map();
  /** What does the work: the items, and the steps that have none. @type {Step[]} */
  leaves = [];
  /** The critical path: the positions of its steps, last first. @type {number[]} */
  path = [];
  /** The ids of those steps, and of the slowest item of each. @type {Set<string>} */
  critical = new Set();

  /** @param {import("./api.js").Run} run @param {import("./api.js").Graph} graph */
  constructor(run, graph) {
    this.run = run;
    this.graph = graph;
    this.#kinds = new Map(graph.steps.map((step) => [step.id, step.kind]));
  }

  /** @param {string} ref an id, a prefix of one, or `@latest` */
  static async load(ref) {
    const run = await get(`v1/runs/${encodeURIComponent(ref)}`, { steps: "false" });
    return new Model(run, await get(runPath(run.id, "graph")));
  }

  /** Fetches only the pages of rows that have changed. */
  async refresh() {
    /** @type {{run: import("./api.js").Run, pages: {tag: string, steps?: Step[]}[]}} */
    const { run, pages } = await get(runPath(this.run.id, "rows"), { have: this.#pages.map((p) => p.tag).join(".") });
    this.run = run;
    if (!pages.some((page) => page.steps)) return;
    this.#pages = pages.map(({ tag, steps }, i) => ({ tag, steps: steps ?? this.#pages[i].steps }));
    const rows = this.#pages.flatMap((page) => page.steps);
    this.byID = new Map(rows.map((row) => [row.id, row]));
    this.steps = [];
    this.items = new Map();
    for (const row of rows) {
      const step = stepOf(row.id);
      if (step === row.id) this.steps.push(row);
      else if (!this.items.get(step)?.push(row)) this.items.set(step, [row]);
    }
    for (const [id, items] of this.items) /** @type {Step} */ (this.byID.get(id)).usage = spentBy(items);
    this.leaves = rows.filter((row) => !this.items.has(row.id));
    this.#findCriticalPath();
  }

  /** The chain that decided the run's length: from the last step to finish, back through the need that each waited for longest. */
  #findCriticalPath() {
    const finish = (/** @type {Step} */ row) => (row.ended ? Date.parse(row.ended) : row.status === "pending" ? -1 : Infinity);
    const last = (/** @type {Step[]} */ rows) =>
      rows.reduce((best, row) => (finish(row) >= (best ? finish(best) : 0) ? row : best), /** @type {Step | undefined} */ (undefined));
    const position = new Map(this.steps.map((step, i) => [step, i]));
    this.path = [];
    this.critical = new Set();
    for (let step = last(this.steps.filter((s) => s.started || s.status === "queued")); step;) {
      const at = position.get(step) ?? 0;
      this.path.push(at);
      this.critical.add(step.id).add((last(this.items.get(step.id) ?? []) ?? step).id);
      step = last((this.graph.steps[at].needs ?? []).map((i) => this.steps[i]));
    }
  }

  /** @param {Step} row */
  kind(row) {
    return this.#kinds.get(stepOf(row.id));
  }

  /** A step's role, or what stands in for one. @param {Step} row */
  who(row) {
    return row.role || STAND_INS[this.kind(row) ?? "task"];
  }
}

/** What a row waits for outside its run, in a word or two. @param {Step} row */
export function awaited({ wait }) {
  if (wait?.kind === "sleep") return wait.until ? `wakes ${hence(wait.until)}` : "sleep";
  return wait && ["signal", "key", "budget"].includes(wait.kind) ? `${wait.kind} ${wait.name}` : "";
}

/** Why a row has its status. @param {Step} row */
export function why(row) {
  const text = row.waiting_for, kind = row.wait?.kind;
  if (row.error || row.doing || !text) return row.error || row.doing || (row.reused ? "reused from the earlier run" : "");
  // With any other status, the attempt or the missing executor is a review's, a question's or a child run's.
  if (kind === "attempt" && row.status === "running") return `on ${text}`;
  return kind === "needs" || (kind === "unserved" && row.status === "queued") ? text : `waits for ${text}`;
}
