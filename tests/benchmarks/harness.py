"""What the benchmarks share.

A benchmark is a module in this folder with functions named `bench_*` that take no arguments and print
Markdown with `table`. `python -m tests.benchmarks [NAME...]` runs each in a process of its own.
"""

import importlib
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil


class Skipped(Exception):
    """The benchmark needs something that is not here."""


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def _named_folder(variable):
    if variable not in os.environ:
        raise Skipped(f"{variable} is not set")
    return Path(os.environ[variable])


def real_data():
    return _named_folder("RIG_TEST_DATA")


def baseline(name):
    """Import a published method, `lightfield` or `depth`, from the folder in RIG_YARDSTICK."""
    sys.path.insert(0, str(_named_folder("RIG_YARDSTICK")))
    return importlib.import_module(name)


def timed(function, *arguments, **options):
    """Return a call's result and its wall-clock seconds."""
    started = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - started


def command(*arguments):
    """Run `rig` with these arguments in a fresh process, and return its time and peak memory."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "rig.cli", *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - started, peak / 2**20)


def psnr(estimate, truth):
    """In dB, for a peak of 1."""
    return float(-10 * np.log10(np.mean((np.asarray(estimate, float) - truth) ** 2)))


def table(header, rows):
    def cell(value):
        if isinstance(value, float | np.floating):
            return f"{value:.3g}" if abs(value) < 1 else f"{value:.2f}"
        return str(value)

    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
    print()
