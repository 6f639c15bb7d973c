"""Reading the options of a fit."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixwell import GammaPrior, NormalPrior
from mixwell._fitting.problem import Problem, Specification

X6 = np.array([0.0, 1, 2, 10, 11, 12])
PAIRS = np.column_stack([X6, X6**2])
ANSWERS = [["a", "x"], ["b", "y"], ["c", "x"]]


def read(data=X6, family=None, k=3, **model):
    return Problem.read(data, k, family, model)


def held(problem, size):
    log_weights = np.log(np.arange(1, problem.k + 1) / np.arange(problem.k + 1).sum())
    parameters = np.full((*problem.packed.cells.shape[:2], size), 7.0)
    problem.hold(log_weights, parameters)
    return np.exp(log_weights), parameters


def test_fixed_normal_parameters_and_weights():
    p = read(fixed={"mean": [0, None, None], "sd": [0.1, 2, None], "weights": [None, 0.6, None]})
    weights, parameters = held(p, 2)
    assert_allclose(weights, [0.1, 0.6, 0.3])
    assert_allclose(parameters[:, 0], [[0, 0.01], [7, 4], [7, 7]])
    assert p.packed.held[:, 0].tolist() == [[1, 1], [0, 1], [0, 0]]
    assert p.packed.held_weights.tolist() == [0, 1, 0]
    assert p.packed.cells[:, 0, 4].tolist() == [0, 0, 1 / 12]
    assert p.free["mean"].tolist() == [False, True, True]
    assert p.n_free == 1 + 2 + 1


def test_a_lone_free_weight_is_determined():
    p = read(fixed={"weights": [0.2, 0.3, None]})
    assert_allclose(held(p, 2)[0], [0.2, 0.3, 0.5])
    assert not p.free["weights"].any()


def test_fixed_values_of_the_other_families():
    p = read(family="poisson", k=2, fixed={"rate": [0, None]})
    assert held(p, 2)[1][:, 0].tolist() == [[0, -np.inf], [7, 7]]
    assert p.packed.held[:, 0].tolist() == [[1, 0], [0, 0]]
    p = read(np.eye(2), "bernoulli", k=2, fixed={"p": [None, [None, 1]]})
    assert held(p, 3)[1][1].tolist() == [[7, 7, 7], [1, 0, -np.inf]]
    p = read(PAIRS, k=2, fixed={"mean": [[1, 2], None], "covariance": [None, [[4, 2], [2, 2]]]})
    assert held(p, 6)[1][:, 0].tolist() == [[1, 2, 7, 7, 7, 7], [7, 7, 2, 0, 1, 1]]
    assert p.packed.held[:, 0].tolist() == [[1, 0], [0, 1]]
    assert p.n_free == 1 + 2 + 3
    p = read(ANSWERS, "categorical", k=2, fixed={"p": [None, [[0.25, 0.75], None]]})
    assert_allclose(np.exp(held(p, 3)[1][0, 1]), [0.25, 0.75, 0])
    assert p.free["p"].sum(2).tolist() == [[3, 0], [3, 2]]
    assert p.n_free == 1 + 4 + 1


@pytest.mark.parametrize(
    ("data", "family", "shared", "size", "expected"),
    [
        (X6, "normal", False, 2, 8),
        (X6, "normal", True, 2, 6),
        (PAIRS, "normal", True, 2, 10),
        (PAIRS, "multivariate_normal", False, 6, 17),
        (PAIRS, "multivariate_normal", True, 6, 11),
        (PAIRS, "poisson", False, 2, 8),
        (ANSWERS, "categorical", False, 3, 11),
        (["a", "b"], "categorical", False, 2, 5),
    ],
)
def test_free_parameters(data, family, shared, size, expected):
    p = read(data, family, shared_variance=shared)
    assert p.n_free == expected
    draw = p.schema.unpack(held(p, size)[1]) | {"weights": np.ones(3)}
    assert {name: a.shape for name, a in p.free.items()} == {n: a.shape for n, a in draw.items()}


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({}, [0, 0, 0]),
        ({"concentration": [1, 2, 1]}, [0, 1, 0]),
        ({"prior": NormalPrior([0, 5, 5])}, [0, 1, 1]),
        ({"fixed": {"variance": 1}}, [0, 0, 0]),
        ({"fixed": {"mean": [0, None, 0]}}, [0, 1, 0]),
        ({"fixed": {"weights": [0.1, 0.45, None]}}, [0, 1, 1]),
        ({"labels": [1, -1, -1, -1, -1, -1]}, [0, 1, 0]),
        ({"labels": [1, 0, -1, -1, -1, -1]}, [0, 1, 2]),
        ({"labels": [1, 0, -1, -1, -1, -1], "counts": [0, 1, 1, 1, 1, 1]}, [0, 1, 1]),
    ],
)
def test_exchangeable_groups(model, expected):
    assert read(**model).groups.tolist() == expected


@pytest.mark.parametrize(
    "labels",
    [
        [0, None, 2],
        np.array([0, -1, 2], np.int8),
        np.ma.array([0, 1, 2], mask=[0, 1, 0]),
        pd.Series([0, pd.NA, 2], dtype="Int64"),
        pd.Series([0, None, 2], dtype="category"),
        pd.DataFrame({"z": [0, np.nan, 2]}),
        pl.Series([0, None, 2]),
    ],
)
def test_labels_as_people_hold_them(labels):
    assert_array_equal(read(X6[:3], labels=labels).labels, np.array([0, -1, 2]), strict=True)


def test_no_known_label_is_no_labels():
    assert read(labels=[-1] * 6).labels is None


def test_another_k_keeps_the_data_and_the_prior():
    p = read(counts=[1, 2, 3, 4, 5, 6.0])
    assert (p.total_count, p.n_free) == (21, 8)
    other = pickle.loads(pickle.dumps(p)).with_k(5)
    assert (other.k, other.n_free, other.prior_uses_data, p.k) == (5, 14, True, 3)
    assert_array_equal(other.packed.cells, read(k=5, counts=p.counts).packed.cells)
    with pytest.raises(ValueError, match="largest label"):
        read(labels=[2] * 6).with_k(2)


def test_a_survey_stands_in_for_the_rows():
    p = read(PAIRS)
    assert_array_equal(Specification(p.schema, 3, {}, p.survey).packed.cells, p.packed.cells)
    with pytest.raises(ValueError, match="state every field"):
        Specification(p.schema, 3, {})


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        ({"lables": 1}, TypeError, "'lables' .did you mean 'labels'"),
        ({"k": 0}, ValueError, "k must be between"),
        ({"k": 10**9}, ValueError, "k must be between"),
        ({"k": 2.0}, TypeError, "k must be an integer"),
        ({"k": 10_000, "data": np.eye(200)}, ValueError, "at most 100,000,000 numbers"),
        ({"prior": GammaPrior()}, TypeError, "must be a NormalPrior"),
        ({"prior": "flat"}, ValueError, "only for em"),
        ({"concentration": 0}, ValueError, "concentration must be positive"),
        ({"concentration": [1, 1]}, ValueError, r"shape \(3,\)"),
        ({"shared_variance": 1}, TypeError, "True or False"),
        ({"shared_variance": True, "family": "poisson"}, ValueError, "normal families"),
        (
            {"shared_variance": True, "prior": NormalPrior(variance_shape=[1, 1, 2])},
            ValueError,
            "components 0 and 2 differ",
        ),
        (
            {"shared_variance": True, "fixed": {"variance": [1, None, 1]}},
            ValueError,
            "components 0 and 1 differ",
        ),
        ({"fixed": [0, 1]}, TypeError, "fixed must be a dict"),
        ({"fixed": {"rate": 1}}, ValueError, "'mean', 'variance'"),
        ({"fixed": {"mean": [0, None]}}, ValueError, r"shape \(3,\)"),
        ({"fixed": {"mean": ["a", None, 1]}}, TypeError, "real numbers"),
        ({"fixed": {"variance": [1, -1, None]}}, ValueError, r"variance\[1\] is -1"),
        ({"fixed": {"variance": 1, "sd": 1}}, ValueError, "only one"),
        ({"fixed": {"weights": [0.5, 0.4, 0.3]}}, ValueError, "sum to 1"),
        ({"fixed": {"weights": [0.5, 0.5, None]}}, ValueError, "less than 1"),
        ({"fixed": {"weights": [0, None, None]}}, ValueError, "above 0"),
        ({"data": PAIRS, "fixed": {"mean": [[0, None], None, None]}}, ValueError, "part of one"),
        ({"data": PAIRS, "fixed": {"covariance": np.ones((2, 2))}}, ValueError, "definite"),
        ({"counts": [1] * 5}, ValueError, r"counts must have shape \(6,\)"),
        ({"counts": [1, 1.5, 1, 1, 1, 1]}, ValueError, r"counts\[1\] is 1.5"),
        ({"counts": [1, 1, -1, 1, 1, 1]}, ValueError, r"counts\[2\] is -1"),
        ({"counts": [None, 1, 1, 1, 1, 1]}, ValueError, r"counts\[0\] is nan"),
        ({"counts": [0] * 6}, ValueError, "sum to between"),
        ({"counts": [2**62] * 6}, ValueError, "sum to between"),
        ({"labels": [0, 0, 3, 0, 0, 0]}, ValueError, r"labels\[2\] is 3"),
        ({"labels": [0, -2, 0, 0, 0, 0]}, ValueError, r"labels\[1\] is -2"),
        ({"labels": [0.5] * 6}, ValueError, r"labels\[0\] is 0.5"),
        ({"labels": list("abcabc")}, TypeError, "labels must hold real numbers"),
        ({"nan_policy": "drop"}, ValueError, "nan_policy must be one of"),
    ],
)
def test_refusals(model, error, message):
    with pytest.raises(error, match=message):
        read(**model)
