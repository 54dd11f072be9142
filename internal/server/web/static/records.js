// Events and logs, of which a poll asks only for what is new.

import { get, runPath } from "./api.js";

const HISTORY_PAGE = 200, KEPT = 4;

/** The latest answers, by what was asked. The last used is last. @type {Map<string, any>} */
const known = new Map();

/** @template T @param {string} key @param {T} value */
function keep(key, value) {
  known.delete(key);
  known.set(key, value);
  for (const old of [...known.keys()].slice(0, -KEPT)) known.delete(old);
  return value;
}

/** @param {string} run @param {import("./api.js").Query} query @returns {Promise<import("./api.js").History>} */
export async function historyOf(run, query) {
  const key = JSON.stringify(["history", run, query]), old = known.get(key) ?? { events: [], earlier: false, total: 0 };
  const { events, earlier, total } = await get(runPath(run, "history"), { ...query, after: old.total });
  const all = [...old.events, ...events];
  return keep(key, { events: all.slice(-HISTORY_PAGE), earlier: earlier || old.earlier || all.length > HISTORY_PAGE, total });
}

/** @param {string} run @param {string} step @returns {Promise<import("./api.js").Log[]>} */
export async function logsOf(run, step) {
  const key = JSON.stringify(["logs", run, step]);
  /** @type {import("./api.js").Log[]} */
  const ended = (known.get(key) ?? []).filter((/** @type {import("./api.js").Log} */ log) => !log.live);
  return keep(key, [...ended, ...await get(runPath(run, "logs"), { step, after: ended.at(-1)?.seq })]);
}
