// The form that submits a plan.

import { Problem, post, start } from "./api.js";
import { fill, h } from "./dom.js";
import { plural } from "./format.js";
import { server } from "./live.js";
import { runLink } from "./route.js";
import { decision, notice } from "./widgets.js";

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

/** @param {AbortSignal} signal */
export function submitPage(signal) {
  let timer = 0;
  /** @type {Map<string, HTMLTextAreaElement>} */
  let fields = new Map();
  const inputs = h("div", { class: "stack" }), verdict = h("div", { class: "stack", role: "status" });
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

  /** Returns the names of the plan's inputs. */
  async function check() {
    const plan = source.value, found = plan.trim() && await post("v1/preview", { plan });
    if (!found) fill(verdict);
    else if (plan === source.value) show(found);
    return Object.keys(found.schemas ?? {});
  }

  /** @param {{steps: number, roles: string[], schemas: Record<string, any>}} found */
  function show(found) {
    const unserved = found.roles.filter((role) => !server.overview.executors.some((e) => e.roles.includes(role)));
    fill(verdict, notice("succeeded", `A valid plan of ${plural(found.steps, "step")}.`),
      unserved.length > 0 && notice("waiting", `No executor serves ${unserved.join(" or ")}, so those steps will wait for one.`));
    const old = fields, focused = document.activeElement;
    fields = new Map();
    fill(inputs, Object.entries(found.schemas).map(([name, schema]) => {
      // Not an input element, which would turn the line ends of pasted text into spaces.
      const field = old.get(name) ?? h("textarea", { name: `input.${name}`, class: "growing", rows: 1 });
      fields.set(name, field);
      field.placeholder = schema?.default === undefined ? "required" : JSON.stringify(schema.default);
      return h("label", {}, h("span", {}, name, " ", h("small", {}, schema?.description ?? String(schema?.type ?? ""))), field);
    }));
    if (focused instanceof HTMLElement) focused.focus();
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
    const plan = source.value, typed = [...fields].map(([name, field]) => [name, field.value]);
    clearTimeout(timer);
    const declared = await check();
    const texts = Object.fromEntries(typed.filter(([name, value]) => value && declared.includes(name)));
    const { inputs } = await post("v1/preview", { plan, texts });
    location.hash = runLink(await start("v1/runs", { plan, inputs }));
  }

  if (draft) edited();
  return {
    element: h("div", { class: "page stack" },
      h("div", { class: "heading" }, h("h1", {}, "New run"), h("div", { class: "actions" }, file,
        h("button", { onclick: () => { source.value = EXAMPLE; edited(); } }, "Use the example"),
        h("button", { onclick: () => file.click() }, "Open a file"))),
      h("label", {}, "The plan, in YAML or JSON", source), inputs, verdict,
      h("div", { class: "actions" }, decision("Submit", () => submit().catch(refused), "primary"))),
  };
}
