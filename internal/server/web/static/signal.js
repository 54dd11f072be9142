// The form that sends a signal to a step that waits for one.

import { get, postOnce, runPath } from "./api.js";
import { fill, h } from "./dom.js";
import { text } from "./format.js";
import { poll } from "./live.js";
import { choicesOf, decision, notice } from "./widgets.js";

/** @param {string} run @param {string} step @param {AbortSignal} signal */
export function signalForm(run, step, signal) {
  const element = h("div");
  poll(signal, async () => {
    if (!element.firstElementChild?.matches(".signal")) {
      const { wait: name, output: schema } = await get(runPath(run, "definition"), { step });
      fill(element, card(run, name, schema));
    }
    return "done";
  }, (error) => fill(element, notice("failed", error.message)));
  return { element, draw() {} };
}

/** @param {string} run @param {string} name @param {any} schema */
function card(run, name, schema) {
  const said = h("div", { role: "status" }), choices = choicesOf(schema);
  const field = h("textarea", {
    rows: 2, "aria-label": "Value", placeholder: schema ? "Its value" : "Its value, if it has one",
    onkeydown(/** @type {KeyboardEvent} */ event) {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) buttons[0].click();
    },
  });
  /** @param {{value?: unknown, text?: string}} body */
  async function send(body) {
    fill(said);
    await postOnce(runPath(run, `signals/${encodeURIComponent(name)}`), body, "The signal may have been sent. Try again: it won't count twice.");
    if (field.value === body.text) field.value = "";
    fill(said, notice("succeeded", "Sent. It goes to the step that has waited longest for this name, or is kept until one does."));
  }
  const buttons = choices?.map((value) => decision(text(value), () => send({ value }), "choice"))
    ?? [decision("Send", () => send({ text: field.value || undefined }), "primary")];
  return h("article", { class: "card question signal" },
    h("header", {}, h("span", {}, "Send the signal ", name)),
    !choices && schema && h("small", {}, "It must fit ", h("code", {}, JSON.stringify(schema))),
    !choices && field, h("div", { class: "actions" }, buttons), said);
}
