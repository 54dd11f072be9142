// Labels, as people read and type them.

import { h } from "./dom.js";
import { runsLink } from "./route.js";

/** @typedef {Record<string, string>} Labels */

/** @param {Labels | undefined} labels */
export const pairs = (labels) => Object.entries(labels ?? {}).map(([key, value]) => `${key}=${value}`);

/** Each leads to the runs that have it. @param {Labels | undefined} labels */
export function labelLinks(labels, link = (/** @type {string} */ label) => runsLink({ label }), most = Infinity) {
  const all = pairs(labels), rest = all.slice(most);
  return all.length > 0 && h("span", { class: "labels" },
    all.slice(0, most).map((pair) => h("a", { class: "label", href: link(pair), title: pair }, pair)),
    rest.length > 0 && h("small", { title: rest.join("\n") }, `+${rest.length}`));
}

/** @param {string} hint @param {Labels} [labels] */
export function labelsField(hint, labels) {
  const field = h("textarea", { name: "labels", class: "growing", rows: 1, spellcheck: "false", placeholder: "team=web" }, pairs(labels).join("\n"));
  return {
    element: h("label", {}, h("span", {}, "Labels ", h("small", {}, `KEY=VALUE, one a line. ${hint}`)), field),
    /** @returns {Labels | undefined} */
    read() {
      const typed = new Map();
      for (const line of field.value.split("\n").map((l) => l.trim()).filter(Boolean)) {
        const [, key, value] = line.match(/^(.+?)\s*=\s*(.*)$/) ?? [];
        if (!key) throw new Error(`The label "${line}" must be KEY=VALUE, as in team=web.`);
        if (typed.has(key)) throw new Error(`The label ${key} is given twice. Keep one.`);
        typed.set(key, value);
      }
      return typed.size > 0 ? Object.fromEntries(typed) : undefined;
    },
  };
}
