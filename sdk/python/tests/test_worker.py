import os
import subprocess
import sys
import unittest
from unittest.mock import ANY

from .executor import PACKAGE, TIMEOUT, Executor


class Process(unittest.TestCase):
    def test_outside_an_executor_it_says_how_to_run(self):
        program = [sys.executable, "-B", "-c", "import rostrum; rostrum.serve(print)"]
        done = subprocess.run(program, env=os.environ | {"PYTHONPATH": str(PACKAGE)}, capture_output=True, text=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("{worker: [python3, ", done.stderr)

    def test_it_exits_with_its_loop_and_a_thread_stuck(self):
        executor = Executor(
            self,
            """
            async def handle(task):
                threading.Thread(target=input).start()
                print("stuck")
                threading.Event().wait()
        """,
        )
        executor.start(1)
        executor.await_log(1, "stuck")
        executor.close()
        self.assertEqual(executor.process.wait(TIMEOUT), 0)

    def test_it_cleans_up_as_it_exits(self):
        executor = Executor(self, "import atexit; atexit.register(print, 'cleaned'); handle = print")
        executor.close()
        self.assertEqual((executor.process.wait(TIMEOUT), executor.printed()), (0, "cleaned\n"))

    def test_it_ignores_what_it_does_not_know(self):
        executor = Executor(self, "def handle(task): return task.input")
        executor.send("novelty", 1)
        executor.send("reply", 2, call=1, value=1)
        executor.send("task", 3, task={"input": "é", "novelty": 1}, novelty=1)
        self.assertEqual(executor.next(), {"type": "end", "id": 3, "output": "é"})

    def test_a_task_that_python_cannot_parse_fails_alone(self):
        executor = Executor(self, "def handle(task): return 1")
        executor.write(b'{"type":"task","id":7,"task":{"input":' + b"[" * 200_000 + b"]" * 200_000 + b"}}\n")
        end = executor.next()
        self.assertEqual((end["id"], end["permanent"]), (7, True))
        self.assertEqual(executor.run(), {"output": 1})

    def test_a_call_that_is_not_awaited_fails_its_task(self):
        executor = Executor(
            self,
            """
            def handle(task):
                if task.input == "once":
                    task.once("a", print)
                elif task.approve("Delete it?"):
                    return "deleted"
        """,
        )
        for call, error in (("once", "task.once(...) was never awaited"), ("approve", "task.approve(...) must be awaited")):
            with self.subTest(call):
                end = executor.run(call)
                self.assertIn(error, end["error"])
                self.assertTrue(end["permanent"])

    def test_a_large_task_is_read(self):
        executor = Executor(self, "async def handle(task): return len(task.input)")
        executor.write(b'{"type":"task","id":1,"task":{"input":"' + b"x" * (200 << 20) + b'"}}\n')
        self.assertEqual(executor.next()["output"], 200 << 20)

    def test_exits_and_stray_cancels_fail_only_their_task(self):
        executor = Executor(
            self,
            """
            import builtins

            def fail(name):
                raise getattr(builtins, name, asyncio.CancelledError)()

            async def fail_async(name):
                fail(name)

            def handle(task):
                name, place = task.input
                if place == "thread":
                    fail(name)
                return fail_async(name) if place == "loop" else in_subtask(name)

            async def in_subtask(name):
                await asyncio.create_task(fail_async(name))
        """,
        )
        for name in ("SystemExit", "KeyboardInterrupt", "CancelledError", "StopIteration"):
            for place in ("thread", "loop", "subtask"):
                with self.subTest(name=name, place=place):
                    self.assertIn(name, executor.run([name, place])["error"])


class Threads(unittest.TestCase):
    def test_each_plain_handler_has_a_thread(self):
        executor = Executor(
            self,
            """
            everyone = threading.Barrier(100)
            def handle(task): return everyone.wait()
        """,
        )
        for n in range(100):
            executor.start(n)
        self.assertEqual(sorted(executor.next()["output"] for _ in range(100)), list(range(100)))

    def test_a_plain_handler_calls_through_a_loop_of_its_own(self):
        executor = Executor(
            self,
            """
            def handle(task):
                return asyncio.run(task.once("a", dict, name=1, fn=2)), asyncio.run(task.ask("Which?"))
        """,
        )
        self.assertEqual(executor.run(), {"call": 1, "name": "a", "arguments": ANY})
        executor.send("reply", 0, call=1, run=True)
        self.assertEqual(executor.next(), {"type": "save", "id": 0, "call": 1, "value": {"name": 1, "fn": 2}})
        executor.send("reply", 0, call=1, value="as saved")
        self.assertEqual(executor.next(), {"type": "ask", "id": 0, "call": 2, "text": "Which?"})
        executor.send("reply", 0, call=2, value="north")
        self.assertEqual(executor.next()["output"], ["as saved", "north"])

    def test_the_end_waits_for_a_thread_that_a_cancel_cannot_stop(self):
        executor = Executor(
            self,
            """
            def block(task):
                print("blocked")
                input()
                task.status("last words")

            async def handle(task):
                if task.input == "once":
                    await task.once("block", block, task)
                elif task.input == "pool":
                    await asyncio.to_thread(block, task)
        """,
        )
        for way in ("once", "pool"):
            with self.subTest(way):
                executor.start(way, way)
                if way == "once":
                    executor.send("reply", way, call=executor.next()["call"], run=True)
                executor.await_log(way, "blocked")
                executor.send("cancel", way)
                if way == "once":
                    self.assertEqual(executor.next()["type"], "drop")
                self.assertEqual(executor.run(), {"output": None})
                executor.release()
                self.assertEqual([executor.next()["type"] for _ in range(2)], ["status", "end"])

    def test_a_cancel_that_comes_with_its_task_ends_it(self):
        executor = Executor(self, "async def handle(task): await asyncio.Event().wait()")
        executor.write(b"".join(b'{"type":"task","id":%d,"task":{}}\n{"type":"cancel","id":%d}\n' % (n, n) for n in range(50)))
        self.assertEqual(sorted(executor.next()["id"] for _ in range(50)), list(range(50)))

    def test_a_failure_cancels_the_once_beside_it(self):
        executor = Executor(
            self,
            """
            async def handle(task):
                started = asyncio.Event()

                async def forever():
                    started.set()
                    await asyncio.Event().wait()

                async def fail():
                    await started.wait()
                    raise KeyError("missing")

                await asyncio.gather(task.once("forever", forever), fail())
        """,
        )
        executor.send("reply", 0, call=executor.run()["call"], run=True)
        self.assertEqual(executor.next()["type"], "drop")
        self.assertEqual(executor.next()["error"], "KeyError: 'missing'")


class Printing(unittest.TestCase):
    def test_every_way_to_print_reaches_the_log(self):
        executor = Executor(
            self,
            """
            import logging
            logging.basicConfig(format="%(message)s")
            held = sys.stdout
            print("before", end=" ")

            async def handle(task):
                print("print")
                sys.stderr.writelines(["std", "err\\n"])
                for byte in "é\\n".encode():
                    sys.stdout.buffer.write(bytes([byte]))
                logging.warning("logging")
                held.write("held\\n")
                await asyncio.get_running_loop().run_in_executor(None, print, "pool")
                outside = threading.Thread(target=print, args=["outside"])
                outside.start()
                outside.join()
        """,
        )
        self.assertEqual(executor.run(), {"output": None})
        self.assertEqual(executor.log(0), "print\nstderr\né\nlogging\nheld\npool\n")
        self.assertEqual(executor.printed(), "before outside\n")

    def test_a_forked_child_prints_to_the_real_stream(self):
        executor = Executor(
            self,
            """
            async def handle(task):
                if not (child := os.fork()):
                    print("from the child")
                    os._exit(0)
                return os.waitpid(child, 0)[1]
        """,
        )
        self.assertEqual(executor.run(), {"output": 0})
        self.assertIn("from the child", executor.printed())

    def test_a_flood_takes_no_memory_and_outlives_a_crash(self):
        executor = Executor(
            self,
            """
            import tracemalloc

            async def handle(task):
                tracemalloc.start()
                for _ in range(200):
                    print("x" * 100_000)
                task.status(tracemalloc.get_traced_memory()[1])
                os._exit(1)
        """,
        )
        self.assertLess(int(executor.run()["text"]), 5 << 20)
        self.assertEqual(len(executor.log(0)), 200 * 100_001)
