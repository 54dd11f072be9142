// A run's ledger, and its verification.

import { get, runPath, send } from "./api.js";
import { h, patch } from "./dom.js";
import { count, plural } from "./format.js";
import { poll } from "./live.js";
import { hasEnded } from "./model.js";
import { historyOf } from "./records.js";
import { adjust, here, linkWith } from "./route.js";
import { details, kind, when } from "./story.js";
import { action, download, empty, notice, verbatim } from "./widgets.js";

/** The query's names for the filters. `step` is taken by the selection. */
const FILTERS = [["type", "Type"], ["of", "Step"], ["actor", "Actor"]];

/** @param {import("./model.js").Model} model @param {AbortSignal} signal */
export function ledgerView(model, signal) {
  const { id } = model.run, proof = h("div", { role: "status" }), list = h("div");
  const fields = FILTERS.map(([name, label]) => h("input", {
    type: "search", name, placeholder: label, "aria-label": label,
    oninput: (event) => adjust({ [name]: event.target.value, before: "" }),
  }));
  let asked = "", verifiedAs = "";

  async function verify() {
    verifiedAs = model.run.status;
    const found = await get(runPath(id, "verify")), size = plural(found.events, "event") + (found.blobs ? ` and ${plural(found.blobs, "blob")}` : "");
    if (found.fault) patch(proof, notice("failed", h("b", {}, "Verification failed. "), found.fault));
    else if (found.public_key) patch(proof, notice("succeeded", h("b", {}, "Intact. "), `${size}, sealed by key `, h("code", {}, found.public_key)));
    else patch(proof, notice("running", h("b", {}, "Intact so far. "), `${size} checked. The seal comes when the run ends.`));
  }

  const refresh = poll(signal, async () => {
    const { type, of, actor, before } = here().query, ended = hasEnded(model.run.status);
    asked = location.hash;
    const { events, earlier, total } = await historyOf(id, { type, step: of, actor, before });
    patch(list, events.length === 0 ? empty("No event matches", `The ledger has ${plural(total, "event")}.`) : [
      h("p", { class: "actions" }, h("small", {}, `${count(events.length)} of ${plural(total, "event")}`),
        earlier && h("a", { href: linkWith({ before: events[0].seq }) }, "Earlier"), before && h("a", { href: linkWith({ before: "" }) }, "Latest")),
      ...events.map((event) => h("details", { class: "event", "data-key": event.seq },
        h("summary", {}, h("small", {}, event.seq), when(event), kind(event),
          h("span", {}, event.step && h("a", { href: linkWith({ step: event.step }) }, event.step), details(event))), verbatim(event))),
    ]);
    if (verifiedAs !== model.run.status) await verify();
    if (ended) return "done";
  }, (error) => patch(list, notice("failed", error.message)), 1500);

  return {
    element: h("div", { class: "pane" },
      h("div", { class: "toolbar" }, fields, action("Verify again", verify),
        action("Export", async () => download(`${id}.jsonl`, await send(runPath(id, "ledger"))))),
      h("div", { class: "scroll", tabindex: 0 }, proof, list)),
    draw() {
      for (const field of fields) if (field !== document.activeElement) field.value = here().query[field.name] ?? "";
      if (asked !== location.hash) refresh();
    },
  };
}
