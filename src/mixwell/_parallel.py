"""Running compiled jobs side by side, so that Ctrl-C or one job's error stops them all."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ._core.threads import cancellation

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def parallel_map(
    function: Callable[[_Item], _Result], items: Sequence[_Item], threads: int
) -> list[_Result]:
    """Results in order. The calling thread takes part, and no thread outlives the call."""
    if threads <= 1 or len(items) <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    errors: list[BaseException] = []
    pending, lock, stop = iter(enumerate(items)), threading.Lock(), threading.Event()

    def work() -> None:
        token = cancellation.set(stop)
        try:
            while not stop.is_set():
                with lock:
                    index, item = next(pending, (-1, items[0]))
                if index < 0:
                    return
                results[index] = function(item)
        except BaseException as error:
            errors.append(error)
            stop.set()
        finally:
            cancellation.reset(token)

    others = [threading.Thread(target=work) for _ in range(min(threads, len(items)) - 1)]
    try:
        for thread in others:
            thread.start()
        work()
        for thread in others:
            thread.join()
    finally:
        stop.set()
        for thread in filter(threading.Thread.is_alive, others):
            thread.join()
    if errors:
        raise errors[0]
    return results
