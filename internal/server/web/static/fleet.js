// The executors, and the backlog of each role.

import { h, patch } from "./dom.js";
import { count, plural, shellWord } from "./format.js";
import { onOverview, server } from "./live.js";
import { empty, progress, table } from "./widgets.js";

/** Any other role needs a roles file. */
const BUILT_IN = ["agent", "echo", "shell"];

/** @param {AbortSignal} signal */
export function fleetPage(signal) {
  const element = h("div", { class: "page" });
  onOverview(signal, () => {
    const { executors, ready } = server.overview;
    const waiting = new Map(Object.entries(ready));
    const roles = [...new Set([...waiting.keys(), ...executors.flatMap((e) => e.roles)])]
      .map((name) => {
        const all = executors.filter((e) => e.roles.includes(name)), sick = all.filter((e) => e.sick).length;
        return { name, ready: waiting.get(name) ?? 0, serving: all.length - sick, sick };
      })
      .filter((role) => role.ready || role.serving || role.sick)
      .sort((a, b) => +!b.serving - +!a.serving || b.ready - a.ready || a.name.localeCompare(b.name));
    patch(element,
      h("div", { class: "heading" }, h("h1", {}, "Executors")),
      executors.length === 0
        ? empty("No executor is connected", "Steps wait until one serves their role. Start one:", "executor --role shell")
        : table("fleet", ["Name", "Roles", "Slots in use", "State"], executors.map((e) => [
          h("b", {}, e.name), e.roles.join(", "),
          h("span", { class: "meter" }, progress(new Map([["running", e.busy], ["pending", e.slots - e.busy]])), `${count(e.busy)} of ${count(e.slots)}`),
          e.sick ? h("span", { class: "asking" }, `Sick: ${e.sick}`) : e.reserved ? "Reserved for a task that must run alone" : "Well",
        ])),
      roles.length > 0 && [
        h("h2", { class: "section" }, "Backlog by role"),
        table("fleet", ["Role", "Tasks ready to start", "Served by"], roles.map((role) => [
          h("b", {}, role.name), count(role.ready),
          role.serving ? plural(role.serving, "executor")
            : role.sick ? h("div", { class: "asking" }, "Only sick executors")
            : [h("div", { class: "asking" }, "No executor"), h("code", {}, `executor ${BUILT_IN.includes(role.name) ? "" : "--roles FILE "}--role ${shellWord(role.name)}`)],
        ])),
      ]);
  });
  return { element };
}
