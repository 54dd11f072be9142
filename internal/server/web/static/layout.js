// Where the steps of a plan go. It depends on the plan alone, so no change of status moves a node.

export const NODE = { width: 184, height: 50 };
const GAP = { layer: 64, column: 14, row: 14 };

/** @typedef {{x: number, y: number}} Point */

/** Each step's layer: one past its deepest need. It doesn't recurse, because a chain may be 200,000 long.
 * @param {number[][]} needs @param {number[][]} dependents */
function depths(needs, dependents) {
  const waiting = needs.map((list) => list.length), depth = needs.map(() => 0);
  const queue = needs.flatMap((list, i) => (list.length ? [] : [i])), roots = [...queue];
  for (const i of queue) {
    for (const next of dependents[i]) {
      depth[next] = Math.max(depth[next], depth[i] + 1);
      if (--waiting[next] === 0) queue.push(next);
    }
  }
  // A step that needs nothing sits just before its first use, which keeps its edges short.
  for (const i of roots) if (dependents[i].length) depth[i] = dependents[i].reduce((d, next) => Math.min(d, depth[next]), Infinity) - 1;
  return depth;
}

/** Reduces crossings by sorting each layer by where its neighbours are.
 * @param {number[][]} layers @param {number[][]} needs @param {number[][]} dependents */
function reduceCrossings(layers, needs, dependents) {
  const place = needs.map(() => 0);
  const number = (/** @type {number[]} */ layer) => layer.forEach((i, at) => (place[i] = (at + 0.5) / layer.length));
  layers.forEach(number);
  for (const [sweep, neighbours] of [[layers, needs], [layers.toReversed(), dependents], [layers, needs]]) {
    for (const layer of sweep) {
      for (const i of layer) if (neighbours[i].length) place[i] = neighbours[i].reduce((sum, n) => sum + place[n], 0) / neighbours[i].length;
      number(layer.sort((a, b) => place[a] - place[b]));
    }
  }
}

/** Lays layers out from left to right. One too tall to read wraps into a block of columns.
 * @param {import("./api.js").PlanStep[]} steps */
export function layOut(steps) {
  const needs = steps.map((step) => step.needs ?? []);
  /** @type {number[][]} */
  const dependents = steps.map(() => []), layers = /** @type {number[][]} */ ([]);
  needs.forEach((list, i) => list.forEach((need) => dependents[need].push(i)));
  depths(needs, dependents).forEach((depth, i) => (layers[depth] ??= []).push(i));
  reduceCrossings(layers, needs, dependents);

  const tallest = Math.max(12, Math.ceil(Math.sqrt(steps.length * 1.7))), pitch = NODE.height + GAP.row;
  const shapes = layers.map((layer) => Math.ceil(layer.length / Math.ceil(layer.length / tallest)));
  const height = shapes.reduce((a, b) => Math.max(a, b), 1) * pitch - GAP.row;
  const gap = steps.length > 500 ? GAP.layer * 3 : GAP.layer;
  /** @type {Point[]} */
  const points = new Array(steps.length);
  let x = 0;
  layers.forEach((layer, depth) => {
    const rows = shapes[depth], columns = Math.ceil(layer.length / rows), top = (height + GAP.row - rows * pitch) / 2;
    layer.forEach((i, at) => (points[i] = { x: x + (at % columns) * (NODE.width + GAP.column), y: top + Math.floor(at / columns) * pitch }));
    x += columns * (NODE.width + GAP.column) - GAP.column + gap;
  });
  return { points, needs, dependents, width: Math.max(1, x - gap), height };
}
