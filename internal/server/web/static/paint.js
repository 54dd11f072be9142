// Drawing a run's graph on a canvas. What is out of sight is skipped, and detail goes as the view widens.

import { count, elapsed } from "./format.js";
import { NODE } from "./layout.js";
import { awaited, tally } from "./model.js";
import { URGENCY } from "./widgets.js";

/**
 * @typedef {{x: number, y: number, scale: number}} Camera where the graph's origin is on the canvas, and its size there
 * @typedef {import("./layout.js").Point} Point
 * @typedef {{model: import("./model.js").Model, layout: ReturnType<typeof import("./layout.js").layOut>, camera: Camera,
 *   selected: number, colours: Record<string, string>}} Scene
 */

/** Text is unreadable below this scale, so nodes become blocks of colour. */
export const LEGIBLE = 0.45;
/** More edges than this are a smear, and slow. Those of the selection and the critical path are always drawn. */
const MAX_EDGES = 8000;

/** Resolves the stylesheet's colours for the current theme. @param {HTMLElement} element */
export function palette(element) {
  const colours = Object.fromEntries([...URGENCY, "surface", "text", "muted", "line", "edge", "accent"].map((name) => {
    element.style.color = `var(--${name})`;
    return [name, getComputedStyle(element).color];
  }));
  return { ...colours, font: getComputedStyle(element).fontFamily };
}

/** @param {HTMLCanvasElement} canvas @param {Scene} scene */
export function paint(canvas, scene) {
  const { model, layout: { points, needs, dependents }, camera, selected, colours } = scene;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d")), ratio = devicePixelRatio;
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  pen.setTransform(ratio * camera.scale, 0, 0, ratio * camera.scale, ratio * camera.x, ratio * camera.y);
  const left = -camera.x / camera.scale - NODE.width, right = (canvas.clientWidth - camera.x) / camera.scale;
  const top = -camera.y / camera.scale - NODE.height, bottom = (canvas.clientHeight - camera.y) / camera.scale;
  const inSight = (/** @type {Point} */ a, /** @type {Point} */ b) =>
    b.x >= left && a.x <= right && Math.max(a.y, b.y) >= top && Math.min(a.y, b.y) <= bottom;

  /** @param {number[][]} pairs @param {string} colour @param {number} pixels @param {number} alpha */
  function edges(pairs, colour, pixels, alpha) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: pixels / camera.scale, globalAlpha: alpha });
    for (const [from, to] of pairs) {
      const x1 = points[from].x + NODE.width, y1 = points[from].y + NODE.height / 2, x2 = points[to].x, y2 = points[to].y + NODE.height / 2;
      pen.beginPath();
      pen.moveTo(x1, y1);
      pen.bezierCurveTo((x1 + x2) / 2, y1, (x1 + x2) / 2, y2, x2, y2);
      pen.stroke();
    }
    pen.globalAlpha = 1;
  }
  // An edge that a longer path implies is drawn only for the selection.
  const seen = needs.flatMap((list, to) => list
    .filter((from) => inSight(points[from], points[to]) && !model.graph.steps[to].implied?.includes(from)).map((from) => [from, to]));
  if (seen.length <= MAX_EDGES) edges(seen, colours.edge, 1, Math.max(0.05, Math.min(1, 7 / Math.sqrt(seen.length))));
  const drawPath = () => edges(model.path.slice(1).map((from, i) => [from, model.path[i]]), colours.text, 1.75, 0.8);
  // Over blocks of colour, but under text.
  if (camera.scale >= LEGIBLE) drawPath();
  if (selected >= 0) {
    const own = [...needs[selected].map((from) => [from, selected]), ...dependents[selected].map((to) => [selected, to])];
    edges(own, colours.accent, own.length > 50 ? 1 : 2, own.length > 50 ? 0.3 : 1);
  }
  points.forEach((point, i) => inSight(point, point) && node(pen, scene, i));
  if (camera.scale < LEGIBLE) drawPath();
}

/** @param {CanvasRenderingContext2D} pen @param {Scene} scene @param {number} i */
function node(pen, { model, layout, camera, selected, colours }, i) {
  const row = model.steps[i], { x, y } = layout.points[i], { width, height } = NODE, colour = colours[row.status];
  const idle = row.status === "pending" || row.status === "skipped";
  if (camera.scale < LEGIBLE) {
    pen.fillStyle = colours.surface;
    pen.fillRect(x, y, width, height);
    Object.assign(pen, { fillStyle: colour, globalAlpha: idle ? 0.25 : row.status === "succeeded" ? 0.45 : 1 });
    pen.fillRect(x, y, width, height);
    pen.globalAlpha = 1;
    if (i !== selected && row.status !== "failed") return;
    Object.assign(pen, { strokeStyle: i === selected ? colours.accent : colour, lineWidth: 3 / camera.scale });
    return pen.strokeRect(x, y, width, height);
  }
  pen.beginPath();
  pen.roundRect(x, y, width, height, 8);
  pen.fillStyle = colours.surface;
  pen.fill();
  Object.assign(pen, { fillStyle: colour, globalAlpha: idle ? 0 : 0.08 });
  pen.fill();
  Object.assign(pen, i === selected ? { strokeStyle: colours.accent, lineWidth: 2.5, globalAlpha: 1 }
    : { strokeStyle: colour, lineWidth: 1.25, globalAlpha: idle || row.status === "succeeded" ? 0.5 : 1 });
  pen.stroke();
  Object.assign(pen, { globalAlpha: 1, fillStyle: idle ? colours.muted : colours.text, font: `600 13px ${colours.font}` });
  pen.fillText(tail(pen, row.id, width - 24), x + 12, y + 20);

  const items = model.items.get(row.id), counts = items && tally(items);
  Object.assign(pen, { fillStyle: idle ? colours.muted : colour, font: `12px ${colours.font}` });
  pen.fillText(row.status, x + 12, y + 37);
  const room = width - 32 - pen.measureText(row.status).width;
  const detail = counts ? `${count(counts.get("succeeded") ?? 0)} of ${count(items.length)}`
    : awaited(row) || (row.attempts > 1 ? `×${row.attempts} · ` : "") + elapsed(row.started, row.ended);
  Object.assign(pen, { fillStyle: colours.muted, textAlign: "right" });
  pen.fillText(awaited(row) ? head(pen, detail, room) : detail, x + width - 12, y + 37, room);
  pen.textAlign = "left";
  if (!counts) return;
  let at = x + 12;
  for (const status of new Set(["succeeded", ...URGENCY])) {
    const share = (width - 24) * (counts.get(status) ?? 0) / items.length;
    pen.fillStyle = status === "pending" ? colours.line : colours[status];
    pen.globalAlpha = status === "queued" ? 0.28 : 1;
    pen.fillRect(at, y + 42, share, 3);
    at += share;
  }
  pen.globalAlpha = 1;
}

/** @param {CanvasRenderingContext2D} pen @param {string} label @param {number} room */
function head(pen, label, room) {
  let shown = label;
  for (let keep = Math.min(label.length, 32); keep > 1 && pen.measureText(shown).width > room; keep--) shown = label.slice(0, keep) + "…";
  return shown;
}

/** Shortens from the front, because generated ids differ at the end.
 * @param {CanvasRenderingContext2D} pen @param {string} label @param {number} room */
function tail(pen, label, room) {
  let shown = label;
  for (let keep = Math.min(label.length, 32); keep > 1 && pen.measureText(shown).width > room; keep--) shown = "…" + label.slice(-keep);
  // Starting at a whole part of the name reads better, if that leaves enough.
  return shown === label ? label : shown.replace(/^…[^./]*[./](?=.{8})/, "…");
}
