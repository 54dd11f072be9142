// What a person gives a run that they start: its inputs, labels and priority.

import { fill, h } from "./dom.js";
import { text } from "./format.js";
import { labelsField } from "./labels.js";
import { choicesOf, numberIn } from "./widgets.js";

/** @typedef {{control: HTMLTextAreaElement | HTMLSelectElement, choices?: unknown[]}} Field */

/** What was entered stays for as long as it can mean the same. @param {string} name @param {any} schema @param {Field} [old] @returns {Field} */
function fieldFor(name, schema, old) {
  const choices = choicesOf(schema), hint = schema?.default === undefined ? "required" : JSON.stringify(schema.default);
  const show = choices?.every((choice) => typeof choice === "string") ? text : JSON.stringify; // "1" must not look like 1
  const field = old && JSON.stringify(old.choices) === JSON.stringify(choices) ? old : {
    choices,
    control: choices ? h("select", { name: `input.${name}` }, h("option", { value: "" }), choices.map((choice, i) => h("option", { value: i }, show(choice))))
      // Not an input element, which would turn the line ends of pasted text into spaces.
      : h("textarea", { name: `input.${name}`, class: "growing", rows: 1 }),
  };
  if (field.control instanceof HTMLTextAreaElement) field.control.placeholder = hint;
  else field.control.options[0].text = schema.default === undefined ? "Choose one" : `Default: ${hint}`;
  return field;
}

export function runForm() {
  /** @type {Map<string, Field>} */
  let fields = new Map();
  const inputs = h("div", { class: "stack" }), labels = labelsField("They add to the plan's");
  const priority = h("input", { name: "priority", placeholder: "The plan's", autocomplete: "off" });
  return {
    element: h("div", { class: "stack" }, inputs, h("div", { class: "pair" }, labels.element, h("label", {}, "Priority", priority))),

    /** Shows a field for each input. @param {Record<string, any>} schemas */
    declare(schemas) {
      const old = fields, focused = document.activeElement;
      fields = new Map();
      fill(inputs, Object.entries(schemas).map(([name, schema]) => {
        const field = fieldFor(name, schema, old.get(name));
        fields.set(name, field);
        return h("label", {}, h("span", {}, name, " ", h("small", {}, schema?.description ?? String(schema?.type ?? ""))), field.control);
      }));
      if (focused instanceof HTMLElement) focused.focus();
    },

    /** What was chosen is in `inputs`. What was typed is in `texts`, for the server to read by the schemas. */
    read() {
      const given = [...fields].filter(([, { control }]) => control.value);
      return {
        inputs: Object.fromEntries(given.flatMap(([name, { control, choices }]) => (choices ? [[name, choices[Number(control.value)]]] : []))),
        texts: Object.fromEntries(given.flatMap(([name, { control, choices }]) => (choices ? [] : [[name, control.value]]))),
        labels: labels.read(), priority: numberIn(priority, "The priority", true),
      };
    },
  };
}
