// Sends what a handler prints to its own task's log.
import { current } from "./attempt.js";

/**
 * Changes the stream in place, so that it reaches whatever already holds it, such as the console.
 * @param {NodeJS.WriteStream} stream
 */
export function capture(stream) {
  const original = stream.write;
  stream.write = (/** @type {any[]} */ ...args) => {
    const attempt = current.getStore()?.attempt;
    const [data, encoding] = args;
    const printable = typeof data === "string" || data instanceof Uint8Array;
    if (!attempt || attempt.ended || !printable) return Reflect.apply(original, stream, args);
    const encoded = typeof data === "string" && typeof encoding === "string";
    attempt.log(encoded ? Buffer.from(data, /** @type {BufferEncoding} */ (encoding)) : data);
    if (typeof args.at(-1) === "function") callSoon(args.at(-1));
    return true;
  };
}

/** @type {{callback: (error: null) => void, times: number} | undefined} */
let pending;

/**
 * The console passes the same callback with each line. Counting those keeps a loop that prints from queueing one for each.
 * @param {(error: null) => void} callback
 */
function callSoon(callback) {
  if (pending?.callback === callback) return void pending.times++;
  const batch = (pending = { callback, times: 1 });
  process.nextTick(() => {
    if (pending === batch) pending = undefined;
    while (batch.times-- > 0) callback(null);
  });
}
