// Users' values as JSON.

const lossy = [Set, Map, WeakSet, WeakMap, Promise];

/**
 * Is JSON.stringify, but throws for what that would silently empty or make null. A lone surrogate becomes U+FFFD.
 * @param {object} value
 */
export function stringify(value) {
  return JSON.stringify(value, (_, member) => {
    if (typeof member === "string") return member.toWellFormed();
    if (typeof member === "number" && !Number.isFinite(member)) throw new TypeError(`it holds ${member}`);
    const kind = typeof member === "object" && lossy.find((each) => member instanceof each);
    if (kind) throw new TypeError(`it holds a ${kind.name}`);
    return member;
  });
}
