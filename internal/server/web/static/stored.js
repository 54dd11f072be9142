// One stored plan: what starts it, what came of that, and the form that starts it now.

import { Problem, get, planPath, post, start } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { runForm } from "./form.js";
import { count, instant, moment, shellWord } from "./format.js";
import { isAdmin, onOverview, poll } from "./live.js";
import { linkWith, runLink, runsLink } from "./route.js";
import { runsTable } from "./runs.js";
import { comingTimes, edit } from "./submit.js";
import { adminCommands, badge, confirmed, decision, empty, facts, loading, notice, relative, table, verbatim } from "./widgets.js";

/**
 * @typedef {import("./api.js").StoredPlan} StoredPlan
 * @typedef {import("./api.js").Firing} Firing
 */

const RECENT = 10;

/** The status whose colour an outcome takes. */
const TONES = { started: "succeeded", skipped: "skipped", refused: "failed" };

/** @param {StoredPlan} plan */
export const planBadge = ({ enabled }) => (enabled ? badge("succeeded", "enabled") : badge("paused", "disabled"));

/** @param {Firing} firing */
export const firingNote = ({ outcome, time, reason }) =>
  h("small", { class: "line" }, h("span", { class: "type", "data-status": TONES[outcome] }, outcome), " ", relative(time), reason && `: ${reason}`);

/** @param {string} name @param {AbortSignal} signal */
export function storedView(name, signal) {
  const state = h("div", {}, loading()), top = h("div", { class: "stack" }), activity = h("div", { class: "stack" });
  const source = h("div", { class: "stack" }), commands = h("div"), refusal = h("div", { role: "alert" }), form = runForm();
  /** The latest that the server said, and the latest with a source. @type {StoredPlan | undefined} */
  let plan, /** @type {StoredPlan | undefined} */ whole;
  /** @type {string[]} */
  let times = [];

  async function begin() {
    fill(refusal);
    location.hash = runLink(await start(planPath(name, "start"), form.read()));
  }

  // The form comes before all that grows, so that a busy schedule doesn't keep moving its button.
  const body = h("div", { class: "stack", hidden: true }, top, h("div", { class: "columns reversed" },
    h("div", { class: "stack" },
      h("section", { class: "card form" }, h("h2", {}, "Start a run"), form.element,
        h("div", { class: "actions" }, decision("Start", () => begin().catch((error) => fill(refusal, notice("failed", error.message))), "primary")), refusal),
      commands),
    h("div", { class: "stack" }, activity, source)));

  function drawTop() {
    if (!plan) return;
    patch(top,
      h("div", { class: "heading" }, h("div", { class: "name" }, h("h1", {}, name), planBadge(plan)),
        h("div", { class: "actions" }, isAdmin() && controls(plan, () => whole?.source ?? ""))),
      facts([
        ["Revision", plan.revision], ["Applied", `${moment(plan.applied)}${plan.by ? ` by ${plan.by}` : ""}`],
        ["Next", plan.next ? instant(plan.next) : plan.enabled ? "Not scheduled" : "Not while it is disabled"],
      ]));
    patch(commands, adminCommands("Changing a stored plan", "orchestrator plan apply FILE",
      `orchestrator plan ${plan.enabled ? "disable" : "enable"} ${shellWord(name)}`, `orchestrator plan remove ${shellWord(name)}`));
  }

  onOverview(signal, drawTop);
  poll(signal, async () => {
    /** @type {[StoredPlan, import("./api.js").Run[]]} */
    const [latest, runs] = await Promise.all([get(planPath(name), { source: "false" }), get("v1/runs", { plan: name, limit: RECENT })]);
    // Revisions count from 1 again after a removal, so only the time tells them all apart.
    const revised = latest.applied !== whole?.applied;
    if (revised) {
      whole = /** @type {StoredPlan} */ (await get(planPath(name)));
      form.declare(whole.inputs ?? {});
      fill(source, h("h2", { class: "section" }, "Source"), verbatim(whole.source));
    }
    if (!latest.next) times = [];
    else if (revised || latest.next !== plan?.next) times = await post("v1/times", { plan: whole?.source, count: 5 }).catch(() => []);
    plan = latest;
    fill(state);
    body.hidden = false;
    drawTop();
    patch(activity, triggers(plan), comingTimes(times), firings(plan),
      h("div", { class: "heading section" }, h("h2", {}, "Recent runs"), runs.length > 0 && h("a", { href: runsLink({ plan: name }) }, "All its runs")),
      runs.length > 0 ? runsTable(runs, (label) => runsLink({ plan: name, label })) : h("p", { class: "nothing" }, "It has no runs."));
  }, (error) => {
    body.hidden = true;
    patch(state, error instanceof Problem && error.status === 404
      ? empty("There is no such plan", error.message, "orchestrator plan list") : notice("failed", "This plan can't be shown: ", error.message));
  }, 2000);
  return { element: h("div", { class: "stack" }, h("a", { class: "back", href: linkWith({ plan: "" }) }, "All plans"), state, body), draw() {} };
}

/** @param {StoredPlan} plan @param {() => string} source */
function controls({ name, enabled }, source) {
  return [
    h("button", { "data-key": "Edit", onclick: () => edit(source()) }, "Edit"),
    enabled ? decision("Disable", () => post(planPath(name, "disable"))) : decision("Enable", () => post(planPath(name, "enable")), "primary"),
    decision("Remove", async () => {
      if (!await confirmed(`Remove ${name}?`, "Remove the plan", h("p", {}, "Its source and its triggers are forgotten. Its runs go on."))) return;
      await post(planPath(name, "remove"));
      location.hash = "/plans";
    }, "danger"),
  ];
}

/** @param {StoredPlan} plan */
const triggers = ({ triggers: all = [] }) => [
  h("h2", {}, "Triggers"),
  all.length === 0 ? h("p", { class: "nothing" }, "It has no schedule and no webhook, so it starts only when asked.")
    : table("triggers", ["Kind", "Trigger", "Next"], all.map(({ kind, text, next }) => [kind, text, next && relative(next)])),
];

/** @param {StoredPlan} plan */
const firings = ({ triggers: all = [], firings: done = [] }) => (all.length + done.length === 0 ? [] : [
  h("h2", { class: "section" }, "What they last did"),
  done.length === 0 ? h("p", { class: "nothing" }, "None has fired yet.")
    : table("firings", ["Trigger", "Outcome", "Run or reason"], done.map(({ kind, time, outcome, run, reason, count: times = 1 }) => [
      [h("div", {}, kind), relative(time)], [badge(TONES[outcome], outcome), times > 1 && h("small", {}, ` ×${count(times)}`)],
      [run && h("a", { class: "child", href: runLink(run) }, run), reason && h("p", { class: "reason" }, reason)],
    ])),
]);
