// One gesture makes one decision, about what was on the screen.
//
// A control marked `data-decides` takes no press for a moment after it appears, moves or is pressed, and looks
// disabled meanwhile. A person needs that long to notice a change, so an earlier press was meant for something else.

/** In milliseconds. It is also the usual limit of a double click. */
const MOMENT = 500;

/** In pixels. A control that moves less can't have taken a neighbour's place. */
const SLIP = 4;

/** In pixels: how far the second of two clicks or taps may stray from the first. */
const STRAY = 10;

/** Where a control was last seen, and from when a pointer and a key may press it.
 * @typedef {{box: DOMRect, pointer: number, key: number, frame?: number, timer?: number}} Standing */

/** @type {Map<Element, Standing>} */
const controls = new Map();

/** The moment counts from the next frame, which on a busy or hidden page is long in coming.
 * @param {Element} control @param {Standing} standing @param {boolean} keys is false if only a pointer could be misled */
function hold(control, standing, keys) {
  cancelAnimationFrame(standing.frame ?? 0);
  clearTimeout(standing.timer);
  control.ariaDisabled = "true";
  standing.pointer = Infinity;
  if (keys) standing.key = Infinity;
  standing.frame = requestAnimationFrame(() => {
    standing.pointer = performance.now() + MOMENT;
    if (standing.key === Infinity) standing.key = standing.pointer;
    standing.timer = setTimeout(() => (control.ariaDisabled = null), MOMENT);
  });
}

/** Places are the window's, not the document's: a page that gets shorter scrolls, and so moves what is above the change.
 * @param {boolean} expected says that the person moved things, by scrolling or resizing */
function survey(expected) {
  for (const control of controls.keys()) if (!control.isConnected) controls.delete(control);
  for (const control of document.querySelectorAll("[data-decides]")) {
    const box = control.getBoundingClientRect(), known = controls.get(control), standing = known ?? { box, pointer: 0, key: 0 };
    const moved = Math.hypot(box.x - standing.box.x, box.y - standing.box.y) > SLIP;
    if (!known || (moved && !expected)) hold(control, standing, !known);
    if (moved) standing.box = box;
    controls.set(control, standing);
  }
}

/** Judges presses by when they began, since a busy page hears of them late. */
export function guardDecisions() {
  /** @type {number | undefined} */
  let down;
  new MutationObserver(() => survey(false)).observe(document.body, { subtree: true, childList: true, characterData: true });
  for (const type of ["scroll", "resize"]) addEventListener(type, () => survey(true), true);
  addEventListener("pointerdown", (event) => (down = event.timeStamp), true);

  addEventListener("click", (event) => {
    const pointed = event.detail > 0, began = (pointed && down) || event.timeStamp;
    const pressed = /** @type {Element} */ (event.target).closest("[data-decides]"), standing = pressed && controls.get(pressed);
    // The system counts a double click by the person's own setting, which may be slower than a moment.
    if (pressed && (!standing || event.detail > 1 || began < (pointed ? standing.pointer : standing.key))) ignore(event);
    down = undefined;
    // Not only what was pressed: a click that closes a dialog or a panel uncovers others.
    for (const [control, standing] of controls) {
      if (control === pressed || (pointed && near(standing.box, event))) hold(control, standing, control === pressed);
    }
  }, true);

  // A key that is held repeats, for as long as it likes, on whatever gets the focus next.
  addEventListener("keydown", (event) => {
    const target = /** @type {Element} */ (event.target), newLine = target.matches("textarea") && !event.ctrlKey && !event.metaKey;
    if (event.repeat && (event.key === "Enter" ? !newLine : event.key === " " && target.matches("[data-decides]"))) ignore(event);
  }, true);
}

/** @param {DOMRect} box @param {MouseEvent} event */
const near = (box, { clientX: x, clientY: y }) => x > box.left - STRAY && x < box.right + STRAY && y > box.top - STRAY && y < box.bottom + STRAY;

/** @param {Event} event */
function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}
