// The list of runs.

import { get } from "./api.js";
import { h, patch } from "./dom.js";
import { ago, cost, elapsed, moment, plural } from "./format.js";
import { labelLinks } from "./labels.js";
import { onOverview, poll, server } from "./live.js";
import { adjust, here, linkWith, runLink } from "./route.js";
import { badge, empty, loading, needsYou, notice, table, tabs } from "./widgets.js";

const PAGE = 50, LABELS = 4;

/** @param {AbortSignal} signal */
export function runsPage(signal) {
  const filters = h("div"), chosen = h("div", { class: "labels chosen" }), list = h("div", {}, loading()), alerts = h("div", { class: "stack" });
  onOverview(signal, () => patch(alerts, stuck()));
  const search = h("input", {
    type: "search", placeholder: "Title, name or id", "aria-label": "Search runs", oninput: () => adjust({ search: search.value, before: "" }),
  });
  const narrow = h("input", { placeholder: "Plan, or KEY=VALUE", "aria-label": "Filter by plan or label", enterkeyhint: "go", onkeydown(/** @type {KeyboardEvent} */ event) {
    const typed = narrow.value.trim();
    if (event.key !== "Enter" || event.isComposing || !typed) return;
    location.hash = typed.includes("=") ? withLabel(typed) : linkWith({ plan: typed, before: "" });
    narrow.value = "";
  } });
  const refresh = poll(signal, async () => {
    const { query: { status = "", search: words = "", plan, before }, labels } = here();
    if (search.value !== words) search.value = words;
    patch(filters, tabs("Status", ["", "queued", "running", "paused", "failed", "succeeded", "cancelled"].map((s) =>
      [s || "all", linkWith({ status: s, before: "" }), s === status])));
    patch(chosen, plan && filter(`plan ${plan}`, { plan: "" }), labels.map((label) => filter(label, { label: labels.filter((l) => l !== label) })));
    /** @type {import("./api.js").Run[]} */
    const runs = await get("v1/runs", { status, search: words, plan, label: labels, before, limit: PAGE + 1 });
    if (runs.length === 0) {
      return patch(list, status || words || plan || labels.length > 0 || before
        ? empty("No run matches", "Try another status, fewer filters or fewer letters.")
        : empty("No runs yet", "Press New run, or submit a plan from a terminal:", "orchestrator submit examples/hello.yaml"));
    }
    patch(list, runsTable(runs.slice(0, PAGE), withLabel),
      h("p", { class: "actions" },
        before && h("a", { class: "button", href: linkWith({ before: "" }) }, "Newest"),
        runs.length > PAGE && h("a", { class: "button", href: linkWith({ before: runs[PAGE - 1].id }) }, "Older")));
  }, (error) => patch(list, notice("failed", error.message)), 1500);
  return {
    element: h("div", { class: "page" },
      h("div", { class: "heading" }, h("h1", {}, "Runs"), h("a", { class: "button primary", href: "#/new" }, "New run")),
      alerts, h("div", { class: "toolbar" }, filters, h("div", { class: "actions" }, narrow, search)), chosen, list),
    navigated: refresh,
  };
}

/** Adds a label to the filters, in place of another value of its key, since no run has both. @param {string} label */
function withLabel(label) {
  const key = label.slice(0, label.indexOf("=") + 1);
  return linkWith({ label: [...here().labels.filter((other) => !other.startsWith(key)), label], before: "" });
}

/** @param {string} words @param {import("./api.js").Query} without */
const filter = (words, without) =>
  h("a", { class: "label", href: linkWith({ ...without, before: "" }), title: words, "aria-label": `Remove the filter ${words}` }, words);

/** A run whose tasks nobody will take is "running" like any other, so the list alone would not show it. */
function stuck() {
  const { ready, executors } = server.overview;
  const unserved = Object.entries(ready).filter(([role, tasks]) => tasks > 0 && !executors.some((e) => e.roles.includes(role)));
  return unserved.length > 0 && notice("waiting", "Stuck: no executor serves ",
    unserved.map(([role, tasks]) => `role ${role} (${plural(tasks, "task")})`).join(", "), ". ", h("a", { href: "#/executors" }, "Executors"));
}

/** @param {import("./api.js").Run[]} runs @param {(label: string) => string} link says where a label leads */
export const runsTable = (runs, link) => table("runs", ["Run", "Status", "Note", "Started", "Time", "Cost"], runs.map((run) => row(run, link)));

/** @param {import("./api.js").Run} run @param {(label: string) => string} link */
function row(run, link) {
  const asking = run.open_questions;
  return [
    [
      h("a", { class: "title", href: runLink(run.id), title: run.title }, h("b", { class: "clamp" }, run.title || "Unnamed"), h("code", {}, run.id),
        asking ? h("span", { class: "asking narrow" }, needsYou(asking)) : run.status === "queued" && h("small", { class: "narrow line" }, run.reason)),
      labelLinks(run.labels, link, LABELS),
    ],
    badge(run.status),
    asking ? h("a", { class: "asking", href: runLink(run.id) }, needsYou(asking)) : h("span", { class: "clamp" }, run.error || run.reason),
    h("time", { title: moment(run.created) }, ago(run.created)), elapsed(run.created, run.ended), cost(run.usage),
  ];
}
