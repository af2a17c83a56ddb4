"""Running a job for each trial on every core that memory allows."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from nocam.errors import NocamError
from nocam.formats.archive import size_of
from nocam.formats.trials import Trial

Result = TypeVar("Result")
_MOST_JOBS = 60  # Windows waits for no more
_BYTES_A_JOB, _BYTES_A_BYTE_READ = 200e6, 8  # six sensors take 4, fewer sensors and radar more


def usual_jobs(trials: Sequence[Trial]) -> int:
    """One a core, or as many as there is memory for if the largest trials run at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not hasattr(os, "sysconf"):
        return cores
    left = float(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for jobs, size in enumerate(sorted(map(_size, trials), reverse=True)[:cores]):
        if (left := left - _BYTES_A_JOB - _BYTES_A_BYTE_READ * size) < 0:
            return max(jobs, 1)
    return cores


def _size(trial: Trial) -> int:
    with suppress(NocamError):  # the trial's own job will say what is wrong
        return sum(map(size_of, trial.files))
    return 0


def run_each(
    work: Callable[[Trial, Path], Result], trials: Sequence[Trial], outputs: Sequence[Path], jobs: int
) -> Iterator[Result]:
    """The results in the order of the trials."""
    done = 0
    if (jobs := min(jobs, len(trials), _MOST_JOBS)) > 1:
        # Not forked: ONNX Runtime's threads and an open zip do not survive it.
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
        try:
            for result in pool.map(work, trials, outputs):
                done += 1
                yield result
        except BrokenExecutor:
            pass  # most likely out of memory, so the rest go one at a time
        finally:
            pool.shutdown(cancel_futures=True)
    yield from map(work, trials[done:], outputs[done:])
