// The conformance suite's worker in JavaScript. README.md lists the operations.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, ClientError, Permanent, RetryAfter, serve } from "../typescript/src/index.js";

async function evaluate(task, program) {
  if (!Array.isArray(program)) return program;
  const [operation, ...parts] = program;
  switch (operation) {
    case "together":
      return Promise.all(parts.map((part) => evaluate(task, part)));
    case "by_attempt":
      return evaluate(task, parts[Math.min(task.attempt, parts.length) - 1]);
    case "catch":
      return evaluate(task, parts[0]).catch(() => evaluate(task, parts[1]));
    case "once":
      return task.once(parts[0], evaluate, task, parts[1]);
  }
  const values = [];
  for (const part of parts) values.push(await evaluate(task, part));
  return operations[operation](task, ...values);
}

const operations = {
  each: (_, ...values) => values,
  field: (task, name) => task[name],
  ask: (task, text) => task.ask(text),
  approve: (task, text) => task.approve(text),
  delegate: (task, ...tasks) => task.delegate(tasks),
  log: (task, text) => task.log(text),
  status: (task, text) => task.status(text),
  print: (_, text) => console.log(text),
  print_error: (_, text) => console.error(text),
  fail: (_, text) => Promise.reject(new Error(text)),
  permanent: (_, text) => Promise.reject(new Permanent(text)),
  retry_after: (_, text, seconds) => Promise.reject(new RetryAfter(text, seconds)),
  append(task, file, line) {
    appendFileSync(resolve(task.dir, file), `${line}\n`);
    return readFileSync(resolve(task.dir, file), "utf8").split("\n").length - 1;
  },
  async await_file(task, file) {
    while (!existsSync(file)) await sleep(10, undefined, { signal: task.signal });
  },
  hang: () => new Promise(() => {}),
  block: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0),
  exit: () => process.exit(1),
  pid: () => process.pid,
  env: (_, name) => process.env[name],
  join: (_, ...texts) => texts.join(""),
  repeat: (_, text, times) => text.repeat(times),
  not_json: () => NaN,
  surrogate: () => "a\ud800b",
  async post(task, api, path, body) {
    const { baseURL, apiKey } = task[api];
    const headers = { Authorization: `Bearer ${apiKey}`, "Content-Type": "application/json" };
    return (await fetch(baseURL + path, { method: "POST", headers, body: JSON.stringify(body) })).text();
  },
};

function handle(task) {
  if (task.review) return { approved: task.round > 1, findings: [{ text: JSON.stringify(task.review) }] };
  if (task.consult) return [task.prompt, task.consult];
  return evaluate(task, task.input);
}

async function callClient(method, values, options) {
  try {
    return { value: await new Client()[method](...values, ...(Object.keys(options).length > 0 ? [options] : [])) };
  } catch (error) {
    if (!(error instanceof ClientError)) throw error;
    return { status: error.status, detail: error.detail, faults: error.faults };
  }
}

const [mode, method, values, options] = process.argv.slice(2);
if (mode === "broken") throw new Error("no_such_module");
if (mode === "client") console.log(JSON.stringify(await callClient(method, JSON.parse(values), JSON.parse(options))));
else serve(handle);
