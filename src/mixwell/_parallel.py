"""Running compiled jobs side by side, so that Ctrl-C or one job's error stops them all."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any, TypeVar

from ._core.threads import cancellation

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def parallel_map(
    function: Callable[[_Item], _Result], items: Iterable[_Item], threads: int
) -> list[_Result]:
    """Results in order. The calling thread takes part, and no thread outlives the call.

    Items are taken one at a time, as threads fall free.
    """
    if isinstance(items, Sized):
        threads = min(threads, len(items))
    if threads <= 1:
        return [function(item) for item in items]
    results: dict[int, _Result] = {}
    errors: list[BaseException] = []
    pending, lock, crew = enumerate(items), threading.Lock(), _Crew(threads)

    def work() -> None:
        token = cancellation.set(crew)
        try:
            while not crew.is_set():
                with lock:
                    job = next(pending, None)
                if job is None:
                    return
                results[job[0]] = function(job[1])
            raise KeyboardInterrupt
        except BaseException as error:
            errors.append(error)
            crew.stop()
        finally:
            crew.leave()
            cancellation.reset(token)

    others = [threading.Thread(target=work) for _ in range(threads - 1)]
    try:
        for thread in others:
            thread.start()
        work()
        for thread in others:
            thread.join()
    finally:
        crew.stop()
        for thread in filter(threading.Thread.is_alive, others):
            thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(results))]


def together(serve: Callable[[list[_Item]], Sequence[_Result]], request: _Item) -> _Result:
    """`serve([request])[0]`, in one call with the requests of a `parallel_map`'s other threads.

    A request's answer must not depend on its company.
    """
    crew = cancellation.get()
    return serve([request])[0] if crew is None else crew.ask(serve, request)


class _Crew:
    """The threads of one `parallel_map`. Compiled code asks `is_set` whether to give up."""

    def __init__(self, size: int) -> None:
        self._size, self._stopped, self._outer = size, False, cancellation.get()
        self._changed = threading.Condition()
        self._requests: list[tuple[Any, Any, list[Any]]] = []  # server, request, answer's place

    def is_set(self) -> bool:
        return self._stopped or (self._outer is not None and self._outer.is_set())

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def leave(self) -> None:
        with self._changed:
            self._size -= 1
            self._changed.notify_all()

    def ask(self, serve: Callable[[list[Any]], Sequence[Any]], request: Any) -> Any:
        """Wait until every thread has asked or left. The first to see that serves the others."""
        answer: list[Any] = []
        with self._changed:
            self._requests.append((serve, request, answer))
            self._changed.wait_for(
                lambda: answer or self._stopped or len(self._requests) >= self._size
            )
            if answer:
                return answer[0]
            if self.is_set():
                raise KeyboardInterrupt
            batch = [entry for entry in self._requests if entry[0] == serve]
            self._requests = [entry for entry in self._requests if entry[0] != serve]
        answers = serve([entry[1] for entry in batch])
        with self._changed:
            for entry, value in zip(batch, answers, strict=True):
                entry[2].append(value)
            self._changed.notify_all()
        return answer[0]
