// Building elements. Strings only ever become text nodes.

/** @typedef {Node | string | number | false | null | undefined} Child */

/** @param {(Child | Child[])[]} children */
const nodes = (children) =>
  children.flat().flatMap((c) => (c === false || c == null || c === "" ? [] : [typeof c === "number" ? String(c) : c]));

/** Makes an element. A function among the attributes is a listener, and a false one is left out.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: any) => void)>} attributes
 * @param {...(Child | Child[])} children */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Element} element @param {...(Child | Child[])} children */
export const fill = (element, ...children) => element.replaceChildren(...nodes(children));

/** Like fill, but keeps the nodes that are already there, so that focus, scrolling, selected text and a click in
 * progress survive a refresh. A kept node keeps its listeners: give elements whose listeners differ a `data-key`.
 * @param {Element} element @param {...(Child | Child[])} children */
export function patch(element, ...children) {
  const wanted = nodes(children).map((c) => (typeof c === "string" ? new Text(c) : c));
  wanted.forEach((next, i) => {
    const old = element.childNodes[i];
    if (!old) element.append(next);
    else if (old instanceof Text && next instanceof Text) {
      if (next.data.startsWith(old.data)) old.appendData(next.data.slice(old.length));
      else old.data = next.data;
    } else if (old instanceof HTMLElement && next instanceof HTMLElement && old.tagName === next.tagName && old.dataset.key === next.dataset.key) {
      copyAttributes(next, old);
      patch(old, [...next.childNodes]);
    } else old.replaceWith(next);
  });
  while (element.childNodes.length > wanted.length) element.lastChild?.remove();
}

/** What comes of the reader's doing, of which a fresh element knows nothing. */
const OWN_STATE = ["open", "aria-busy", "aria-disabled"];

/** @param {HTMLElement} from @param {HTMLElement} to */
function copyAttributes(from, to) {
  for (const name of new Set([...from.getAttributeNames(), ...to.getAttributeNames()])) {
    const value = from.getAttribute(name);
    if (OWN_STATE.includes(name) || value === to.getAttribute(name)) continue;
    if (name === "style") to.style.cssText = from.style.cssText;
    else if (value === null) to.removeAttribute(name);
    else to.setAttribute(name, value);
  }
}

/** Puts commas between things. @param {Child[]} parts @returns {Child[]} */
export const listed = (parts) => parts.flatMap((part, i) => (i ? [", ", part] : [part]));

/** The content security policy forbids the style attribute, but not this.
 * @template {HTMLElement} E @param {E} element @param {Partial<CSSStyleDeclaration>} style */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}
