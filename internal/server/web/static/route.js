// Every selection lives in the URL's fragment.

import { queryString } from "./api.js";

/**
 * @typedef {import("./api.js").Query} Query
 * @typedef {{element: HTMLElement, navigated?: () => void}} Page
 *   A page stays while only the query changes, and hears of that through `navigated`.
 */

export function here() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {string} run @param {Query} query */
export const runLink = (run, query = {}) => `#/runs/${encodeURIComponent(run)}${queryString(query)}`;

/** This page's address, with some of its query changed. @param {Query} changes */
export const linkWith = (changes) => `#${here().path}${queryString({ ...here().query, ...changes })}`;

/** Changes the query without adding to the history, as typing and arrow keys should. @param {Query} changes */
export function adjust(changes) {
  history.replaceState(null, "", linkWith(changes));
  dispatchEvent(new Event("hashchange"));
}
