// Moving about a run's graph, by pointer and by keyboard.

import { h } from "./dom.js";
import { NODE, layOut } from "./layout.js";
import { stepOf, why } from "./model.js";
import { LEGIBLE, paint, palette } from "./paint.js";
import { adjust, here, linkWith } from "./route.js";

const MARGIN = 28;

/** @param {import("./model.js").Model} model @param {AbortSignal} signal */
export function graphView(model, signal) {
  const layout = layOut(model.graph.steps), { points } = layout, camera = { x: 0, y: 0, scale: 1 };
  /** @type {Record<string, string> | undefined} */
  let colours;
  /** Until the reader moves the camera, it keeps the whole graph in sight. */
  let fitted = true;
  let selected = -1, frame = 0, dragged = 0;
  /** @type {Map<number, PointerEvent>} */
  const pointers = new Map();
  const canvas = h("canvas", {
    tabindex: 0, role: "application", "aria-label": "The graph of steps. Arrow keys move between them; the table has the same steps as text.",
    onkeydown, onpointermove, onpointerup,
    onpointerdown(/** @type {PointerEvent} */ event) {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
      dragged = 0;
    },
    onpointercancel: (/** @type {PointerEvent} */ event) => pointers.delete(event.pointerId),
    onwheel(/** @type {WheelEvent} */ event) {
      event.preventDefault();
      zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.002)), event.offsetX, event.offsetY);
    },
  });

  const fitScale = () => Math.max(0.002, Math.min(1.2, (canvas.clientWidth - 2 * MARGIN) / layout.width, (canvas.clientHeight - 3 * MARGIN) / layout.height));

  function repaint() {
    frame ||= requestAnimationFrame(() => {
      frame = 0;
      if (signal.aborted || model.steps.length !== points.length) return;
      if (fitted) look(layout.width / 2, layout.height / 2 + 8 / fitScale(), fitScale());
      paint(canvas, { model, layout, camera, selected, colours: colours ??= palette(canvas) });
    });
  }

  /** @param {number} x @param {number} y @param {number} scale */
  function look(x, y, scale) {
    Object.assign(camera, { scale, x: canvas.clientWidth / 2 - x * scale, y: canvas.clientHeight / 2 - y * scale });
  }

  /** Zooms about a point on the canvas. @param {number} factor */
  function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const scale = Math.min(2.5, Math.max(fitScale() / 2, camera.scale * factor)), by = scale / camera.scale;
    Object.assign(camera, { scale, x: x - (x - camera.x) * by, y: y - (y - camera.y) * by });
    fitted = false;
    repaint();
  }

  function fit() {
    fitted = true;
    repaint();
  }

  /** Brings the selection into sight, at a size that can be read. */
  function reveal() {
    if (selected < 0 || (fitted && fitScale() >= LEGIBLE)) return;
    const { x, y } = points[selected], left = camera.x + x * camera.scale, top = camera.y + y * camera.scale;
    const seen = left > 0 && top > 0 && left + NODE.width * camera.scale < canvas.clientWidth && top + NODE.height * camera.scale < canvas.clientHeight;
    if (fitted || !seen || camera.scale < LEGIBLE) look(x + NODE.width / 2, y + NODE.height / 2, Math.max(fitted ? 0 : camera.scale, 0.8));
    fitted = false;
  }

  /** @param {PointerEvent} event */
  function under(event) {
    const x = (event.offsetX - camera.x) / camera.scale, y = (event.offsetY - camera.y) / camera.scale;
    return model.steps[points.findIndex((p) => x >= p.x && x <= p.x + NODE.width && y >= p.y && y <= p.y + NODE.height)];
  }

  /** @param {PointerEvent} event */
  function onpointermove(event) {
    const last = pointers.get(event.pointerId), other = [...pointers.values()].find((p) => p !== last);
    if (!last) {
      const row = under(event);
      canvas.title = row ? `${row.id}: ${row.status}\n${why(row)}`.trim() : "";
      canvas.style.cursor = row ? "pointer" : "";
      return;
    }
    pointers.set(event.pointerId, event);
    const apart = (/** @type {PointerEvent} */ a, /** @type {PointerEvent} */ b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    if ((dragged += apart(event, last)) < 5) return;
    if (other) return zoom(apart(event, other) / Math.max(1, apart(last, other)));
    camera.x += event.clientX - last.clientX;
    camera.y += event.clientY - last.clientY;
    zoom(1);
  }

  /** @param {PointerEvent} event */
  function onpointerup(event) {
    if (pointers.delete(event.pointerId) && dragged < 5) location.hash = linkWith({ step: under(event)?.id });
  }

  /** The nearest node in a direction, favouring those straight ahead. @param {number[]} direction */
  function towards([dx, dy]) {
    if (selected < 0) return 0;
    let best = selected, least = Infinity;
    points.forEach(({ x, y }, i) => {
      const across = x - points[selected].x, down = y - points[selected].y, ahead = across * dx + down * dy;
      const distance = ahead + (dx ? Math.abs(down) / 4 : Math.abs(across) * 4);
      if (ahead > 0 && distance < least) [best, least] = [i, distance];
    });
    return best;
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], k: [0, -1], ArrowDown: [0, 1], j: [0, 1] }[event.key];
    const factor = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 }[event.key];
    if (direction) adjust({ step: model.steps[towards(direction)]?.id });
    else if (factor) zoom(factor);
    else if (event.key === "0") fit();
    else return;
    event.preventDefault();
  }

  function rethemed() {
    colours = undefined;
    repaint();
  }
  addEventListener("themed", rethemed, { signal });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", rethemed, { signal });
  const resized = new ResizeObserver(repaint);
  resized.observe(canvas);
  signal.addEventListener("abort", () => resized.disconnect());

  return {
    element: h("div", { class: "graph" }, canvas, h("small", { class: "legend" }, h("i"), "critical path"), h("div", { class: "actions" },
      h("button", { "aria-label": "Zoom out", onclick: () => zoom(1 / 1.4) }, "−"),
      h("button", { "aria-label": "Zoom in", onclick: () => zoom(1.4) }, "+"), h("button", { onclick: fit }, "Fit"))),
    draw() {
      const id = stepOf(here().query.step ?? ""), before = selected;
      selected = model.steps.findIndex((row) => row.id === id);
      if (selected !== before) reveal();
      repaint();
    },
  };
}
