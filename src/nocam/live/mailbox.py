"""Handing things to a consumer that may be slow, without waiting for it."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    """When it is full, the oldest item makes room; or, if `patient`, the sender waits."""

    def __init__(self, size: int, patient: bool = False) -> None:
        self._items: deque[T] = deque(maxlen=size)
        self._patient, self._closed, self._changed = patient, False, threading.Condition()
        self.dropped = 0

    def put(self, item: T) -> None:
        with self._changed:
            while self._patient and len(self._items) == self._items.maxlen and not self._closed:
                self._changed.wait()
            if not self._closed:
                self.dropped += len(self._items) == self._items.maxlen
                self._items.append(item)
                self._changed.notify_all()

    def close(self) -> None:
        """What is inside can still be taken."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def __iter__(self) -> Iterator[T]:
        while True:
            with self._changed:
                while not (self._items or self._closed):
                    self._changed.wait(0.5)  # Windows sees Ctrl+C only between waits
                if not self._items:
                    return
                item = self._items.popleft()
                self._changed.notify_all()
            yield item


class Worker(Mailbox[T]):
    """A mailbox that a thread of its own empties."""

    def __init__(self, work: Callable[[Iterator[T]], None], size: int, patient: bool = False) -> None:
        super().__init__(size, patient)
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[Iterator[T]], None]) -> None:
        try:
            work(iter(self))
        finally:
            self.close()

    def finish(self, seconds: float | None = 2.0) -> None:
        """Let it do what is left, but don't hang on a consumer that is stuck."""
        self.close()
        self._thread.join(seconds)
