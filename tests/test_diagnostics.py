"""Convergence diagnostics, against ArviZ and on draws that ArviZ does not handle."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

from mixwell._results.diagnostics import describe, effective_size, rhat_and_bulk_size


def varied_draws(chains, length, seed=0):
    """Columns that mix well, badly and antithetically, with heavy tails, ties and disagreement."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(10, chains, length))
    chain = np.arange(chains)[:, None]
    columns = [lfilter([1], [1, -rho], noise[i]) for i, rho in enumerate([0, 0.5, 0.99, -0.7])]
    columns += [noise[4] / noise[5], noise[6] + chain, noise[7] * (1 + 3 * chain)]
    columns += [np.round(3 * noise[8]), np.maximum(noise[9], -0.5)]
    return np.stack(columns, axis=-1)


def everything(draws):
    *_, error, tail = describe(draws, 0.9)
    return np.array([*rhat_and_bulk_size(draws), tail, error])


@pytest.mark.parametrize(
    "shape", [(4, 1000), (2, 333), (3, 20), (2, 11), (4, 6), (4, 4), (1, 500), (2, 5001)]
)
def test_equal_to_arviz(shape):
    arviz = pytest.importorskip("arviz_stats.base").array_stats
    draws = varied_draws(*shape)
    axes = {"chain_axis": 0, "draw_axis": 1}
    rhat, bulk, tail, error = everything(draws)
    if shape[0] > 1:
        assert_allclose(rhat, arviz.rhat(draws, **axes), rtol=1e-10)
    assert_allclose(bulk, arviz.ess(draws, **axes), rtol=1e-10)
    assert_allclose(tail, arviz.ess(draws, method="tail", prob=(0.05, 0.95), **axes), rtol=1e-10)
    assert_allclose(error, arviz.mcse(draws, **axes), rtol=1e-10)
    assert_allclose(effective_size(draws), arviz.ess(draws, method="mean", **axes), rtol=1e-10)


@pytest.mark.parametrize("shape", [(4, 100), (1, 7), (1, 2)])
def test_estimates_equal_numpy(shape):
    draws = varied_draws(*shape)
    flat = draws.reshape(-1, draws.shape[2])
    expected = [flat.mean(0), flat.std(0, ddof=1), *np.quantile(flat, [0.5, 0.1, 0.9], axis=0)]
    assert_allclose(describe(draws, 0.8)[:5], expected, rtol=1e-12, atol=1e-15)


def test_long_chains_that_disagree_do_not_sum_every_lag_directly():
    draws = np.random.default_rng(0).normal(size=(2, 10**6, 1)) + np.array([0, 9])[:, None, None]
    assert effective_size(draws)[0] < 3  # in a fraction of a second, rather than minutes


def test_one_chain_is_judged_by_its_halves():
    noise = np.random.default_rng(0).normal(size=2000)
    rhat, _ = rhat_and_bulk_size(np.stack([noise, noise + np.linspace(0, 4, 2000)], -1)[None])
    assert rhat[0] < 1.01 and rhat[1] > 1.2


@pytest.mark.parametrize("length", [0, 1, 3])
def test_too_few_draws_give_nan(length):
    draws = np.random.default_rng(0).normal(size=(4, length, 2))
    assert np.isnan(everything(draws)).all()
    assert_array_equal(effective_size(draws), 1)


def test_stuck_parameters_cannot_pass():
    draws = np.full((4, 100, 3), 0.1)
    draws[..., 1] = np.arange(4)[:, None]
    draws[..., 2] = np.inf
    rhat, bulk = rhat_and_bulk_size(draws)
    assert np.all(rhat > 100) and np.all(bulk < 10)
    assert np.all(effective_size(draws) < 10)


def test_infinite_draws_are_ranked_like_large_ones():
    large = varied_draws(4, 200)[..., :2]
    large[large > 1.5] = 1e100
    infinite = np.where(large == 1e100, np.inf, large)
    assert_allclose(everything(infinite)[:3], everything(large)[:3])
    assert np.isnan(everything(infinite)[3]).all()


def test_a_nan_spoils_its_own_parameter_alone():
    draws = varied_draws(4, 100)
    expected = everything(draws)
    draws[1, 5, 2] = expected[:, 2] = np.nan
    assert_array_equal(everything(draws), expected)


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**900])
def test_units_do_not_matter(unit):
    draws = varied_draws(4, 100)
    assert_allclose(everything(draws * unit), everything(draws) * [[1], [1], [1], [unit]])


def test_many_parameters_go_in_batches():
    draws = np.random.default_rng(0).normal(size=(2, 100, 10_000))
    tracemalloc.start()
    result = everything(draws)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < draws.nbytes / 2
    assert_allclose(result[:, -3:], everything(draws[..., -3:]))
