"""A worker that returns each task's input. With the argument `plain`, its handler isn't async, and so runs on a thread."""

import sys

import rostrum


async def echo(task: rostrum.Task) -> object:
    return task.input


def plain_echo(task: rostrum.Task) -> object:
    return task.input


if __name__ == "__main__":
    rostrum.serve(plain_echo if sys.argv[1:] == ["plain"] else echo)
