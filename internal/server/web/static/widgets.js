// The pieces that several pages are made of.

import { fill, h, styled } from "./dom.js";
import { ago, count, hence, instant, plural, text } from "./format.js";
import { isAdmin, steered } from "./live.js";

/**
 * @typedef {import("./dom.js").Child} Child
 * @typedef {{element: HTMLElement, draw: () => void}} View
 */

/** Statuses, with those that most need a person first. */
export const URGENCY = ["failed", "waiting", "reviewing", "running", "queued", "blocked", "cancelled", "pending", "succeeded", "skipped"];

/** @param {string} status sets the colour */
export const badge = (status, words = status) => h("span", { class: "badge", "data-status": status }, words);

/** How far off a time is, before or after now. @param {string} time */
export const relative = (time) => h("time", { datetime: time, title: instant(time) }, Date.parse(time) > Date.now() ? hence(time) : ago(time));

/** @param {Map<string, number>} tally of statuses */
export const progress = (tally) =>
  h("span", { class: "progress", "aria-hidden": "true" }, URGENCY.toSorted((a, b) => +(b === "succeeded") - +(a === "succeeded"))
    .filter((status) => (tally.get(status) ?? 0) > 0)
    .map((status) => styled(h("i", { "data-status": status }), { flexGrow: String(tally.get(status)) })));

/** A progress bar, with a link for each status in it. @param {Map<string, number>} tally @param {(status: string) => string} link */
export const breakdown = (tally, link) =>
  h("div", { class: "tally" }, progress(tally), h("div", {}, URGENCY.filter((status) => tally.has(status)).map((status) =>
    h("a", { href: link(status), "data-status": status }, h("b", {}, count(tally.get(status) ?? 0)), " ", status))));

/** @param {string} line */
export const command = (line) => h("pre", { class: "command" }, line);

/** Stands in for controls that this token may not use. @param {string} what @param {...string} lines */
export const adminCommands = (what, ...lines) => isAdmin() === false &&
  h("div", { class: "stack commands" }, h("small", {}, `${what} needs the admin scope. Sign in with a token that has it, or use a terminal:`), lines.map(command));

export const loading = () => h("p", { class: "loading", role: "status" }, "Loading…");

/** @param {string} title @param {string} hint @param {string} [line] the command that would fill the page */
export const empty = (title, hint, line) => h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, hint), line && command(line));

/** @param {string} status sets the colour @param {...(Child | Child[])} children */
export const notice = (status, ...children) => h("div", { class: "notice", "data-status": status }, ...children);

/** @param {string} label @param {[string, string, boolean][]} links each a name, an address and whether it is current */
export const tabs = (label, links) =>
  h("nav", { class: "tabs", "aria-label": label }, links.map(([name, href, current]) => h("a", { href, "aria-current": current && "true" }, name)));

/** Leaves out facts with no value. @param {[string, Child | Child[]][]} pairs */
export const facts = (pairs) =>
  h("dl", { class: "facts" }, pairs.filter(([, value]) => value).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

/** @param {string} kind @param {string[]} headings @param {(Child | Child[])[][]} rows */
export const table = (kind, headings, rows) =>
  h("div", { class: "card" }, h("table", { class: kind },
    h("thead", {}, h("tr", {}, headings.map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)))))));

/** Holds one view at a time, and ends it when another takes its place. @param {HTMLElement} element @param {AbortSignal} signal */
export function slot(element, signal) {
  /** @type {{name: string, view: View | undefined, life: AbortController} | undefined} */
  let held;
  signal.addEventListener("abort", () => held?.life.abort());
  return (/** @type {string} */ name, /** @type {(signal: AbortSignal) => View | undefined} */ make) => {
    if (held?.name !== name) {
      held?.life.abort();
      const life = new AbortController();
      held = { name, life, view: make(life.signal) };
      fill(element, held.view?.element);
    }
    held.view?.draw();
  };
}

/** The values that a schema allows, if it lists them. @param {any} schema @returns {unknown[] | undefined} */
export const choicesOf = (schema) => schema?.enum ?? (schema?.type === "boolean" ? [true, false] : undefined);

/** Reads a text field, since one of type number gives a mistake as if it were empty.
 * @param {HTMLInputElement} field @param {string} what @param {boolean} whole */
export function numberIn(field, what, whole) {
  const typed = field.value.trim(), n = Number(typed);
  if (!typed) return undefined;
  if (whole ? Number.isSafeInteger(n) : Number.isFinite(n)) return n;
  throw new Error(`${what} must be a ${whole ? "whole " : ""}number, not "${typed}".`);
}

/** More characters than this would stall the page. */
export const MAX_TEXT = 200_000;

/** Shows what a step or a model wrote. @param {unknown} value */
export function verbatim(value) {
  const all = text(value);
  return h("pre", { class: "verbatim" }, all.slice(0, MAX_TEXT),
    all.length > MAX_TEXT && h("em", {}, `\n… and ${count(all.length - MAX_TEXT)} more characters`));
}

/** @param {string} name @param {string} content */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {number} n */
export const needsYou = (n) => `${plural(n, "question")} for you`;

/** A button that can't be pressed again while its work is going, and that shows why the work was refused.
 * @param {string} label @param {() => Promise<unknown>} work @param {string} kind */
export function action(label, work, kind = "") {
  let busy = false;
  const button = h("button", { type: "button", class: kind, "data-key": label, async onclick() {
    if (busy) return;
    busy = true;
    button.ariaBusy = "true";
    document.querySelector(".toast")?.remove();
    await work().catch(toast);
    busy = false;
    button.ariaBusy = null;
    steered();
  } }, label);
  return button;
}

/** An action that changes a run, and so takes only a press that was meant for it: see gesture.js.
 * @param {string} label @param {() => Promise<unknown>} work @param {string} kind */
export function decision(label, work, kind = "") {
  const button = action(label, work, kind);
  button.toggleAttribute("data-decides");
  return button;
}

/** @param {Error} error */
export function toast(error) {
  document.querySelector(".toast")?.remove();
  const box = h("div", { class: "toast", role: "alert" }, h("span", {}, error.message), h("button", { onclick: () => box.remove() }, "Dismiss"));
  document.body.append(box);
}

/** Asks before something is done. @param {string} title @param {string} verb @param {...(Child | Child[])} body
 * @returns {Promise<boolean>} */
export function confirmed(title, verb, ...body) {
  const dialog = h("dialog", { "aria-label": title });
  fill(dialog, h("form", { method: "dialog" }, h("h2", {}, title), ...body, h("div", { class: "actions" },
    verb && h("button", { value: "yes", class: "primary", "data-decides": true }, verb),
    h("button", { type: "button", onclick: () => dialog.close() }, verb ? "Go back" : "Close"))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}
