// The list of runs.

import { get } from "./api.js";
import { h, patch } from "./dom.js";
import { ago, cost, elapsed, moment, plural } from "./format.js";
import { onOverview, poll, server } from "./live.js";
import { adjust, here, linkWith, runLink } from "./route.js";
import { badge, empty, needsYou, notice, table, tabs } from "./widgets.js";

const PAGE = 50;

/** @param {AbortSignal} signal */
export function runsPage(signal) {
  const filters = h("div"), list = h("div"), alerts = h("div", { class: "stack" });
  onOverview(signal, () => patch(alerts, stuck()));
  const search = h("input", {
    type: "search", placeholder: "Name or id", "aria-label": "Search runs", oninput: () => adjust({ search: search.value, before: "" }),
  });
  const refresh = poll(signal, async () => {
    const { status = "", search: words = "", before } = here().query;
    if (search.value !== words) search.value = words;
    patch(filters, tabs("Status", ["", "running", "paused", "failed", "succeeded", "cancelled"].map((s) =>
      [s || "all", linkWith({ status: s, before: "" }), s === status])));
    /** @type {import("./api.js").Run[]} */
    const runs = await get("v1/runs", { status, search: words, before, limit: PAGE + 1 });
    if (runs.length === 0) {
      return patch(list, status || words || before
        ? empty("No run matches", "Try another status, or fewer letters.")
        : empty("No runs yet", "Press New run, or submit a plan from a terminal:", "orchestrator submit examples/hello.yaml"));
    }
    patch(list, table("runs", ["Run", "Status", "Note", "Started", "Time", "Cost"], runs.slice(0, PAGE).map(row)),
      h("p", { class: "actions" },
        before && h("a", { class: "button", href: linkWith({ before: "" }) }, "Newest"),
        runs.length > PAGE && h("a", { class: "button", href: linkWith({ before: runs[PAGE - 1].id }) }, "Older")));
  }, (error) => patch(list, notice("failed", error.message)), 1500);
  return {
    element: h("div", { class: "page" },
      h("div", { class: "heading" }, h("h1", {}, "Runs"), h("a", { class: "button primary", href: "#/new" }, "New run")),
      alerts, h("div", { class: "toolbar" }, filters, search), list),
    navigated: refresh,
  };
}

/** A run whose tasks nobody will take is "running" like any other, so the list alone would not show it. */
function stuck() {
  const { ready, executors } = server.overview;
  const unserved = Object.entries(ready).filter(([role, tasks]) => tasks > 0 && !executors.some((e) => e.roles.includes(role)));
  return unserved.length > 0 && notice("waiting", "Stuck: no executor serves ",
    unserved.map(([role, tasks]) => `role ${role} (${plural(tasks, "task")})`).join(", "), ". ", h("a", { href: "#/executors" }, "Executors"));
}

/** @param {import("./api.js").Run} run */
function row(run) {
  const asking = run.open_questions;
  return [
    h("a", { class: "title", href: runLink(run.id) }, h("b", {}, run.name || "Unnamed"), h("code", {}, run.id),
      asking && h("span", { class: "asking narrow" }, needsYou(asking))),
    badge(run.status),
    asking ? h("a", { class: "asking", href: runLink(run.id) }, needsYou(asking)) : h("span", { class: "clamp" }, run.error || run.reason),
    h("time", { title: moment(run.created) }, ago(run.created)), elapsed(run.created, run.ended), cost(run.usage),
  ];
}
