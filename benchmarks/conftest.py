"""The `cell` fixture, one core and one BLAS thread, and a file of the results."""

import json
import os
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from threadpoolctl import threadpool_limits

from .harness import Cell, pin

_results = {}


def pytest_configure(config):
    config.addinivalue_line("markers", "target: a stated speed target, not a cell of the matrix")
    config.addinivalue_line("markers", "every_isa: run once for each instruction set")
    config.addinivalue_line("filterwarnings", "ignore:Benchmark fixture was not used")
    pin(1)
    threadpool_limits(1)


@pytest.fixture
def cell(benchmark, request):
    cell = Cell(benchmark, request.node.get_closest_marker("target") is not None)
    yield cell
    _results[request.node.nodeid] = cell.records


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(config):
    if "MIXWELL_BENCH_RESULTS" in os.environ:  # the command prints its own table
        config._benchmarksession.benchmarks.clear()
    return (yield)


def pytest_sessionfinish():
    if path := os.environ.get("MIXWELL_BENCH_RESULTS"):
        Path(path).write_text(json.dumps(_results))
