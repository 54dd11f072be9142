// One run: its state, its controls, and the frame of its views.

import { get, post, runPath, start } from "./api.js";
import { h, listed, patch } from "./dom.js";
import { cost, count, dollars, elapsed, moment, plural, tokens } from "./format.js";
import { graphView } from "./graph.js";
import { followQuestions } from "./inbox.js";
import { labelLinks } from "./labels.js";
import { ledgerView } from "./ledger.js";
import { poll } from "./live.js";
import { Model, hasEnded, stepOf, tally } from "./model.js";
import { adjust, here, linkWith, plansLink, runLink } from "./route.js";
import { outputOf, stepPanel } from "./step.js";
import { triggerText } from "./story.js";
import { tableView, timelineView } from "./table.js";
import { badge, breakdown, confirmed, decision, empty, facts, loading, needsYou, notice, relative, slot, tabs, toast } from "./widgets.js";

/** @typedef {import("./widgets.js").View} View */

/** @type {Map<string, (model: Model, signal: AbortSignal) => View>} */
const VIEWS = new Map([["graph", graphView], ["table", tableView], ["timeline", timelineView], ["ledger", ledgerView], ["output", outputView]]);

/** How many failures or questions an alert names. */
const NAMED = 3;

/** @param {string} ref @param {AbortSignal} signal */
export function runPage(ref, signal) {
  const top = h("div", { class: "summary" }, loading()), switcher = h("div"), stage = h("div", { class: "stage" }), side = h("aside", { class: "side" });
  const element = h("div", { class: "run" }, top, h("div", { class: "split" }, h("section", { class: "views" }, switcher, stage), side));
  const showView = slot(stage, signal), showStep = slot(side, signal);
  /** @type {Model | undefined} */
  let model;
  /** @type {import("./api.js").Question[]} */
  let questions = [];

  function draw() {
    const m = model;
    if (!m || signal.aborted) return;
    // On a phone, even a small graph is too wide to read.
    const usual = innerWidth < 600 ? "table" : "graph";
    const { view: asked, step = "" } = here().query, view = VIEWS.has(asked) ? asked : usual;
    document.title = `${m.run.title || m.run.id}: ${m.run.status} · Rostrum`;
    patch(top, summary(m), alerts(m, questions));
    patch(switcher, tabs("Views", [...VIEWS.keys()].map((name) => [name, linkWith({ view: name }), name === view])));
    showStep(m.byID.has(step) ? step : "", (life) => (m.byID.has(step) ? stepPanel(m, step, life) : undefined));
    showView(view, (life) => VIEWS.get(view)?.(m, life));
  }

  poll(signal, async () => {
    const m = model ?? await Model.load(ref);
    await m.refresh();
    if (!model) followQuestions(signal, { run: m.run.id, limit: NAMED }, (open) => { questions = open; draw(); });
    model = m;
    draw();
    if (hasEnded(m.run.status)) return "done";
  }, (error) => (model ? toast(error) : patch(top, empty("This run can't be shown", error.message, "orchestrator list"))), 700);

  element.addEventListener("shortcut", (event) => {
    const key = /** @type {CustomEvent<string>} */ (event).detail, view = [...VIEWS.keys()][Number(key) - 1];
    if (key === "Escape") adjust({ step: "", tab: "" });
    if (view) adjust({ view });
    if (view || key === "j" || key === "k") /** @type {HTMLElement | null} */ (stage.querySelector("[tabindex]"))?.focus();
  });
  return { element, navigated: draw };
}

/** @param {Model} model */
function summary({ run, graph, leaves }) {
  const { usd, tokens: mostTokens } = run.limits ?? {};
  return h("div", {},
    h("div", { class: "heading" }, h("div", { class: "name" }, h("h1", { class: "clamp", title: run.title }, run.title || "Unnamed run"), badge(run.status), h("code", {}, run.id)),
      h("div", { class: "actions" }, controls(run))),
    h("p", { class: "goal clamp" }, graph.description), labelLinks(run.labels),
    h("div", { class: "figures" },
      breakdown(tally(leaves), (status) => linkWith({ view: "table", status, find: "", critical: "" })),
      facts([
        ["Started", moment(run.created)], ["Time", elapsed(run.created, run.ended)],
        ["Cost", usd ? `${cost(run.usage) || dollars(0)} of ${dollars(usd)}` : cost(run.usage)],
        ["Tokens", mostTokens ? `${count(run.usage.input_tokens + run.usage.output_tokens)} of ${count(mostTokens)}` : tokens(run.usage)],
        ["Plan", run.trigger ? [h("a", { href: plansLink({ plan: run.trigger.plan }) }, run.trigger.plan), `, revision ${run.trigger.revision}`]
          : run.name !== run.title && run.name],
        ["Trigger", run.trigger && h("span", { class: "line", title: triggerText(run.trigger) }, triggerText(run.trigger))], ["Priority", run.priority],
        ["Child of", run.parent && h("a", { href: runLink(run.parent.run, { step: run.parent.step }) }, `step ${run.parent.step}`)],
        ["Retry of", run.retry_of && h("a", { href: runLink(run.retry_of) }, run.retry_of)],
      ])));
}

/** What has gone wrong, and what waits for a person. @param {Model} model @param {import("./api.js").Question[]} questions */
function alerts({ run, leaves, byID }, questions) {
  const failures = leaves.filter((row) => row.status === "failed"), asking = Math.max(run.open_questions ?? 0, questions.length);
  // An item's failure is no alarm once its step has succeeded in spite of it.
  const failed = failures.filter((row) => byID.get(stepOf(row.id))?.status !== "succeeded"), tolerated = failures.length - failed.length;
  const allFailures = linkWith({ view: "table", status: "failed", find: "", critical: "" });
  const unserved = new Set(leaves.flatMap((row) => (row.wait?.kind === "unserved" ? unservedRole(row) : [])));
  const delayed = leaves.find((row) => row.wait?.kind === "provider"), capped = leaves.find((row) => row.wait?.kind === "budget")?.wait;
  const awaiting = leaves.filter((row) => row.wait?.kind === "signal");
  return [
    failed.length > 0 && notice("failed",
      failed.slice(0, NAMED).map((row) => h("p", { class: "clamp" }, h("a", { href: linkWith({ step: row.id, tab: "" }) }, row.id), " ", row.error)),
      failed.length > NAMED && h("a", { href: allFailures }, `All ${count(failures.length)} failures`)),
    failed.length === 0 && tolerated > 0 && h("p", { class: "nothing" }, h("a", { href: allFailures }, plural(tolerated, "failed item")), ", which the plan tolerates."),
    failed.length === 0 && run.error && notice(run.status, run.error),
    run.reason && !hasEnded(run.status) && notice(run.status === "queued" ? "queued" : "paused", h("p", { class: "reason" }, run.reason)),
    questions.length > 0 && notice("waiting", h("p", { class: "clamp" }, h("b", {}, needsYou(asking)), ": ",
      listed(questions.map((q) =>
        h("a", { href: q.run === run.id ? linkWith({ step: q.step, tab: "" }) : runLink(q.run, { step: q.step }) }, q.step))), " ",
      asking > NAMED ? h("a", { href: "#/inbox" }, "and the rest") : asking === 1 && questions[0].text)),
    awaiting.length > 0 && notice("waiting", h("p", { class: "clamp" }, "Waiting for a signal: ",
      listed(awaiting.slice(0, NAMED).map((row) => h("span", {}, h("a", { href: linkWith({ step: row.id, tab: "" }) }, row.id), ` (${row.wait?.name})`))),
      awaiting.length > NAMED && ` and ${count(awaiting.length - NAMED)} more`)),
    capped && notice("waiting", "Model calls wait for budget ", h("a", { href: plansLink({ budget: capped.name }) }, capped.name), " to be raised",
      capped.until && [", or to reset ", relative(capped.until)], "."),
    delayed && notice("waiting", h("p", { class: "clamp" }, `Role ${delayed.wait?.role} waits for ${delayed.waiting_for}`)),
    unserved.size > 0 && notice("waiting", `Stuck: ${[...unserved].join("; ")}. `,
      h("a", { href: linkWith({ view: "table", status: "queued", find: "", critical: "" }) }, "Queued steps"), " · ",
      h("a", { href: "#/executors" }, "Executors")),
  ];
}

/** @param {import("./api.js").Step} row */
function unservedRole({ wait, waiting_for: text }) {
  const sick = `only sick executors serve role ${wait?.role}`;
  return text?.includes(sick) ? sick : `no executor serves role ${wait?.role}`;
}

/** @param {import("./api.js").Run} run */
function controls({ id, status }) {
  if (hasEnded(status)) {
    return [decision("Retry", async () => {
      location.hash = runLink(await start(runPath(id, "retry"), {}));
    }, status === "succeeded" ? "" : "primary")];
  }
  return [
    status === "paused" ? decision("Resume", () => resume(id), "primary") : decision("Pause", () => post(runPath(id, "pause"))),
    decision("Cancel", async () => {
      const sure = await confirmed("Cancel this run?", "Cancel the run", h("p", {}, "Running attempts are stopped. A retry can reuse the steps that succeeded."));
      if (sure) await post(runPath(id, "cancel"));
    }, "danger"),
  ];
}

/** A run that has limits on spending may need higher ones to go on. @param {string} id */
async function resume(id) {
  /** @type {import("./api.js").Run} */
  const { limits = {} } = await get(`v1/runs/${id}`, { steps: "false" });
  const fields = Object.entries(limits).map(([name, value]) => h("input", { type: "number", name, value, min: 0, step: name === "usd" ? "any" : 1 }));
  const labels = fields.map((field) => h("label", {}, field.name === "usd" ? "Limit in dollars" : "Limit in tokens", field));
  if (fields.length > 0 && !await confirmed("Resume this run", "Resume", labels)) return;
  await post(runPath(id, "resume"), Object.fromEntries(fields.filter((f) => f.value !== f.defaultValue).map((f) => [f.name, Number(f.value)])));
}

/** @param {Model} model @param {AbortSignal} signal @returns {View} */
function outputView(model, signal) {
  const element = h("div", { class: "scroll stack" });
  let shown = "";
  const refresh = poll(signal, async () => {
    shown = model.run.status;
    patch(element, shown === "succeeded" ? await outputOf(model.run.id, "output", "")
      : empty("No output", hasEnded(shown) ? "Only a run that succeeds has one. Select a step to see its own." : "It appears when the run has succeeded."));
    return "done";
  }, (error) => patch(element, notice("failed", error.message)));
  return { element, draw: () => void (shown !== model.run.status && refresh()) };
}
