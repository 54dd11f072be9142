// Every selection lives in the URL's fragment.

import { queryString } from "./api.js";

/**
 * @typedef {import("./api.js").Query} Query
 * @typedef {{element: HTMLElement, navigated?: () => void}} Page
 *   A page stays while only the query changes, and hears of that through `navigated`.
 */

/** Only `label` may be repeated, so `labels` has all of those. */
export function here() {
  const [, path, rest] = location.hash.match(/^#([^?]*)(.*)/) ?? [], query = new URLSearchParams(rest);
  return { path: path || "/", query: Object.fromEntries(query), labels: query.getAll("label") };
}

/** @param {Query} query */
export const runsLink = (query) => `#/${queryString(query)}`;

/** @param {Query} query */
export const plansLink = (query) => `#/plans${queryString(query)}`;

/** @param {string} run @param {Query} query */
export const runLink = (run, query = {}) => `#/runs/${encodeURIComponent(run)}${queryString(query)}`;

/** This page's address, with some of its query changed. @param {Query} changes */
export const linkWith = (changes) => `#${here().path}${queryString({ ...here().query, label: here().labels, ...changes })}`;

/** Changes the query without adding to the history, as typing and arrow keys should. @param {Query} changes */
export function adjust(changes) {
  history.replaceState(null, "", linkWith(changes));
  dispatchEvent(new Event("hashchange"));
}
