// Keeping what is shown current, and knowing when it isn't.

import { Problem, get } from "./api.js";

/** Fires "change" when `overview` or `lost` does. */
export const server = new (class extends EventTarget {
  /** @type {import("./api.js").Overview} */
  overview = { actor: "", ready: {}, executors: [], open_questions: 0, questions_tag: "" };
  /** When the last answer came. */
  heard = Date.now();
  lost = false;
})();

/** It is undefined until the server has said. */
export const isAdmin = () => server.overview.scopes?.includes("admin");

/** Calls `refresh` now and then again, never two at once, until it returns "done" or the signal aborts. A slow
 * refresh is repeated less often, and a hidden tab asks for nothing. It returns a function that refreshes at once.
 * @param {AbortSignal} signal
 * @param {() => Promise<"done" | void>} refresh
 * @param {(error: Error) => void} refused is told of errors other than a lost connection. */
export function poll(signal, refresh, refused, interval = 1000) {
  let timer = 0, busy = false, again = false;
  async function turn() {
    clearTimeout(timer);
    if (signal.aborted || (again = busy)) return;
    busy = true;
    const began = performance.now();
    let result;
    try {
      result = await refresh();
    } catch (error) {
      if (!signal.aborted && !(error instanceof Problem && error.passing)) refused(/** @type {Error} */ (error));
    }
    busy = false;
    const rest = Math.min(5000, Math.max(interval, 3 * (performance.now() - began)));
    if (again) turn();
    else if (result !== "done") timer = setTimeout(() => document.hidden || turn(), rest);
  }
  document.addEventListener("visibilitychange", () => document.hidden || turn(), { signal });
  addEventListener("steered", turn, { signal });
  turn();
  return turn;
}

/** Tells every poll that this page has just changed something. */
export const steered = () => dispatchEvent(new Event("steered"));

/** Follows the overview, which doubles as the test of the connection. @param {AbortSignal} signal */
export function followServer(signal) {
  delete server.overview.scopes; // they were another token's
  const report = (/** @type {boolean} */ lost) => {
    server.lost = lost;
    server.dispatchEvent(new Event("change"));
  };
  poll(signal, async () => {
    const overdue = setTimeout(report, 6000, true);
    try {
      server.overview = await get("v1/overview", { limit: 0 });
      server.heard = Date.now();
      report(false);
    } catch {
      report(true);
    } finally {
      clearTimeout(overdue);
    }
  }, () => {}, 1500);
}

/** Calls `show` now, and whenever the overview is refreshed. @param {AbortSignal} signal @param {() => void} show */
export function onOverview(signal, show) {
  server.addEventListener("change", show, { signal });
  show();
}
