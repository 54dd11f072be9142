// Numbers, times and values as people read them.

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  const s = Math.floor(Math.max(0, ms) / 1000);
  if (s < 1) return `${Math.round(Math.max(0, ms))}ms`;
  if (s < 10) return `${(ms / 1000).toFixed(1)}s`;
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor(s / 3600) % 24}h`;
}

/** How long something took, or has taken so far. @param {string | undefined} from @param {string | undefined} to */
export const elapsed = (from, to) => (from ? duration((to ? Date.parse(to) : Date.now()) - Date.parse(from)) : "");

/** @param {string} time */
export function ago(time) {
  const ms = Date.now() - Date.parse(time);
  return ms < 60_000 ? "just now" : `${duration(ms).split(" ")[0]} ago`;
}

/** @param {string} time */
export function hence(time) {
  const ms = Date.parse(time) - Date.now();
  return ms < 1000 ? "now" : `in ${ms < 10_000 ? `${Math.floor(ms / 1000)}s` : duration(ms)}`;
}

/** @param {string} time */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/** @param {string} time */
export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/** It names the reader's zone, since a schedule or a budget may have another. @param {string} time */
export const instant = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @param {number} usd */
export const dollars = (usd) => "$" + usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2);

/** A plus sign says that some tokens had no price. @param {import("./api.js").Usage | undefined} usage */
export const cost = (usage) => (usage?.usd ? dollars(usage.usd) + (usage.unpriced ? "+" : "") : usage?.unpriced ? "unpriced" : "");

/** @param {import("./api.js").Usage | undefined} usage */
export const tokens = (usage) =>
  usage && usage.input_tokens + usage.output_tokens ? `${count(usage.input_tokens)} in, ${count(usage.output_tokens)} out` : "";

/** @param {unknown} value */
export const text = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2) ?? "");

/** Drops the colour codes that programs print for terminals. @param {string} log */
export const plain = (log) => log.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "");

/** Quotes a word for a shell, if it needs that. @param {string} word */
export const shellWord = (word) => (/^[\w./@-][\w./@=-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);
