"""Keeping NumPy to one thread while tracking."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np  # noqa: F401 (its BLAS must be loaded to be found)
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """Our matrices are too small to gain from more. On a busy machine, threads that wait for each other cost 4x."""
    with _controller().limit(limits=1, user_api="blas"):
        yield
