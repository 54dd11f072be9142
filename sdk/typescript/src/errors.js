// The errors that steer a task, and how any error is reported.
import { inspect } from "node:util";

// The executor masks an error and then shortens it. A cut near its start could leave part of a secret.
const longestError = 1 << 20;

export class Permanent extends Error {
  name = "Permanent";

  /**
   * @param {string} [message]
   * @param {{cause?: unknown}} [options]
   */
  constructor(message, options) {
    super(message, options);
  }
}

export class RetryAfter extends Error {
  name = "RetryAfter";

  /**
   * @param {string} message
   * @param {number} seconds
   * @param {{cause?: unknown}} [options]
   */
  constructor(message, seconds, options) {
    super(message, options);
    if (!Number.isFinite(seconds)) throw new TypeError(`RetryAfter takes a message and a finite number of seconds, not ${seconds}`);
    this.seconds = seconds;
  }
}

export class Waiting extends Error {
  name = "Waiting";

  constructor() {
    super("the task is to carry on later");
  }
}

/**
 * Returns the fields of the `end` message of a handler that threw `error`.
 * @param {unknown} error
 * @returns {{error: string, permanent?: true, retry_after?: number}}
 */
export function failure(error) {
  const related = new Set([error]); // a Set visits what is added meanwhile, and once
  for (const each of related) {
    if (each instanceof AggregateError && Array.isArray(each.errors)) each.errors.forEach((member) => related.add(member));
    if (each instanceof Error && each.cause !== undefined) related.add(each.cause);
  }
  const all = [...related];
  const permanent = all.find((each) => each instanceof Permanent);
  const retry = all.find((each) => each instanceof RetryAfter);
  // An aggregate's own message says little, or nothing.
  const text = summary(error instanceof AggregateError ? (permanent ?? retry ?? all[1] ?? error) : error);
  if (permanent) return { error: text, permanent: true };
  return retry ? { error: text, retry_after: Math.max(retry.seconds, 0) } : { error: text };
}

/** @param {unknown} error */
function summary(error) {
  let text;
  if (error instanceof Permanent || error instanceof RetryAfter) text = error.message || error.name;
  else if (error instanceof Error) text = error.message ? `${error.name}: ${error.message}` : `${error.name}`;
  else text = typeof error === "string" ? error : inspect(error);
  return text.slice(0, longestError).trim() || "Error";
}
