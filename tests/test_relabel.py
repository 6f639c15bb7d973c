"""Relabelling, on synthetic draws whose labels are shuffled at random."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment

from mixwell._core.assignment import assign
from mixwell._results.diagnostics import rhat_and_bulk_size
from mixwell._results.relabel import MAX_MATCHED_COMPONENTS, canonical_order, relabel

SHAPE = (4, 250)


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def schema(family, columns=1):
    return SimpleNamespace(family=family, columns=columns)


def weights(rng, counts):
    return np.log(rng.dirichlet(counts, SHAPE))


def normals(rng, mean, variance, error=0.1):
    """Draws around means and variances of shape (k,) or (k, columns)."""
    mean = np.reshape(mean, (len(mean), -1))
    variance = np.reshape(variance, (len(mean), -1))
    noise = rng.normal(0, error, (2, *SHAPE, *mean.shape))
    return np.stack([mean + noise[0] * np.sqrt(variance), variance * np.exp(noise[1])], axis=-1)


def shuffle_and_relabel(rng, schema, log_weights, parameters, groups=None):
    groups = np.zeros(log_weights.shape[-1], int) if groups is None else np.array(groups)
    order = np.broadcast_to(np.arange(len(groups)), log_weights.shape).copy()
    for group in set(groups):
        order[..., groups == group] = rng.permuted(order[..., groups == group], axis=-1)
    shuffled = (
        np.take_along_axis(log_weights, order, 2),
        np.take_along_axis(parameters, order[..., None, None], 2),
    )
    for array in shuffled:
        array.flags.writeable = False
    return relabel(schema, *shuffled, groups)


def assert_recovered(rng, schema, log_weights, parameters, groups=None, order=slice(None)):
    result = shuffle_and_relabel(rng, schema, log_weights, parameters, groups)
    assert_array_equal(result[0], log_weights[:, :, order])
    assert_array_equal(result[1], parameters[:, :, order])


def order_of_means(parameters):
    return np.argsort(parameters[..., 0, 0].mean(axis=(0, 1)))


@pytest.mark.parametrize("k", [1, 2, 3, 7, 40])
def test_the_assignment_is_optimal(k):
    rng = np.random.default_rng(k)
    features, centre = np.round(rng.normal(size=(100, k, 2)), 1), rng.normal(size=(k, 2))
    precision = rng.exponential(size=(k, 2))
    costs = np.log1p(((features[:, None] - centre[:, None]) * precision[:, None]) ** 2).sum(-1)
    for cost, chosen in zip(costs, assign(features, centre, precision), strict=True):
        assert sorted(chosen) == list(range(k))
        assert_allclose(cost[range(k), chosen].sum(), cost[linear_sum_assignment(cost)].sum())


def test_any_numbers_give_a_permutation(rng):
    values = [np.nan, np.inf, -np.inf, 0, 1, 1e300]
    chosen = assign(*(rng.choice(values, shape) for shape in [(50, 6, 4), (6, 4), (6, 4)]))
    assert np.all(np.sort(chosen) == np.arange(6))


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 1e9)])
def test_equal_means_are_told_apart_by_their_variances(rng, unit, offset):
    parameters = normals(rng, [offset] * 2, np.array([1, 36]) * unit**2)
    log_weights = weights(rng, [100, 100])
    result = shuffle_and_relabel(rng, schema("normal"), log_weights, parameters)[1]
    assert_array_equal(result, parameters[:, :, order_of_means(parameters)])


def test_one_telling_column_among_many(rng):
    mean, variance = np.zeros((2, 60)), np.full((2, 60), 1e6)
    mean[:, 30], variance[:, 30] = [-5, 5], 1
    parameters = normals(rng, mean, variance)
    order = order_of_means(parameters)
    assert_recovered(rng, schema("normal", 60), weights(rng, [99, 99]), parameters, order=order)


@pytest.mark.parametrize(
    "centres",
    [
        [[0, -5, 1, 0, 0, 1], [0, 5, 1, 0, 0, 1]],  # one above the other
        [[0, 0, 1, 0, 0.9, 0.4], [0, 0, 1, 0, -0.9, 0.4]],  # a cross
    ],
)
def test_multivariate_clusters_with_the_same_first_mean(rng, centres):
    noise = rng.normal(0, 0.05, (*SHAPE, 2, 6)) * [1, 1, 1, 0, 1, 1]
    parameters = (centres + noise)[..., None, :]
    family, order = schema("multivariate_normal", 2), order_of_means(parameters)
    assert_recovered(rng, family, weights(rng, [99, 99]), parameters, order=order)


@pytest.mark.parametrize("empty", [1, 6])
def test_empty_components_do_not_disturb_the_others(rng, empty):
    parameters = normals(rng, [-3, 3] + [0] * empty, [1] * (2 + empty))
    parameters[:, :, 2:, 0, 0] = rng.normal(0, 12, (*SHAPE, empty))
    parameters[:, :, 2:, 0, 1] = 1 / rng.gamma(0.3, size=(*SHAPE, empty))
    log_weights = weights(rng, [100, 100] + [0.5] * empty)
    found, result = shuffle_and_relabel(rng, schema("normal"), log_weights, parameters)
    occupied = np.exp(found).mean(axis=(0, 1)) > 0.1
    assert_array_equal(result[:, :, occupied], parameters[:, :, :2])


def test_rival_modes_stay_visible(rng):
    parameters = normals(rng, [0, 7.5], [1, 7])
    parameters[3] = normals(rng, [2.5, 10], [7, 1])[3]
    result = shuffle_and_relabel(rng, schema("normal"), weights(rng, [99, 99]), parameters)[1]
    assert rhat_and_bulk_size(result[..., 0, 0])[0].min() > 1.3


def test_components_move_only_within_their_group(rng):
    parameters = normals(rng, [5, 20, 9, -4, 0], [1] * 5)
    groups, order = [7, 1, 7, 3, 7], [4, 1, 0, 3, 2]
    log_weights = weights(rng, [50] * 5)
    assert_recovered(rng, schema("normal"), log_weights, parameters, groups, order)
    one = canonical_order(schema("normal"), log_weights[0, 0], parameters[0, 0], np.array(groups))
    assert_array_equal(one, order)


@pytest.mark.parametrize(("family", "order"), [("poisson", [1, 0]), ("exponential", [0, 1])])
def test_rates_are_numbered_by_the_mean(rng, family, order):
    rate = rng.gamma(200, [[0.05], [0.01]], (*SHAPE, 2, 1))
    parameters = np.stack([rate, np.log(rate)], axis=-1)
    assert_recovered(rng, schema(family), weights(rng, [50, 50]), parameters, order=order)


def test_probabilities_of_zero_and_one(rng):
    p = rng.beta([[10, 90, 1], [90, 10, 1]], [[90, 10, 1], [10, 90, 1]], (*SHAPE, 2, 3))
    p[..., 2] = rng.integers(0, 2, (*SHAPE, 2))
    with np.errstate(divide="ignore"):
        parameters = np.stack([p, np.log(p), np.log1p(-p)], axis=-1)
    assert_recovered(rng, schema("binomial", 3), weights(rng, [50, 50]), parameters)


def test_padded_classes_are_numbered_by_decreasing_weight(rng):
    gammas = rng.gamma([[[90, 5, 5], [50, 50, 0]], [[5, 5, 90], [50, 50, 0]]], 1, (*SHAPE, 2, 2, 3))
    with np.errstate(divide="ignore"):
        parameters = np.log(gammas / gammas.sum(-1, keepdims=True))
    family = schema("categorical", 2)
    assert_recovered(rng, family, weights(rng, [48, 52]), parameters, order=[1, 0])


def test_many_components():
    rng = np.random.default_rng(0)
    parameters = normals(rng, 3 * np.arange(60), np.ones(60))
    assert_recovered(rng, schema("normal"), weights(rng, [50] * 60), parameters)


def test_past_the_limit_whole_chains_are_sorted():
    rng, k = np.random.default_rng(0), MAX_MATCHED_COMPONENTS + 1
    log_weights, parameters = weights(rng, [50] * k), normals(rng, np.arange(k), np.ones(k))
    mixed = np.array([chain[:, rng.permutation(k)] for chain in parameters])
    result = relabel(schema("normal"), log_weights, mixed, np.zeros(k, int))
    assert_array_equal(result[1], parameters)


def test_draws_that_agree_are_returned_as_they_are(rng):
    log_weights, parameters = weights(rng, [50, 50]), normals(rng, [0, 5], [1, 1])
    result = relabel(schema("normal"), log_weights, parameters, np.zeros(2, int))
    assert result[0] is log_weights and result[1] is parameters


@pytest.mark.parametrize("mean", [[0, 5, 9], [0, 0.2, 9]])
def test_chains_that_differ_only_in_their_numbering(rng, mean):
    log_weights, parameters = weights(rng, [50] * 3), normals(rng, mean, [1, 9, 1])
    mixed = log_weights.copy(), parameters.copy()
    for array in mixed:
        array[1], array[2] = array[1][:, [1, 2, 0]], array[2][:, [0, 2, 1]]
    result = relabel(schema("normal"), *mixed, np.zeros(3, int))
    assert_array_equal(result[0], log_weights)
    assert_array_equal(result[1], parameters)


def test_a_single_draw_is_sorted():
    parameters = np.array([[3.0, 1.0], [1.0, 1.0], [1.0, 0.5]]).reshape(1, 1, 3, 1, 2)
    result = relabel(schema("normal"), np.zeros((1, 1, 3)), parameters, np.zeros(3, int))
    assert_array_equal(result[1], parameters[:, :, ::-1])
