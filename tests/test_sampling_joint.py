"""Geweke's joint-distribution test, on independent replicates (Gandy and Scott, 2020).

If (θ, x) comes from the model, and a correct sampler moves θ to θ' given x, then (θ', x) comes
from the model too. So g(θ', x) - g(θ, x) has mean 0 for any g, however slowly the sampler mixes.
"""

from dataclasses import replace

import numpy as np
import pytest
from joint_models import CASES, Case, Joint
from scipy.stats import rankdata

from mixwell._core.chain import Chain
from mixwell._core.coordinates import Coordinates
from mixwell._core.transition import Transition

LIMIT = 5.0  # of a z score: a correct sampler passes all 20,000 of them 99 times in 100


def largest_score(joint, sampler, packed=None):
    """`sampler(chain, dataset, rows)` returns a function that moves the chain."""
    chain = Chain(joint.model(), packed or joint.problem.packed, 1, 0, 1)
    model, rows = chain.model, joint.rows()
    dataset = joint.dataset(rows)
    advance = sampler(chain, dataset, rows)
    starts = joint.log_weights, joint.parameters, joint.scales
    ends = [np.empty_like(array) for array in starts]
    likelihoods = np.empty((2, joint.count, 1))
    for i, start in enumerate(zip(*starts, strict=True)):
        joint.load(i, rows)
        chain.move_to(*start)
        likelihoods[0, i] = chain.log_likelihood(dataset)
        advance()
        likelihoods[1, i] = chain.log_likelihood(dataset)
        ends[0][i], ends[1][i], ends[2][i] = model.log_weights, model.parameters, model.scales
    before, after = (np.hstack([a.reshape(joint.count, -1) for a in s]) for s in (starts, ends))
    assert not np.isnan(after).any()
    constant = (before == before[0]).all(0)
    np.testing.assert_allclose(after[:, constant], before[:, constant], atol=1e-14)
    moves = np.flatnonzero(~constant & ~(after == before).all(0))
    assert len(moves) >= joint.problem.n_free
    assert (after != before)[:, moves].mean() > 0.2

    # Ranks are bounded, so the scores are close to normal whatever the prior's tails.
    pairs = np.stack([before, after])[..., moves[:: 1 + len(moves) // 60]]
    pairs = np.concatenate([pairs, likelihoods], axis=2)
    u = rankdata(pairs.reshape(2 * joint.count, -1), axis=0).reshape(pairs.shape) / joint.count - 1
    g = np.concatenate([u, u * u, u * np.roll(u, 1, axis=2)], axis=2)
    change = np.hstack([g[1] - g[0], np.tanh((likelihoods[1] - likelihoods[0]) / 4)])
    return np.max(abs(change.sum(0)) / np.sqrt((change**2).sum(0)))


def sweeps(chain, dataset, _rows):
    return lambda: chain.sweep(dataset, 3)


def slices(chain, dataset, _rows):
    transition = Transition(Coordinates(chain), dataset, True)
    return lambda: transition.run(1, 1)


def moves(joint, misleading):
    """The marginal move with no sweeps. A misleading surrogate has half the rows, and is bent."""

    def sampler(chain, dataset, rows):
        space, rng = Coordinates(chain), np.random.default_rng(2)
        size = space.size
        transition = Transition(space, dataset, False)
        sketch = joint.dataset(rows.take(slice(None, None, 2))) if misleading else dataset
        axes = (np.eye(size) + rng.normal(0, 0.3 / size**0.5, (size, size))) / 2
        origin, tilt = rng.normal(0, 0.3, (2, size))
        transition.set_surrogate(sketch, axes, origin, tilt, -0.2 * axes.T @ axes)
        transition.trajectories, transition.sweep_period = 1 + misleading, 0
        transition.step = 0.6  # so long that many trajectories must halve it
        return lambda: transition.run(1, 5)

    return sampler


def draw(case, count):
    rows = 24 if "counted" in case else 12
    return Joint(case, count // (1 + case.d // 5), rows, np.random.default_rng(0))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_sweeps_keep_the_joint_distribution(case):
    assert largest_score(draw(case, 3000), sweeps) < LIMIT


# The cases with several options include each single one.
COMBINED = [case for case in CASES if len(case.options.split()) > 1 and case.d < 6]


@pytest.mark.parametrize("case", COMBINED, ids=str)
def test_the_marginal_move_keeps_the_joint_distribution(case):
    joint = draw(case, 800)
    assert largest_score(joint, moves(joint, misleading=COMBINED.index(case) % 2)) < LIMIT


@pytest.mark.parametrize(
    "case",
    [case for case in COMBINED if "censored" in case and "counted" in case]
    + [Case("normal", 2, "hyper floor fixed"), Case("multivariate_normal", 2, "shared missing")],
    ids=str,
)
def test_slice_sampling_keeps_the_joint_distribution(case):
    assert largest_score(draw(case, 800), slices) < LIMIT


def with_shifted_cell(joint, place, shift):
    cells = joint.problem.packed.cells.copy()
    cells[..., place] += shift
    return replace(joint.problem.packed, cells=cells)


@pytest.mark.parametrize(
    ("case", "place", "shift"),
    [
        (Case("normal", 1), 2, 0.5),  # (n + 1) / 2 for n / 2 in the variance's shape
        (Case("normal", 1), 1, 0.3),  # a mean's prior precision
        (Case("normal", 1, "hyper floor"), 4, -0.1),  # the truncation
        (Case("multivariate_normal", 2, "missing"), 6, 1.0),  # one degree of freedom
        (Case("poisson", 1, "censored"), 1, 0.25),
        (Case("binomial", 1), 0, 0.5),
        (Case("categorical", 1), 0, 0.25),
    ],
    ids=str,
)
def test_an_error_planted_in_a_conditional_is_found(case, place, shift):
    joint = draw(case, 3000)
    assert largest_score(joint, sweeps, with_shifted_cell(joint, place, shift)) > LIMIT


@pytest.mark.parametrize("misleading", [False, True])
def test_a_missing_jacobian_is_found(misleading):
    joint = draw(Case("normal", 1, "hyper floor"), 800)
    wrong = with_shifted_cell(joint, 2, 1.0)  # one more factor of 1 / σ²
    assert largest_score(joint, moves(joint, misleading), wrong) > LIMIT
