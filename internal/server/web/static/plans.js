// The page of stored plans and budgets, and its list of plans.

import { get } from "./api.js";
import { budgetList, budgetView } from "./budgets.js";
import { h, patch } from "./dom.js";
import { poll } from "./live.js";
import { adjust, here, linkWith } from "./route.js";
import { firingNote, planBadge, storedView } from "./stored.js";
import { empty, loading, notice, relative, slot, table } from "./widgets.js";

const PAGE = 50, TRIGGERS = 2;

/** @param {AbortSignal} signal */
export function plansPage(signal) {
  const element = h("div", { class: "page plans" }), show = slot(element, signal);
  function navigated() {
    const { plan, budget, add } = here().query;
    document.title = `${plan || budget || "Plans"} · Rostrum`;
    if (plan) show(`plan ${plan}`, (life) => storedView(plan, life));
    else if (budget || add === "budget") show(`budget ${budget ?? ""}`, (life) => budgetView(budget ?? "", life));
    else show("", listView);
  }
  element.addEventListener("shortcut", (event) => {
    if (/** @type {CustomEvent<string>} */ (event).detail === "Escape") adjust({ plan: "", budget: "", add: "" });
  });
  navigated();
  return { element, navigated };
}

/** The server searches and pages, so this costs the same for any number of plans. @param {AbortSignal} signal */
function listView(signal) {
  const list = h("div", {}, loading());
  const search = h("input", {
    type: "search", placeholder: "Name", "aria-label": "Search plans", oninput: () => adjust({ search: search.value, after: "" }),
  });
  let asked = "";
  const refresh = poll(signal, async () => {
    const { search: words = "", after } = here().query;
    asked = location.hash;
    if (search.value !== words) search.value = words;
    /** @type {import("./api.js").StoredPlan[]} */
    const plans = await get("v1/plans", { search: words, after, limit: PAGE + 1, triggers: "true" });
    patch(list,
      plans.length > 0 ? table("runs stored", ["Plan", "State", "Triggers", "Next"], plans.slice(0, PAGE).map(row))
        : words || after ? empty("No plan matches", "Try fewer letters.")
        : empty("No stored plans yet", "A stored plan starts by its name, on a schedule or from a webhook. Store one:", "orchestrator plan apply examples/hello.yaml"),
      h("p", { class: "actions" },
        after && h("a", { class: "button", href: linkWith({ after: "" }) }, "First"),
        plans.length > PAGE && h("a", { class: "button", href: linkWith({ after: plans[PAGE - 1].name }) }, "More")));
  }, (error) => patch(list, notice("failed", "The plans can't be listed: ", error.message)), 2000);
  return {
    element: h("div", { class: "columns" },
      h("section", { class: "stack" }, h("div", { class: "heading" }, h("h1", {}, "Plans"), search), list), budgetList(signal)),
    draw: () => void (asked !== location.hash && refresh()),
  };
}

/** @param {import("./api.js").StoredPlan} plan */
function row(plan) {
  const { name, revision, next, triggers = [], firings = [] } = plan;
  return [
    h("a", { class: "title", href: linkWith({ plan: name }) }, h("b", { class: "clamp" }, name), h("small", {}, `revision ${revision}`),
      firings.length > 0 && h("span", { class: "narrow" }, firingNote(firings[0]))),
    planBadge(plan),
    [
      h("span", { class: "clamp" }, triggers.slice(0, TRIGGERS).map((t) => t.text).join("; ") || "None",
        triggers.length > TRIGGERS && ` and ${triggers.length - TRIGGERS} more`),
      firings.length > 0 && firingNote(firings[0]),
    ],
    next && relative(next),
  ];
}
