"""Measuring, and printing the rows of a table."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass
class Usage:
    wall: float
    cpu: float
    peak_gb: float


def run_python(*arguments, cwd=None):
    """Run `python ARGUMENTS` in a process of its own."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(errors.decode()[-2000:])
    return Usage(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6
    )


def run_weakjets(*arguments):
    return run_python("-m", "weakjets", *arguments)


def measure_seconds(function, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def print_comparison(what, unit, ours, baseline):
    print(
        f"| {what} | {ours:,.1f} | {baseline:,.1f} | {unit} | {ours / baseline:.2f}× |", flush=True
    )


def print_row(what, value):
    print(f"| {what} | {value} |", flush=True)
