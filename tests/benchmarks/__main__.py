"""Run the benchmarks named, or whose `module.function` contains a word given, or all. `--list` names them."""

import importlib
import multiprocessing
import pkgutil
import sys
from pathlib import Path

from tests.benchmarks.runner import run


def names():
    for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"tests.benchmarks.{found.name}")
            yield from (f"{found.name}.{name}" for name in vars(module) if name.startswith("bench_"))


def main(words):
    if words == ["--list"]:
        print(*names(), sep="\n")
        return 0
    failures, known = 0, list(names())
    for name in known:
        if not words or any(word == name if word in known else word in name for word in words):
            process = multiprocessing.get_context("spawn").Process(target=run, args=(name,))
            process.start()
            process.join()
            failures += process.exitcode != 0
    return failures


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
