// Ledger events in words.

import { h } from "./dom.js";
import { clock, cost, instant, moment, plural, text, tokens } from "./format.js";
import { pairs } from "./labels.js";
import { runLink } from "./route.js";

/** @typedef {import("./api.js").LedgerEvent} LedgerEvent */

/** The status whose colour an event takes. @param {LedgerEvent} event */
export function mood({ type }) {
  if (/failed|rejected|lost|refused/.test(type)) return "failed";
  if (/succeeded|approved|sealed|milestone|answered|received|taken/.test(type)) return "succeeded";
  if (/asked|paused|retry|sent_back|passed|sleeping|awaited/.test(type)) return "waiting";
  return /started|resumed/.test(type) ? "running" : "pending";
}

/** A user's value in an event, where a large one is only named. @param {{value?: unknown, sha256?: string, size?: number} | undefined} held */
export const valueOf = (held) => (held?.sha256 ? `(${plural(held.size ?? 0, "byte")}, in blob ${held.sha256})` : held?.value);

/** @param {import("./api.js").Trigger} trigger */
export const triggerText = ({ kind, time, delivery }) =>
  [kind === "manual" ? "started by name" : kind, time && `for ${instant(time)}`, delivery && `delivery ${delivery}`].filter(Boolean).join(", ");

/** The day is left out if it is the event's own. @param {LedgerEvent} event @param {string} time */
function dueText({ type, time: at }, time) {
  const sameDay = new Date(time).toDateString() === new Date(at).toDateString();
  return `${type === "step.sleeping" || type === "signal.awaited" ? "until" : "due"} ${sameDay ? clock(time) : instant(time)}`;
}

/** @param {LedgerEvent} event */
export function details(event) {
  const data = event.data ?? {}, value = valueOf(event.type === "signal.received" ? data.output : data.text ?? data.answer), found = valueOf(data.findings);
  const said = data.kind === "approval" && typeof value === "boolean" ? (value ? "approved" : "rejected") : value;
  const parts = [
    event.review && `review ${event.review}`, event.attempt && `attempt ${event.attempt}`,
    event.type.endsWith(".started") && event.executor && `on ${event.executor}`, event.actor && `by ${event.actor}`,
    data.kind === "budget" && data.name ? `waits for budget ${data.name}` : data.name, data.title, pairs(data.labels).join(", "),
    data.priority && `priority ${data.priority}`, data.trigger && `revision ${data.trigger.revision}, ${triggerText(data.trigger)}`,
    data.limit && `limit ${data.limit}`, data.signal && `signal ${data.signal}`,
    data.role && `role ${data.role}`, event.type === "step.expanded" && plural(data.count ?? 0, "item"), data.outcome,
    data.error, said === undefined ? data.reason : text(said), event.type === "signal.taken" ? `for step ${data.note}` : data.note,
    Array.isArray(found) && found.map((f) => f.text).join("; "),
    event.type === "usage.reserved" && [data.tokens && plural(data.tokens, "token"), cost({ input_tokens: 0, output_tokens: 0, usd: data.usd })].filter(Boolean).join(", "),
    data.due && dueText(event, data.due), tokens(data.usage), cost(data.usage), data.commit?.slice(0, 10),
  ];
  return [parts.filter(Boolean).join(" · ").slice(0, 2000), data.child && " ", data.child && h("a", { class: "child", href: runLink(data.child) }, data.child)];
}

/** @param {LedgerEvent} event */
export const when = ({ time }) => h("time", { title: moment(time) }, clock(time));

/** @param {LedgerEvent} event */
export const kind = (event) => h("span", { class: "type", "data-status": mood(event) }, event.type);
