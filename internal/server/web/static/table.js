// A run's steps as a table and as a timeline. Only the rows in sight exist.

import { h, patch, styled } from "./dom.js";
import { cost, count, duration, elapsed } from "./format.js";
import { awaited, hasEnded, stepOf, tally, why } from "./model.js";
import { adjust, here, linkWith } from "./route.js";
import { URGENCY, badge, empty, progress } from "./widgets.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./api.js").Step} Step
 * @typedef {import("./dom.js").Child} Child
 * @typedef {{kind: string, order: (a: Step, b: Step) => number, head: () => Child[], cells: (row: Step) => Child[]}} Columns
 */

/** The height of a row, as in the stylesheet. */
const ROW = 34;
const SMALL_FAN = 10;

/** @param {Model} model @param {AbortSignal} signal */
export function tableView(model, signal) {
  return stepList(model, signal, {
    kind: "steps",
    order: (a, b) => +(b.status === "failed") - +(a.status === "failed"),
    head: () => ["Status", "Role", "Attempts", "Time", "Cost", "Note"].map((name) => h("span", { role: "columnheader" }, name)),
    cells(row) {
      const items = model.items.get(row.id), counts = items && tally(items);
      const note = counts ? h("span", { class: "meter" }, progress(counts), `${count(counts.get("succeeded") ?? 0)} of ${count(items.length)}`,
        counts.has("failed") && `, ${count(counts.get("failed") ?? 0)} failed`) : why(row);
      return [badge(row.status), model.who(row), row.attempts || "", elapsed(row.started, row.ended), cost(row.usage), note]
        .map((cell) => h("span", { role: "gridcell", title: typeof cell === "string" && cell }, cell));
    },
  });
}

/** @param {Model} model @param {AbortSignal} signal */
export function timelineView(model, signal) {
  const start = () => Date.parse(model.run.created);
  const end = (/** @type {string | undefined} */ time) => (time ? Date.parse(time) : Date.now());
  // The axis ends with the last bar, so that a run which then stalls doesn't squeeze them all into its start.
  let span = 1;
  const began = (/** @type {Step} */ row) => (row.started ? Date.parse(row.started) : Number.MAX_SAFE_INTEGER);
  return stepList(model, signal, {
    kind: "timeline",
    order: (a, b) => began(a) - began(b),
    head() {
      span = model.steps.reduce((most, row) => (row.started ? Math.max(most, end(row.ended) - start()) : most), 1);
      return [
        h("span", { class: "axis", role: "columnheader" }, [0, 1, 2, 3].map((i) => h("span", {}, i ? duration(span * i / 4) : "0"))),
        h("span", { role: "columnheader" }, "Time"),
      ];
    },
    cells: (row) => [
      h("span", { class: "track", role: "gridcell", "aria-label": row.status }, row.started
        ? styled(h("i", { "data-status": row.status, class: model.critical.has(row.id) && "critical", title: awaited(row) || row.status }), {
          left: `${100 * (began(row) - start()) / span}%`, width: `${100 * (end(row.ended) - began(row)) / span}%`,
        }) : h("small", { class: "line" }, row.status, awaited(row) && `: ${awaited(row)}`)),
      h("span", { role: "gridcell" }, elapsed(row.started, row.ended)),
    ],
  });
}

/** @param {Model} model @param {AbortSignal} signal @param {Columns} columns */
function stepList(model, signal, columns) {
  /** The reader's choices. Until one is made, only a small fan-out is unfolded. @type {Map<string, boolean>} */
  const chosen = new Map();
  const unfolded = (/** @type {string} */ id) => chosen.get(id) ?? (model.items.get(id)?.length ?? 0) <= SMALL_FAN;
  /** @type {Step[]} */
  let rows = [];
  let revealed = "";
  const search = h("input", { type: "search", placeholder: "Find a step", "aria-label": "Find a step", oninput: () => adjust({ find: search.value }) });
  const status = h("select", { "aria-label": "Status", onchange: () => adjust({ status: status.value }) },
    h("option", { value: "" }, "Any status"), URGENCY.map((s) => h("option", {}, s)));
  const critical = h("input", { type: "checkbox", onchange: () => adjust({ critical: critical.checked ? "only" : "" }) });
  const head = h("div", { class: "row head", role: "row" }), body = h("div", { role: "rowgroup" }), none = h("div");
  const grid = h("div", { class: `grid ${columns.kind}`, role: "treegrid", "aria-label": "Steps", tabindex: 0, onscroll: paint, onkeydown, onclick },
    head, body, none);

  function draw() {
    const { find = "", status: wanted = "", critical: only, step = "" } = here().query;
    if (search.value !== find) search.value = find;
    if (status.value !== wanted) status.value = wanted;
    critical.checked = !!only;
    if (step !== revealed && step !== stepOf(step)) chosen.set(stepOf(step), true);
    const matches = (/** @type {Step} */ row) =>
      (!wanted || row.status === wanted) && (!only || model.critical.has(row.id)) && row.id.toLowerCase().includes(find.toLowerCase());
    rows = model.steps.toSorted(columns.order).flatMap((row) => {
      // A folded fan-out still shows its failures, and whatever a filter finds.
      const all = unfolded(row.id) || find || wanted || only;
      const items = (model.items.get(row.id) ?? []).filter((item) => matches(item) && (all || item.status === "failed"));
      return items.length > 0 || matches(row) ? [row, ...items.sort(columns.order)] : [];
    });
    body.style.height = `${rows.length * ROW}px`;
    grid.ariaRowCount = String(rows.length);
    patch(head, h("span", { role: "columnheader" }, "Step"), columns.head());
    patch(none, rows.length === 0 && empty("No step matches", hasEnded(model.run.status) ? "Clear the filters above." : "None does so far."));
    const at = step === revealed ? -1 : rows.findIndex((row) => row.id === step);
    if (at >= 0) grid.scrollTop = Math.min(at * ROW, Math.max(grid.scrollTop, (at + 2) * ROW - grid.clientHeight));
    revealed = step;
    paint();
  }

  function paint() {
    const { step } = here().query, first = Math.max(0, Math.floor(grid.scrollTop / ROW) - 8);
    body.style.paddingTop = `${first * ROW}px`;
    patch(body, rows.slice(first, first + Math.ceil(grid.clientHeight / ROW) + 16).map((row, i) => {
      const fan = model.items.has(row.id);
      return h("div", {
        class: "row", role: "row", id: row.id === step && "selected-row", "data-step": row.id, "aria-rowindex": first + i + 1,
        "aria-level": row.id === stepOf(row.id) ? 1 : 2, "aria-selected": String(row.id === step), "aria-expanded": fan && String(unfolded(row.id)),
      }, h("span", { role: "gridcell", class: "id" }, h("i", { class: fan ? "fold" : "leaf" }),
        h("a", { href: linkWith({ step: row.id }), tabindex: -1, title: row.id }, h("bdi", {}, row.id))), columns.cells(row));
    }));
  }

  /** @param {MouseEvent} event */
  function onclick({ target }) {
    if (!(target instanceof Element) || target.closest("a")) return;
    const step = target.closest(".row")?.getAttribute("data-step");
    if (!step) return;
    if (!target.matches(".fold")) location.hash = linkWith({ step });
    else chosen.set(step, !unfolded(step));
    draw();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { step = "" } = here().query, at = rows.findIndex((row) => row.id === step), page = Math.floor(grid.clientHeight / ROW) - 1;
    const to = { ArrowDown: at + 1, j: at + 1, ArrowUp: at - 1, k: at - 1, PageDown: at + page, PageUp: at - page, Home: 0, End: rows.length }[event.key];
    const unfold = { ArrowRight: true, ArrowLeft: false }[event.key];
    if (to === undefined && unfold === undefined) return;
    event.preventDefault();
    if (unfold !== undefined) chosen.set(stepOf(step), unfold);
    adjust({ step: to === undefined ? stepOf(step) : rows[Math.max(0, Math.min(to, rows.length - 1))]?.id });
  }

  grid.setAttribute("aria-activedescendant", "selected-row");
  const resized = new ResizeObserver(paint);
  resized.observe(grid);
  signal.addEventListener("abort", () => resized.disconnect());
  return {
    element: h("div", { class: "pane" },
      h("div", { class: "toolbar" }, search, status,
        h("label", { class: "inline" }, critical, columns.kind === "timeline" && h("i", { class: "swatch" }), "Critical path only")), grid),
    draw,
  };
}
