"""Time and peak memory of a job, each in a process of its own. It needs Linux or macOS."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

PROCESSOR_TIME = "NOCAM_BENCHMARK_PROCESSOR_TIME"
_QUICK, _REPEATS = 1.0, 3

# A small launcher, because a child's peak memory starts from its parent's.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdin=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print()
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(status)
"""


class NotRunError(Exception):
    """Its message stands in the table."""


class FailedError(NotRunError):
    pass


class Taken(NamedTuple):
    seconds: float
    megabytes: float
    """Of the largest process."""
    tail: float | None = None
    """The 99th percentile, of many short calls."""


def set_up(processor_time: bool) -> None:
    """Jobs run on one thread and, as in an installed package, from compiled modules."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", **{PROCESSOR_TIME: "1" * processor_time})
    os.environ["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parents[2]), *filter(None, sys.path)])


def needs(module: str, extra: str) -> None:
    if not find_spec(module):
        raise NotRunError(f"not run: needs the `{extra}` extra")


def _launch(*arguments: object) -> tuple[Taken, list[str]]:
    line = [sys.executable, "-S", "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    if done.returncode:
        print(*line[4:], done.stderr[-2000:], file=sys.stderr)
        raise FailedError("failed")
    *printed, last = filter(None, done.stdout.splitlines())
    wall, processor, peak = map(float, last.split())
    return Taken(
        processor if os.environ[PROCESSOR_TIME] else wall, peak / (1e6 if sys.platform == "darwin" else 1e3)
    ), printed


def python(*arguments: object) -> Taken:
    """A whole run of Python. A quick one is repeated, for the median."""
    runs = [_launch(*arguments)[0]]
    while runs[0].seconds < _QUICK and len(runs) < _REPEATS:
        runs.append(_launch(*arguments)[0])
    return Taken(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))


def command(*arguments: object) -> Taken:
    return python("-m", "nocam", *arguments)


def call(function: Callable[..., list[float]], *arguments: object) -> Taken:
    """The mean of the times that a function of `calls` or `peers` returns."""
    program = f"from {function.__module__} import {function.__name__} as f; print(f(*{arguments!r}))"
    taken, printed = _launch("-W", "ignore", "-c", program)
    times = json.loads(printed[-1])
    tail = statistics.quantiles(times, n=100)[-1] if len(times) > 100 else None
    return Taken(statistics.mean(times), taken.megabytes, tail)
