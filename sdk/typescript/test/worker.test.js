import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { program, startWorker } from "./executor.js";

test("outside an executor it says how to run", () => {
  const { status, stderr } = spawnSync(process.execPath, program("serve(() => {})"), { encoding: "utf8" });
  assert.equal(status, 2);
  assert.match(stderr, /\{worker: \[node, /);
});

test("it exits with a timer running", async (t) => {
  const executor = await startWorker(t, () => {}, "setInterval(() => {}, 1000)");
  executor.socket.end();
  assert.deepEqual(await executor.exit, { status: 0, printed: "" });
});

test("it ignores what it doesn't know", async (t) => {
  const executor = await startWorker(t, (task) => ({ ...task }).input);
  executor.send("novelty", 1);
  executor.send("reply", 2, { call: 1, value: 1 });
  executor.send("task", 3, { task: { input: "é", novelty: 1 }, novelty: 1 });
  assert.deepEqual(await executor.next(), { type: "end", id: 3, output: "é" });
});

test("a large task is read, and one that can't be fails alone", async (t) => {
  const executor = await startWorker(t, (task) => task.input.length);
  executor.socket.write('{"type":"task","id":1,"task":?}\n');
  const { id, permanent } = await executor.next();
  assert.deepEqual([id, permanent], [1, true]);
  assert.equal((await executor.run(2, "€".repeat(40 << 20))).output, 40 << 20);
});

test("a wait rejects open and later calls, and aborts the signal", async (t) => {
  const executor = await startWorker(t, async ({ ask, approve, once, signal }) => {
    void ask("Never awaited?");
    const open = await approve("Open?").catch((error) => error.name);
    return [open, await once("later", () => 1).catch((error) => error.name), signal.reason.name];
  });
  assert.equal((await executor.run(1)).text, "Never awaited?");
  assert.equal((await executor.next()).text, "Open?");
  executor.send("wait", 1);
  assert.deepEqual((await executor.next()).output, ["Waiting", "Waiting", "Waiting"]);
  assert.equal((await executor.run(2)).id, 2);
});

test("an error that nothing catches fails only its task", async (t) => {
  const executor = await startWorker(t, async ({ input, ask, signal }) => {
    const fail = () => {
      throw new RangeError(input);
    };
    if (input === "bystander") return ask("Still there?");
    if (input === "rejection") return void Promise.resolve().then(fail);
    setTimeout(fail);
    await new Promise((resolve) => input === "timer" && signal.addEventListener("abort", resolve));
  });
  await executor.run(0, "bystander");
  for (const way of ["rejection", "timer", "never settled"]) {
    assert.deepEqual(await executor.run(way, way), { type: "end", id: way, error: `RangeError: ${way}` });
    assert.match(executor.logs[way], /at .*fail/);
  }
  executor.send("reply", 0, { call: 1, value: "yes" });
  assert.equal((await executor.next()).output, "yes");
});

test("an error from a task that has ended is printed", async (t) => {
  const executor = await startWorker(t, ({ input }) => {
    if (input !== "first") return globalThis.go();
    void new Promise((go) => (globalThis.go = go)).then(() => {
      throw new Error("late");
    });
  });
  await executor.run(1, "first");
  assert.deepEqual(await executor.run(2), { type: "end", id: 2, output: null });
  executor.socket.end();
  const { status, printed } = await executor.exit;
  assert.equal(status, 0);
  assert.match(printed, /from a task that has ended: Error: late/);
});

test("an error outside any task ends the worker", async (t) => {
  const setUp = "new Promise((go) => (globalThis.go = go)).then(() => { throw new Error('ownerless') })";
  const executor = await startWorker(t, () => globalThis.go(), setUp);
  executor.start(1);
  const { status, printed } = await executor.exit;
  assert.equal(status, 1);
  assert.match(printed, /ownerless/);
});

test("the end waits for a once beside a failure", async (t) => {
  const executor = await startWorker(t, async ({ input, once, status }) => {
    if (input === "release") return globalThis.release();
    await new Promise((_, reject) => {
      void once("slow", () => {
        reject(new Error("beside"));
        status("running");
        return new Promise((resolve) => (globalThis.release = resolve));
      });
    });
  });
  executor.send("reply", 1, { call: (await executor.run(1)).call, run: true });
  assert.equal((await executor.next()).type, "status");
  executor.start(2, "release");
  const messages = [await executor.next(), await executor.next(), await executor.next()];
  const own = messages.filter(({ id }) => id === 1);
  assert.deepEqual(own, [{ type: "drop", id: 1, call: 1 }, { type: "end", id: 1, error: "Error: beside" }]);
});

test("every way to print reaches the log", async (t) => {
  const executor = await startWorker(t, async (task) => {
    console.log("%s", "log");
    console.error("error");
    for (const byte of Buffer.from("é\n")) process.stdout.write(Uint8Array.of(byte));
    await new Promise((resolve) => process.stderr.write("6865780a", "hex", resolve));
    task.log(`${"x".repeat((1 << 20) - 1)}😀`);
    await new Promise((resolve) => {
      task.signal.addEventListener("abort", () => resolve(console.log("aborted")));
      task.status("listening");
    });
  }, "console.log('outside')");
  await executor.run(1);
  executor.send("cancel", 1);
  await executor.next();
  assert.equal(executor.logs[1].replace(/x{9,}/, "…"), "log\nerror\né\nhex\n…😀\naborted\n");
  executor.socket.end();
  assert.equal((await executor.exit).printed, "outside\n");
});

test("a flood takes no memory, and outlives a crash", async (t) => {
  const executor = await startWorker(t, (task) => {
    const before = process.memoryUsage.rss();
    for (let i = 0; i < 2000; i++) console.log("x".repeat(100_000));
    task.status(process.memoryUsage.rss() - before);
    process.exit(1);
  });
  assert.ok(Number((await executor.run(1)).text) < 150 << 20);
  assert.equal(executor.logs[1].length, 2000 * 100_001);
});
