"""The progress bar of long runs."""

from __future__ import annotations

import sys
import threading
import time
from typing import Any, Self

from ._arguments import check_flag

_DELAY = 2.0  # seconds before a bar that nobody asked for appears


class Progress:
    """Counts work from any thread. With `shown=None`, only long interactive runs get a bar."""

    def __init__(self, shown: bool | None, unit: str) -> None:
        if shown is None:
            interactive = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
            delay = _DELAY if interactive else float("inf")
        else:
            delay = 0 if check_flag("progress", shown) else float("inf")
        self._due, self._unit = time.monotonic() + delay, unit
        self._done = self._total = 0
        self._lock = threading.Lock()
        self._bar: Any = None

    def expect(self, count: int) -> None:
        self._total += count

    def advance(self, count: int) -> None:
        with self._lock:
            self._done += count
            if self._bar is not None:
                self._bar.total = max(self._total, self._done)
                self._bar.update(count)
            elif time.monotonic() >= self._due:
                from tqdm import tqdm

                self._bar = tqdm(total=self._total, initial=self._done, unit=self._unit)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
