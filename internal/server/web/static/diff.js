// What a step changed in its run's workspace.

import { Problem, get, runPath } from "./api.js";
import { h } from "./dom.js";
import { shellWord } from "./format.js";
import { command } from "./widgets.js";

const MAX_LINES = 5000;

/** @param {string} run @param {import("./api.js").Step} row */
export async function diffOf(run, row) {
  const instead = (/** @type {string} */ why) => [h("p", { class: "nothing" }, why), command(`orchestrator diff ${run} ${shellWord(row.id)}`)];
  /** @type {{patch: string, cut: boolean}} */
  let found;
  try {
    found = await get(runPath(run, "diff"), { step: row.id });
  } catch (error) {
    if (!(error instanceof Problem) || error.passing) throw error;
    return error.status === 409 ? [h("p", { class: "nothing" }, error.message)] : instead(error.message);
  }
  if (!found.patch) return [h("p", { class: "nothing" }, "It has changed no file.")];
  const lines = found.patch.trimEnd().split("\n");
  let inHunk = false;
  return [
    h("pre", { class: "verbatim diff" }, lines.slice(0, MAX_LINES).map((line) => {
      inHunk = line.startsWith("@@") || (inHunk && !line.startsWith("diff "));
      const kind = inHunk ? { "+": "added", "-": "removed", "@": "hunk" }[line[0]] : line.startsWith("diff ") ? "file" : "hunk";
      return h("span", { class: kind }, line + "\n");
    })),
    ...(found.cut || lines.length > MAX_LINES ? instead("That is only the start. For all of it:") : []),
  ];
}
