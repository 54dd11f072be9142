// The panel about one step or item.

import { Problem, get, getOutput, post, runPath, start } from "./api.js";
import { diffOf } from "./diff.js";
import { h, listed, patch } from "./dom.js";
import { cost, count, elapsed, instant, plain, shellWord, text, tokens } from "./format.js";
import { followQuestions, showCards } from "./inbox.js";
import { poll } from "./live.js";
import { hasEnded, stepOf, tally, why } from "./model.js";
import { historyOf, logsOf } from "./records.js";
import { here, linkWith, plansLink, runLink } from "./route.js";
import { signalForm } from "./signal.js";
import { details, kind, valueOf, when } from "./story.js";
import { MAX_TEXT, action, badge, breakdown, command, confirmed, decision, download, facts, notice, slot, table, tabs, verbatim } from "./widgets.js";

/**
 * @typedef {import("./api.js").Step} Step
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./dom.js").Child} Child
 * @typedef {(run: string, row: Step, items?: Step[]) => Promise<Child[]>} Tab
 */

const MAX_SPENDERS = 50;

/** What happens at the end of a wait, by its kind. @type {Record<string, string>} */
const UNTIL = { sleep: "Wakes", signal: "Times out", budget: "Budget resets" };

const nothing = (/** @type {string} */ words) => [h("p", { class: "nothing" }, words)];

/** @param {string} run @param {Step} row @param {string} type @returns {Promise<import("./api.js").History>} */
const history = (run, row, type) => historyOf(run, { step: row.id, type });

/** @param {string} step */
const earlier = (step) => h("a", { href: linkWith({ view: "ledger", of: step }) }, "Earlier events are in the ledger");

/** @type {Tab} */
async function attempts(run, row) {
  const found = await history(run, row, "step,attempt,retry,review.approved,review.rejected,question,child,milestone,consult,report,signal,key");
  if (found.events.length === 0) return nothing("Nothing has happened to it yet.");
  return [found.earlier && earlier(row.id), h("ol", { class: "story" }, found.events.filter((e) => e.type !== "step.assigned" || found.events.at(-1) === e)
    .map((event) => h("li", {}, h("div", {}, kind(event), when(event)), h("p", {}, details(event)))))];
}

/** @type {Tab} */
async function transcript(run, row) {
  const logs = await logsOf(run, row.id);
  if (logs.length === 0) return nothing("It has logged nothing.");
  return logs.flatMap((log) => [
    h("h3", {}, log.review ? `Review ${log.review}, attempt ` : log.consult ? "Answering its question, attempt " : "Attempt ", log.attempt, " ",
      h("small", {}, log.executor && `on ${log.executor}`), " ", log.live && badge("running")),
    log.text.length > MAX_TEXT && command(`orchestrator logs ${run} ${shellWord(row.id)}  # only the end is below`),
    verbatim(plain(log.text.slice(-MAX_TEXT))),
  ]);
}

/** @param {string} run @param {"output" | "candidate"} which @param {string} step is empty for the run's own */
export async function outputOf(run, which, step) {
  const { value, bytes } = await getOutput(runPath(run, which), { step }, MAX_TEXT);
  if (bytes) {
    const line = `orchestrator output ${run} ${step && shellWord(step)}`.trim();
    return [command(`${line}  # only the start of its ${count(bytes)} bytes is below`), verbatim(value)];
  }
  const save = action("Download", async () => {
    const latest = await get(runPath(run, which), { step });
    download(`${step || run}.${typeof latest === "string" ? "txt" : "json"}`, text(latest));
  });
  save.dataset.key = which;
  return value === null || value === "" ? nothing("The output is empty.") : [verbatim(value), h("div", { class: "actions" }, save)];
}

/** @type {Tab} */
async function output(run, row) {
  if (row.status === "succeeded") return outputOf(run, "output", row.id);
  if (row.round) return [notice("reviewing", "This is the latest output put up for review. It has not been accepted."), ...await outputOf(run, "candidate", row.id)];
  return nothing(hasEnded(row.status) ? "It ended without an output." : "It has no output yet.");
}

/** @type {Tab} */
async function verdicts(run, row) {
  const { events } = await history(run, row, "review.approved,review.rejected");
  if (events.length === 0) return nothing("No review has given a verdict.");
  return events.toReversed().map((event) => {
    const approved = event.type === "review.approved", findings = valueOf(event.data?.findings);
    return notice(approved ? "succeeded" : "failed",
      h("p", {}, h("b", {}, `${event.review} ${approved ? "approved" : "rejected"}`), ` round ${event.round ?? 1} `, h("small", {}, event.actor && `by ${event.actor}`)),
      Array.isArray(findings) ? h("ul", {}, findings.map((f) =>
        h("li", {}, f.severity === "warning" && h("small", {}, "warning: "), f.text, f.fix && h("p", {}, h("b", {}, "Fix: "), f.fix)))) : text(findings));
  });
}

/** @type {Tab} */
async function spending(run, row, items) {
  if (!row.usage) return nothing("It has reported no tokens and no cost.");
  const cells = (/** @type {import("./api.js").Usage} */ usage) => [count(usage.input_tokens), count(usage.output_tokens), cost(usage)];
  const heads = ["For", "In", "Out", "Cost"], total = [h("b", {}, "Total"), ...cells(row.usage)];
  if (items) {
    const spenders = items.flatMap(({ id, usage }) => (usage ? [{ id, usage }] : []))
      .sort((a, b) => b.usage.usd - a.usage.usd || b.usage.input_tokens - a.usage.input_tokens);
    return [table("spend", heads, [total, ...spenders.slice(0, MAX_SPENDERS).map(({ id, usage }) => [h("a", { href: linkWith({ step: id }) }, id), ...cells(usage)])]),
      spenders.length > MAX_SPENDERS && h("p", { class: "nothing" }, `These are the dearest ${MAX_SPENDERS} of ${count(spenders.length)} items.`)];
  }
  const found = await history(run, row, ""), spent = found.events.filter((e) => e.data?.usage && e.type !== "report.stale");
  return [table("spend", heads, [
    total,
    ...spent.map((e) => [[e.review && `review ${e.review}`, e.attempt && `attempt ${e.attempt}`, e.data?.name ?? e.data?.child].filter(Boolean).join(", "), ...cells(e.data?.usage)]),
  ]), found.earlier && earlier(row.id)];
}

/** @type {Tab} */
async function definition(run, row) {
  const { run: script, prompt, ask, ...rest } = await get(runPath(run, "definition"), { step: row.id }), work = script ?? prompt ?? ask;
  return [work && verbatim(work), verbatim(rest)];
}

/** @type {Map<string, Tab>} */
const TABS = new Map([["attempts", attempts], ["transcript", transcript], ["output", output], ["diff", diffOf],
  ["verdicts", verdicts], ["cost", spending], ["definition", definition]]);

/** The tabs that can change while their step's row doesn't. */
const CHANGING = ["attempts", "transcript", "verdicts"];

/** @param {Model} model @param {string} id @param {AbortSignal} signal */
export function stepPanel(model, id, signal) {
  const run = model.run.id, top = h("div"), cards = h("div", { class: "stack" }), about = h("div", { class: "stack" });
  const switcher = h("div"), body = h("div", { class: "stack tab" }), sender = h("div", { class: "stack" }), showSender = slot(sender, signal);
  const row = () => /** @type {Step} */ (model.byID.get(id));
  const onlyWaits = model.kind(row()) === "sleep" || model.kind(row()) === "wait";
  // A fan-out's logs are those of all its items, which is too much to follow.
  const offered = () => [...TABS.keys()].filter((name) => !onlyWaits || (name !== "transcript" && name !== "cost")).filter((name) =>
    name === "diff" ? model.graph.workspace || row().commit : !model.items.has(id) || (name !== "transcript" && name !== "verdicts"));
  const usual = row().status === "succeeded" ? "output" : row().status === "running" && !model.items.has(id) && row().role ? "transcript" : "attempts";
  const tab = () => (offered().includes(here().query.tab) ? here().query.tab : usual);
  const state = () => tab() + JSON.stringify(row());
  let loaded = "";

  const refresh = poll(signal, async () => {
    const name = tab(), { status } = row(), changing = CHANGING.includes(name) && !hasEnded(status) && status !== "pending";
    const now = state();
    if (now === loaded && !changing) return;
    /** @type {Child[] | undefined} */
    const content = await TABS.get(name)?.(run, row(), model.items.get(id)).catch((error) => {
      if (error instanceof Problem && !error.passing) return [notice("failed", error.message)];
      throw error;
    });
    loaded = now;
    if (name !== tab()) return;
    // A reader who is at the end of a growing transcript stays there.
    const side = body.closest("aside");
    const following = name === "transcript" && side && side.scrollTop > 0 && side.scrollHeight - side.scrollTop - side.clientHeight < 8;
    patch(body, content);
    if (following) side.scrollTop = side.scrollHeight;
  }, (error) => patch(body, notice("failed", error.message)));
  followQuestions(signal, { run, step: id }, (open) => showCards(cards, open));

  return {
    element: h("div", { class: "panel", role: "region", "aria-label": `Step ${id}` }, top, cards, sender, about, switcher, body),
    draw() {
      patch(top, heading(model, row()));
      // A signal that comes early is kept, so the form is there from the start.
      const open = model.kind(row()) === "wait" && !hasEnded(row().status);
      showSender(String(open), (life) => (open ? signalForm(run, id, life) : undefined));
      patch(about, overview(model, row()));
      patch(switcher, tabs("About the step", offered().map((name) => [name, linkWith({ tab: name }), name === tab()])));
      if (loaded && loaded !== state()) refresh();
    },
  };
}

/** @param {Model} model @param {Step} row */
function heading(model, row) {
  return h("div", { class: "heading" }, h("div", { class: "name" }, h("h2", {}, row.id), badge(row.status)),
    h("div", { class: "actions" }, control(model, row),
      h("a", { class: "button quiet", href: linkWith({ step: "", tab: "" }), "aria-label": "Close" }, "✕")));
}

/** @param {Model} model @param {Step} row */
function overview(model, row) {
  const items = model.items.get(row.id), counts = items && tally(items);
  const needs = model.graph.steps.find((s) => s.id === stepOf(row.id))?.needs ?? [], named = 6;
  const left = (/** @type {string} */ name) => {
    const budget = row.budgets?.[name];
    return budget?.allowed ? `${Math.max(0, budget.allowed - budget.spent)} of ${budget.allowed} left` : "";
  };
  return [
    why(row) && notice(row.status, h("p", { class: "reason" }, why(row))),
    counts && breakdown(counts, (status) => linkWith({ view: "table", find: `${row.id}[`, status })),
    facts([
      ["Role", model.who(row)], ["Executor", row.executor], ["Time", elapsed(row.started, row.ended)], ["Attempts", row.attempts], ["Round", row.round],
      [UNTIL[row.wait?.kind ?? ""], row.wait?.until && row.wait.kind in UNTIL && instant(row.wait.until)],
      ["Budget", row.wait?.kind === "budget" && h("a", { href: plansLink({ budget: row.wait.name }) }, row.wait.name)],
      ["Cost", cost(row.usage)], ["Tokens", tokens(row.usage)], ["Retries", left("retries")], ["Reworks", left("reworks")], ["Questions", row.budgets?.questions?.spent && left("questions")],
      ["Needs", needs.length > 0 && [...listed(needs.slice(0, named).map((i) => h("a", { href: linkWith({ step: model.steps[i].id }) }, model.steps[i].id))),
        needs.length > named && ` and ${count(needs.length - named)} more`]],
      ["Child runs", row.children && listed(row.children.map((child) => h("a", { class: "child", href: runLink(child) }, child)))],
    ]),
  ];
}

/** @param {Model} model @param {Step} row */
function control({ run }, row) {
  if (hasEnded(run.status)) {
    return row.id === stepOf(row.id) && decision("Retry from here", async () => {
      location.hash = runLink(await start(runPath(run.id, "retry"), { from: row.id }));
    });
  }
  return !hasEnded(row.status) && decision("Cancel step", async () => {
    const sure = await confirmed(`Cancel ${row.id}?`, "Cancel the step", h("p", {}, "It counts as failed for the steps that need it, and for the run."));
    if (sure) await post(runPath(run.id, "cancel"), { step: row.id });
  }, "danger");
}
