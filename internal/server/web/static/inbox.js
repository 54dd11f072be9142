// Questions and approvals that wait for a person.

import { get, post } from "./api.js";
import { h, patch } from "./dom.js";
import { ago, count, moment, text } from "./format.js";
import { poll, server } from "./live.js";
import { runLink } from "./route.js";
import { choicesOf, decision, empty, toast, verbatim } from "./widgets.js";

/** @typedef {import("./api.js").Question} Question */

const MAX_CARDS = 100;

/** Reports a page of the open questions. Questions carry whole outputs, so they are fetched only when one has opened or closed.
 * @param {AbortSignal} signal @param {{run?: string, step?: string, limit?: number}} which @param {(open: Question[]) => void} changed */
export function followQuestions(signal, which, changed) {
  /** @type {string | undefined} */
  let known;
  const refresh = poll(signal, async () => {
    const { open_questions: open, questions_tag: tag } = server.overview;
    if (tag === known) return;
    changed(open ? await get("v1/questions", { limit: MAX_CARDS, ...which }) : []);
    known = tag;
  }, toast);
  server.addEventListener("change", refresh, { signal });
}

/** Keeps a card for each question, and never redraws one, so that nothing typed into it is lost.
 * @param {HTMLElement} element @param {Question[]} open */
export function showCards(element, open) {
  const missing = new Map(open.map((q) => [q.id, q]));
  for (const old of element.querySelectorAll("article")) if (!missing.delete(old.dataset.question ?? "")) old.remove();
  element.append(...[...missing.values()].map(card));
}

/** @type {Map<string, Promise<string>>} */
const names = new Map();

/** A run's title never changes, so it is asked for once. One that can't be read has none, until the next call. @param {string} id */
function nameOf(id) {
  const name = names.get(id) ?? get(`v1/runs/${id}`, { steps: "false" }).then((run) => run.title, () => (names.delete(id), ""));
  names.set(id, name);
  return name;
}

/** @param {Question} q */
function card(q) {
  const within = h("span", { class: "within line" });
  nameOf(q.run).then((name) => (within.textContent = name && `in ${name}`));
  const approval = q.kind === "approval";
  const reply = (/** @type {string} */ verb, /** @type {object} */ body) => post(`v1/questions/${encodeURIComponent(q.id)}/${verb}`, body);
  const field = h("textarea", {
    rows: 2, "aria-label": approval ? "Note" : "Answer", placeholder: approval ? "A note. With a rejection, say what must change." : "Your answer",
    onkeydown(/** @type {KeyboardEvent} */ event) {
      if (!approval && event.key === "Enter" && (event.ctrlKey || event.metaKey)) buttons[0].click();
    },
  });
  const choices = approval ? undefined : choicesOf(q.schema);
  const buttons = approval
    ? [decision("Approve", () => reply("approve", { note: field.value }), "primary"), decision("Reject", () => reply("reject", { note: field.value }), "danger")]
    : choices?.map((answer) => decision(text(answer), () => reply("answer", { answer }), "choice")) ?? [decision("Answer", async () => {
      if (!field.value) throw new Error("Type an answer first.");
      await reply("answer", { text: field.value });
    }, "primary")];
  return h("article", { class: "card question", "data-question": q.id },
    h("header", {}, h("span", { class: "badge", "data-status": approval ? "reviewing" : "waiting" }, q.review ? `review ${q.review}` : q.kind),
      h("a", { href: runLink(q.run, { step: q.step }) }, q.step), within, h("code", {}, q.run),
      h("small", {}, `asked ${ago(q.asked)}`, q.expires && `, expires ${moment(q.expires)}`)),
    h("p", { class: "asked" }, q.text),
    q.criteria && h("ul", {}, q.criteria.map((criterion) => h("li", {}, criterion))),
    q.candidate !== undefined && verbatim(q.candidate),
    !approval && !choices && q.schema && h("small", {}, "It must fit ", h("code", {}, JSON.stringify(q.schema))),
    !choices && field, h("div", { class: "actions" }, buttons));
}

/** @param {AbortSignal} signal */
export function inboxPage(signal) {
  const cards = h("div", { class: "stack" }), rest = h("div");
  followQuestions(signal, {}, (open) => {
    const more = server.overview.open_questions - MAX_CARDS;
    showCards(cards, open);
    patch(rest,
      open.length === 0 && empty("Nothing needs you", "Questions and approvals from every run arrive here. This plan asks for one:",
        "orchestrator submit examples/approval.yaml"),
      more > 0 && h("p", {}, `${count(more)} more will appear as these are settled.`));
  });
  return { element: h("div", { class: "page" }, h("div", { class: "heading" }, h("h1", {}, "Inbox")), cards, rest) };
}
