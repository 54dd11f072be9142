// A run's name and its root, which never change and so are asked for once.

import { get } from "./api.js";

/** @typedef {{name: string, root: string}} Lineage */

/** @type {Map<string, Promise<Lineage>>} */
const known = new Map();

/** It never fails: a run that can't be read is nameless and its own root, until the next call. @param {string} id */
export function lineageOf(id) {
  const lineage = known.get(id) ?? get(`v1/runs/${id}`, { steps: "false" }).then(
    (run) => ({ name: run.name ?? "", root: run.parent?.root ?? id }),
    () => {
      known.delete(id);
      return { name: "", root: id };
    });
  known.set(id, lineage);
  return lineage;
}
