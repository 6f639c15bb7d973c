"""Simulation-based calibration of the whole of `gibbs` (Talts and others, 2018).

For a longer run: python tests/test_sampling_calibration.py 1000
"""

import sys
import warnings

import numpy as np
import pytest
from joint_models import Case, Joint
from scipy import stats

import mixwell as mw
from mixwell._fitting.walker import Walker

MODELS = [  # with the rows in each data set
    (Case("normal", 1, "hyper floor"), 60),
    (Case("normal", 1, "shared labelled"), 1200),  # large enough for a sketch
    (Case("normal", 1, "censored fixed counted"), 80),
    (Case("poisson", 1, "counted"), 400),
    (Case("multivariate_normal", 2, "missing"), 40),
]


def quantities(schema, log_weights, parameters, joint, i):
    """Functions of each draw that ignore labels. The residual also depends on the data."""
    weights, first = np.exp(log_weights), parameters[..., 0, 0]
    last = list(schema.unpack(parameters).values())[-1].reshape(*weights.shape, -1)[..., -1]
    middle = (weights * first).sum(-1)
    residual = abs(middle - np.nanmean(joint.values[i, :, 0].clip(-3, 9)))
    spread = (weights * (first - middle[:, None]) ** 2).sum(-1)
    columns = weights.max(-1), first.min(-1), first.max(-1), last.max(-1), (weights * last).sum(-1)
    return np.stack([middle, residual, spread, *columns], -1)


def calibration(case, rows, replicates, seed=0):
    """The least p value, corrected for their number, that the truth's ranks are uniform."""
    rng, ranks = np.random.default_rng(seed), []
    for i in range(replicates):
        joint = Joint(case, 2, rows, rng)
        arguments, keywords = joint.arguments(0)
        with warnings.catch_warnings(action="ignore", category=mw.ConvergenceWarning):
            fit = mw.gibbs(*arguments, **keywords, chains=1, draws=49, rng=[seed, i], warmup=800)
        schema = joint.problem.schema
        drawn = quantities(schema, fit._log_weights[0], fit._parameters[0], joint, 0)
        truth = quantities(schema, joint.log_weights[:1], joint.parameters[:1], joint, 0)
        below, ties = (drawn < truth).sum(0), (drawn == truth).sum(0)
        ranks.append((below + (ties + 1) * rng.random(len(ties))) / 50)
    ranks = np.array(ranks)
    p = stats.kstest(np.hstack([ranks, abs(2 * ranks - 1)]), "uniform").pvalue
    return min(1, p.min() * len(p))


@pytest.mark.parametrize(("case", "rows"), MODELS, ids=str)
def test_the_truth_ranks_uniformly_among_the_draws(case, rows, monkeypatch):
    moving, draw = [], Walker.draw

    def watched(walker, count, *arguments):
        if count == 49:
            moving.append(walker.transition.trajectories > 0)
        return draw(walker, count, *arguments)

    monkeypatch.setattr(Walker, "draw", watched)
    assert calibration(case, rows, 60) > 0.002
    assert np.mean(moving) > 0.2


if __name__ == "__main__":
    for case, rows in MODELS:
        print(
            case, rows, f"p = {calibration(case, rows, int(sys.argv[1]), seed=1):.3f}", flush=True
        )
