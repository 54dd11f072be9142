// The page that submits a plan, or stores it.

import { Problem, get, planPath, post, start } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { runForm } from "./form.js";
import { instant, plural } from "./format.js";
import { isAdmin, onOverview, server } from "./live.js";
import { plansLink, runLink } from "./route.js";
import { adminCommands, confirmed, decision, notice } from "./widgets.js";

/** @typedef {{name: string, steps: number, roles: string[], schemas: Record<string, any>}} Preview */

const EXAMPLE = `name: hello
steps:
  - id: who
    ask: Whom shall I greet?
  - id: greet
    env: {WHO: "\${{ steps.who.output }}"}
    run: echo "Hello, $WHO"
`;

/** What was typed outlasts a look at another page. */
let draft = "";

/** Opens this page with a plan in it. @param {string} source */
export function edit(source) {
  draft = source;
  location.hash = "/new";
}

/** @param {string[]} times @param {string} lead */
export const comingTimes = (times, lead = "Coming times") =>
  times.length > 0 && h("div", { class: "times" }, h("small", {}, lead), h("ol", {}, times.map((time) => h("li", {}, h("time", { datetime: time }, instant(time))))));

/** @param {AbortSignal} signal */
export function submitPage(signal) {
  let timer = 0;
  const form = runForm(), actions = h("div", { class: "actions" }), commands = h("div"), verdict = h("div", { class: "stack", role: "status" });
  const source = h("textarea", { name: "plan", class: "source", spellcheck: "false", placeholder: EXAMPLE, oninput: edited }, draft);
  const file = h("input", { type: "file", hidden: true, accept: ".yaml,.yml,.json", async onchange() {
    const chosen = file.files?.[0];
    if (!chosen) return;
    try {
      source.value = new TextDecoder("utf-8", { fatal: true }).decode(await chosen.arrayBuffer());
      edited();
    } catch {
      refused(new Error(`${chosen.name} can't be read as UTF-8. Save it so, and open it again.`));
    }
    file.value = ""; // or choosing the same file again would be no change
  } });

  function edited() {
    draft = source.value;
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || check().catch(refused), 400);
  }

  /** @returns {Promise<Preview | undefined>} */
  async function check() {
    const plan = source.value;
    if (!plan.trim()) return void fill(verdict);
    const [found, times] = await Promise.all([post("v1/preview", { plan }), post("v1/times", { plan, count: 5 }).catch(() => [])]);
    if (plan === source.value) show(found, times);
    return found;
  }

  /** @param {Preview} found @param {string[]} times */
  function show(found, times) {
    const unserved = found.roles.filter((role) => !server.overview.executors.some((e) => e.roles.includes(role)));
    fill(verdict, notice("succeeded", `A valid plan of ${plural(found.steps, "step")}.`),
      unserved.length > 0 && notice("waiting", `No executor serves ${unserved.join(" or ")}, so those steps will wait for one.`),
      comingTimes(times, "Submit starts one run now. Once the plan is stored, its schedules fire at"));
    form.declare(found.schemas);
  }

  /** @param {Error} error */
  function refused(error) {
    const faults = error instanceof Problem ? error.faults : [];
    fill(verdict, notice("failed", faults.length === 0 ? error.message : faults.map((fault) =>
      h("p", {}, h("button", { class: "link", onclick: () => showLine(fault.line) }, `Line ${fault.line}:${fault.column}`), " ", fault.message))));
  }

  /** @param {number} line */
  function showLine(line) {
    const lines = source.value.split("\n"), start = lines.slice(0, line - 1).reduce((n, l) => n + l.length + 1, 0);
    source.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    source.focus();
  }

  /** It sends the form as it was at the press, whatever is typed while the server is asked. */
  async function submit() {
    const plan = source.value, { inputs: chosen, texts, ...rest } = form.read();
    clearTimeout(timer);
    const declared = Object.keys((await check())?.schemas ?? {});
    const kept = (/** @type {object} */ given) => Object.fromEntries(Object.entries(given).filter(([name]) => declared.includes(name)));
    const { inputs } = await post("v1/preview", { plan, texts: kept(texts) });
    location.hash = runLink(await start("v1/runs", { plan, inputs: { ...inputs, ...kept(chosen) }, ...rest }));
  }

  async function store() {
    const plan = source.value;
    clearTimeout(timer);
    const name = (await check())?.name, old = name && await get(planPath(name), { source: "false" }).catch((error) => {
      if (error.status !== 404) throw error;
    });
    if (old && !await confirmed(`Replace ${name}?`, "Store the plan", h("p", {}, `New runs will use this in place of revision ${old.revision}.`))) return;
    location.hash = plansLink({ plan: (await post("v1/plans", { plan })).name });
  }

  onOverview(signal, () => {
    patch(actions, decision("Submit", () => submit().catch(refused), "primary"), isAdmin() && decision("Store", () => store().catch(refused)));
    patch(commands, adminCommands("Storing a plan", "orchestrator plan apply FILE"));
  });
  if (draft) edited();
  return {
    element: h("div", { class: "page stack" },
      h("div", { class: "heading" }, h("h1", {}, "New run"), h("div", { class: "actions" }, file,
        h("button", { onclick: () => { source.value = EXAMPLE; edited(); } }, "Use the example"),
        h("button", { onclick: () => file.click() }, "Open a file"))),
      h("label", {}, "The plan, in YAML or JSON", source), form.element, verdict, actions, commands),
  };
}
