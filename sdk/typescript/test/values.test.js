import assert from "node:assert/strict";
import { test } from "node:test";
import { encode } from "../src/connection.js";
import { Permanent, RetryAfter, failure } from "../src/errors.js";

test("values are spelled as by JSON.stringify, with no lone surrogate", () => {
  const output = [new Date(0), undefined, { absent: undefined }, "a\ud800b😀"];
  assert.equal(encode({ output }).toString(), '{"output":["1970-01-01T00:00:00.000Z",null,{},"a\ufffdb😀"]}\n');
});

test("what can't be JSON is a permanent failure", () => {
  const cycle = [];
  cycle.push(cycle);
  for (const output of [NaN, [Infinity], 1n, new Set([1]), { map: new Map() }, [Promise.resolve()], cycle, () => {}]) {
    assert.throws(() => encode({ output }, "the output"), { name: "Permanent", message: /^the output can't be JSON: ./ });
  }
});

test("failures steer from within aggregates and causes", () => {
  const loop = new Error();
  loop.cause = loop;
  for (const [error, want] of [
    [new TypeError("two\n  lines"), { error: "TypeError: two\n  lines" }],
    ["x".repeat(2 << 20), { error: "x".repeat(1 << 20) }],
    [{ code: 7 }, { error: "{ code: 7 }" }],
    [undefined, { error: "undefined" }],
    [loop, { error: "Error" }],
    [new Permanent(), { error: "Permanent", permanent: true }],
    [new RetryAfter("late", -1), { error: "late", retry_after: 0 }],
    [new Error("tool", { cause: new RetryAfter("busy", 2) }), { error: "Error: tool", retry_after: 2 }],
    [new AggregateError([new Error("first"), new Error("second")]), { error: "Error: first" }],
    [new AggregateError([new RetryAfter("busy", 2), new AggregateError([new Permanent("no")])]), { error: "no", permanent: true }],
  ]) {
    assert.deepEqual(failure(error), want);
  }
});

test("a delay must be a finite number", () => {
  assert.throws(() => new RetryAfter(30), /a message and a finite number/);
});
