"""How a cell of the tables is declared and timed.

    @pytest.mark.target  # leave the mark off for a cell of the matrix
    @pytest.mark.parametrize("k", [2, 8])
    def test_copying(cell, k):
        x = np.ones((scaled(10**6), k))
        cell("Copy", f"k = {k}", x.copy, {"NumPy": lambda: x + 0}, target=2, per=len(x))

Every callable takes no arguments and does the same work. It is called once before it is timed, so
compiling does not count, and the best round is kept. One that times itself returns `Seconds`.
"""

import copy
import os
import time
from contextlib import contextmanager

QUICK = bool(os.environ.get("MIXWELL_BENCH_QUICK"))
CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []

_ROUND = 1e-3  # seconds; a quicker call is repeated within its round
_SLOW = 1.0  # seconds; a slower call is timed only once


def scaled(size, least=1000):
    """`size`, or in a quick run a hundredth of it, but not below `least`."""
    return max(size // 100, min(size, least)) if QUICK else size


class Seconds(float):
    """What a callable returns if it has timed itself. It is then called only once."""


def pin(cores):
    """Keep this thread, and the threads and processes that it starts, on so many cores."""
    if CORES:
        os.sched_setaffinity(0, CORES[-cores:])


@contextmanager
def on_cores(cores):
    pin(cores)
    try:
        yield
    finally:
        pin(1)


def best_time(call, budget=0.2):
    """The least time of `call`, for callables that time themselves."""
    times = []
    while sum(times) < (0 if QUICK else budget) or len(times) < 2:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


class Cell:
    """The `cell` fixture. A test calls it once for each row that it adds to the tables."""

    def __init__(self, benchmark, is_target):
        self.records = []
        self._benchmark, self._is_target = benchmark, is_target
        self._budget = 0.002 if QUICK else 0.2 if is_target else 0.06

    def __call__(
        self, name, case, ours, peers=None, *, limit=None, target=1, per=1, unit="row", cores=1
    ):
        """Time `ours` beside `peers`.

        name, case  the work, and what sets this cell apart from others of that name
        peers       a dict from name to callable; None stands for one that is not installed
        limit       a callable that only copies or reads the data
        target      the least ratio of the fastest peer's time to ours, or a dict with one for
                    each of some peers; 1 / 3 says "at most 3 times as slow"
        per, unit   how much work one call does; times are shown for one unit
        cores       how many cores the calls may use
        """
        if cores > (len(CORES) or os.cpu_count()):
            return
        calls = {"mixwell": ours, **(peers or {}), "limit": limit}
        with on_cores(cores):
            times = {
                who: self._time(f"{name}, {case}", who, call) / per
                for who, call in calls.items()
                if call is not None
            }
        ours, limit = times.pop("mixwell"), times.pop("limit", None)
        self._record(name, case, ours, times, limit, target, f"s/{unit}")

    def memory(self, name, case, used, allowed):
        """Record a peak of `used` bytes against the `allowed` bytes."""
        self._record(name, case, used, {"allowed": allowed}, None, 1, "B")

    def _record(self, name, case, ours, peers, limit, target, unit):
        record = {"name": name, "case": str(case), "unit": unit, "ours": ours, "peers": peers}
        record |= {"limit": limit, "target": target, "is_target": self._is_target}
        self.records.append(record)

    def _time(self, group, who, call):
        result = call()
        if isinstance(result, Seconds):
            return float(result)
        del result
        start = time.perf_counter()
        call()
        once = time.perf_counter() - start
        if once > _SLOW:
            return once
        iterations = max(int(_ROUND / once), 1)
        least = 1 if QUICK else 8 if once < _SLOW / 30 else 2  # fresh memory slows the first few
        rounds = max(int(self._budget / (once * iterations)), least)
        return min(once, self._measure(group, who, call, rounds, iterations))

    def _measure(self, group, who, call, rounds, iterations):
        benchmark = copy.copy(self._benchmark)  # the fixture itself would time only one callable
        benchmark.group, benchmark.name, benchmark.fullname = group, who, f"{group}: {who}"
        benchmark.pedantic(call, rounds=rounds, iterations=iterations)
        return benchmark.stats["min"]
