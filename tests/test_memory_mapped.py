"""A large memory-mapped file is fitted and scored where it lies."""

import tracemalloc

import numpy as np
import pytest

import mixwell as mw
from mixwell._fitting import arrange

ROWS = 6_000_000


@pytest.mark.filterwarnings("ignore::mixwell.ConvergenceWarning")
@pytest.mark.parametrize("columns", [1, 2])
def test_nothing_of_the_files_size_is_allocated(columns, tmp_path, monkeypatch):
    monkeypatch.setattr(arrange, "_LARGE_BYTES", 2**20)  # so that a modest file counts as large
    rng, rows = np.random.default_rng(0), ROWS // columns
    stored = np.lib.format.open_memmap(tmp_path / "y.npy", "w+", np.float64, (rows, columns))
    for part in np.split(stored, 20):
        part[:] = rng.normal(size=part.shape) + 6 * (rng.random((len(part), 1)) < 0.25)
    y = np.load(tmp_path / "y.npy", mmap_mode="r")
    out = np.lib.format.open_memmap(tmp_path / "p.npy", "w+", np.float64, (rows, 2))
    mw.gibbs(y[:100], 2, draws=4)  # imports

    tracemalloc.start()
    try:
        fit = mw.gibbs(y, 2, draws=4, warmup=2, thin=1, chains=1, rng=0)
        fit.mean_mixture().posterior(y, out=out)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < y.nbytes / 3
    np.testing.assert_allclose(
        fit.draws["mean"].mean((0, 1)), [[0] * columns, [6] * columns], atol=0.01
    )
    np.testing.assert_allclose(out.mean(0), [0.75, 0.25], atol=0.002)
