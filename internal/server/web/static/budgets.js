// Budgets: how each period stands, and the form that sets one.

import { get, post } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { count, dollars, plural, shellWord } from "./format.js";
import { labelLinks, labelsField, pairs } from "./labels.js";
import { isAdmin, onOverview, poll } from "./live.js";
import { linkWith } from "./route.js";
import { adminCommands, badge, confirmed, decision, empty, loading, notice, numberIn, progress, relative } from "./widgets.js";

/** @typedef {import("./api.js").PeriodBudget} Budget */

const EXAMPLE = "orchestrator budget set all --usd 50 --per day";

/** @param {string} name */
const budgetPath = (name) => `v1/budgets/${encodeURIComponent(name)}`;

/** @param {AbortSignal} signal */
export function budgetList(signal) {
  const top = h("div", { class: "heading" }), list = h("div", { class: "stack" }, loading());
  onOverview(signal, () => patch(top, h("h2", {}, "Budgets"), isAdmin() && h("a", { class: "button", href: linkWith({ add: "budget" }) }, "New budget")));
  poll(signal, async () => {
    /** @type {Budget[]} */
    const budgets = await get("v1/budgets");
    patch(list, budgets.length > 0 ? budgets.toSorted((a, b) => +!a.waiting - +!b.waiting).map(card)
      : empty("No budgets", "Nothing bounds what runs spend together. Set one:", EXAMPLE));
  }, (error) => patch(list, notice("failed", "The budgets can't be listed: ", error.message)), 2000);
  return h("section", { class: "stack" }, top, list);
}

/** @param {Budget} budget */
function card(budget) {
  const { name, per, zone, labels, waiting, resets } = budget;
  return h("article", { class: "card budget", "data-key": name },
    h("header", {}, h("a", { href: linkWith({ budget: name }) }, name), waiting > 0 && badge("waiting", `${plural(waiting, "task")} waiting`)),
    labelLinks(labels) || h("small", {}, "Covers every run"),
    gauge(budget, "usd", dollars), gauge(budget, "tokens", count),
    h("small", {}, `Per ${per}, in ${zone || "UTC"}. Resets `, relative(resets)));
}

/** What is reserved is not left: no other call can have it.
 * @param {Budget} budget @param {"usd" | "tokens"} unit @param {(amount: number) => string} show */
function gauge(budget, unit, show) {
  const cap = budget[unit], spent = budget.spent[unit], reserved = budget.reserved[unit], left = Math.max(0, cap - spent - reserved);
  const shares = new Map(Object.entries({ [budget.waiting || !left ? "waiting" : "running"]: spent, queued: reserved, pending: left })
    .map(([status, amount]) => [status, 100 * amount / cap]));
  return cap > 0 && h("div", { class: "gauge" },
    h("p", {}, h("b", {}, show(left)), ` left of ${show(cap)}`, unit === "tokens" && " tokens"), progress(shares),
    h("small", {}, `${show(spent)} spent, ${show(reserved)} reserved`));
}

/** @param {string} name is empty for a new one @param {AbortSignal} signal */
export function budgetView(name, signal) {
  const state = h("div", {}, name && loading()), editor = h("div"), commands = h("div");
  /** @type {Budget | undefined} */
  let budget;
  function draw() {
    const known = !name || budget;
    // It is made once, so that nothing typed into it is lost.
    if (!known || !isAdmin()) fill(editor);
    else if (!editor.firstChild) fill(editor, form(budget));
    patch(commands, known && adminCommands("Setting a budget", ...budget ? [setCommand(budget), `orchestrator budget remove ${shellWord(name)}`] : [EXAMPLE]));
  }
  onOverview(signal, draw);
  if (name) {
    poll(signal, async () => {
      budget = /** @type {Budget[]} */ (await get("v1/budgets")).find((b) => b.name === name);
      patch(state, budget ? card(budget) : empty("There is no such budget", "It may have been removed.", "orchestrator budget list"));
      draw();
    }, (error) => patch(state, notice("failed", "This budget can't be shown: ", error.message)), 2000);
  }
  return {
    element: h("div", { class: "stack slim" }, h("a", { class: "back", href: linkWith({ budget: "", add: "" }) }, "All plans and budgets"),
      h("h1", {}, name ? `Budget ${name}` : "New budget"), state, editor, commands),
    draw() {},
  };
}

/** @param {Budget} budget */
const setCommand = ({ name, usd, tokens, per, zone, labels }) => [
  `orchestrator budget set ${shellWord(name)}`, usd > 0 && `--usd ${usd}`, tokens > 0 && `--tokens ${tokens}`, `--per ${per}`,
  zone && `--zone ${shellWord(zone)}`, ...pairs(labels).map((pair) => `--label ${shellWord(pair)}`),
].filter(Boolean).join(" ");

/** @param {Budget | undefined} old */
function form(old) {
  const field = (/** @type {string} */ name, /** @type {string | number | undefined} */ value, placeholder = "") =>
    h("input", { name, value: String(value || ""), placeholder, autocomplete: "off" });
  const name = field("name", old?.name), usd = field("usd", old?.usd, "No cap"), tokens = field("tokens", old?.tokens, "No cap"), zone = field("zone", old?.zone, "UTC");
  const per = h("select", { name: "per" }, ["day", "week", "month"].map((period) => h("option", { selected: period === old?.per }, period)));
  const labels = labelsField("With none, it covers every run", old?.labels), refusal = h("div", { role: "alert" });

  async function set() {
    fill(refusal);
    if (!name.value.trim()) throw new Error("Give the budget a name.");
    await post(budgetPath(name.value.trim()), {
      usd: numberIn(usd, "The cap in dollars", false), tokens: numberIn(tokens, "The cap in tokens", true),
      per: per.value, zone: zone.value.trim() || undefined, labels: labels.read(),
    });
    location.hash = linkWith({ budget: "", add: "" });
  }

  async function remove() {
    if (!await confirmed(`Remove ${name.value}?`, "Remove the budget", h("p", {}, "The calls that wait for it go on at once."))) return;
    await post(`${budgetPath(name.value)}/remove`);
    location.hash = linkWith({ budget: "" });
  }

  return h("section", { class: "card form" }, !old && h("label", {}, "Name", name),
    h("div", { class: "pair even" }, h("label", {}, "Dollars", usd), h("label", {}, "Tokens", tokens), h("label", {}, "Per", per), h("label", {}, "Time zone", zone)),
    labels.element,
    h("div", { class: "actions" }, decision("Set", () => set().catch((error) => fill(refusal, notice("failed", error.message))), "primary"),
      old && decision("Remove", remove, "danger")), refusal);
}
