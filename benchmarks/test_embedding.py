"""The compiled interface against hand-written loops and against Python, and the cost of import."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from numba import njit

import mixwell as mw
import mixwell.numba as mwn
from mixwell import reference
from tests.consumers import build

from .harness import Seconds, scaled

pytestmark = pytest.mark.target

CALLS = 2000  # one-row calls in a timed loop
JOBS = ["posterior", "label", "logsumexp", "normal_posterior", "normal_label"]


def model(k, n):
    mixture = mw.Mixture(np.ones(k), mw.Normal(3.0 * np.arange(k), sd=1))
    x = mixture.sample(n, rng=0)
    return mixture, x, -0.5 * (x[:, None] - mixture.components.mean) ** 2


@pytest.fixture(scope="module")
def row_loops(tmp_path_factory):
    return build("benchmarks/row_loops", tmp_path_factory.mktemp("row_loops"), "row_loops")


@pytest.mark.parametrize("k", [2, 3, 8])
@pytest.mark.parametrize("job", JOBS)
def test_one_row_from_cython(cell, row_loops, job, k):
    mixture, x, joint = model(k, CALLS)
    loops = row_loops.Loops(x, joint, mixture.weights, mixture.components.mean, np.ones(k))
    peers = {"scalar loop": getattr(loops, f"{job}_by_hand")}
    cell("One row from Cython", f"{job}, k = {k}", getattr(loops, job), peers, per=CALLS)


@njit
def posterior_by_row(joint, out):
    for i in range(len(joint)):
        mwn.posterior(joint[i], None, out[i])


@njit
def posterior_by_hand(joint, out):
    for i in range(len(joint)):
        peak, total = joint[i, 0], 0.0
        for j in range(1, joint.shape[1]):
            peak = max(peak, joint[i, j])
        for j in range(joint.shape[1]):
            out[i, j] = np.exp(joint[i, j] - peak)
            total += out[i, j]
        for j in range(joint.shape[1]):
            out[i, j] /= total


@njit
def label_by_row(joint, out):
    rng = mwn.generator(0)
    for i in range(len(joint)):
        out[i] = mwn.sample_labels(rng, joint[i])


@njit
def label_by_hand(joint, out):
    k = joint.shape[1]
    steps = np.empty(k)
    for i in range(len(joint)):
        peak, total = joint[i, 0], 0.0
        for j in range(1, k):
            peak = max(peak, joint[i, j])
        for j in range(k):
            total += np.exp(joint[i, j] - peak)
            steps[j] = total
        target, label = np.random.random() * total, 0  # noqa: NPY002
        while label < k - 1 and steps[label] <= target:
            label += 1
        out[i] = label


@njit
def normal_label_by_row(x, mixture, out):
    rng = mwn.generator(0)
    for i in range(len(x)):
        out[i] = mwn.normal_sample_labels(rng, mixture, x[i])


@njit
def normal_label_by_hand(x, mean, height, half_precision, out):
    k = len(mean)
    steps = np.empty(k)
    for i in range(len(x)):
        peak, total = -np.inf, 0.0
        for j in range(k):
            steps[j] = height[j] - (x[i] - mean[j]) ** 2 * half_precision[j]
            peak = max(peak, steps[j])
        for j in range(k):
            total += np.exp(steps[j] - peak)
            steps[j] = total
        target, label = np.random.random() * total, 0  # noqa: NPY002
        while label < k - 1 and steps[label] <= target:
            label += 1
        out[i] = label


@pytest.mark.parametrize("k", [2, 3, 8])
def test_one_row_from_numba(cell, k):
    mixture, x, joint = model(k, CALLS)
    mean, out, labels = mixture.components.mean, np.empty_like(joint), np.empty(CALLS, np.int64)
    prepared = mwn.normal_mixture(mixture.weights, mean, np.ones(k))
    for job, ours, theirs in [
        (
            "posterior",
            partial(posterior_by_row, joint, out),
            partial(posterior_by_hand, joint, out),
        ),
        ("label", partial(label_by_row, joint, labels), partial(label_by_hand, joint, labels)),
        (
            "normal_label",
            partial(normal_label_by_row, x, prepared, labels),
            partial(normal_label_by_hand, x, mean, np.zeros(k), np.full(k, 0.5), labels),
        ),
    ]:
        cell("One row from Numba", f"{job}, k = {k}", ours, {"scalar loop": theirs}, per=CALLS)


@pytest.mark.parametrize("k", [2, 8])
def test_many_rows(cell, k):
    mixture, x, joint = model(k, scaled(10**5))
    prepared = mwn.normal_mixture(mixture.weights, mixture.components.mean, np.ones(k))
    out, labels, rng = np.empty_like(joint), np.empty(len(x), np.int64), mwn.generator(0)
    for job, ours, python in [
        ("posterior", partial(mwn.posterior, joint, None, out), partial(mw.posterior, joint)),
        (
            "labels",
            partial(mwn.sample_labels, rng, joint, None, labels),
            partial(mw.sample_labels, joint, rng=np.random.default_rng(0)),
        ),
        (
            "normal_posterior",
            partial(mwn.normal_posterior, prepared, x, out),
            partial(mixture.posterior, x),
        ),
    ]:
        case, peers = f"{job}, k = {k}", {"Python call": python}
        cell("Many rows from Numba", case, ours, peers, target=0.95, per=len(x))


def test_sweep_over_new_data(cell):
    mixture, x, _ = model(2, 100)
    prior = {"mean_loc": 0, "mean_sd": 10, "variance_shape": 2, "variance_scale": 2}
    sampler = mw.Sampler(x, 2, prior=mw.NormalPrior(**prior), rng=0)
    state = {"weights": mixture.weights, "mean": mixture.components.mean, "variance": np.ones(2)}
    peers = {"NumPy": partial(reference.normal_sweep, x, state, np.random.default_rng(0), **prior)}
    ours = partial(sampler.sweep, data=x)
    cell("Sweep over new data", "n = 100", ours, peers, target=10, unit="call")


def test_import(cell, tmp_path):
    """With bytecode cached, as it is after an install."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(tmp_path)}
    command = [sys.executable, "-X", "importtime", "-c", "import numpy, mixwell"]
    runs = [subprocess.run(command, env=environment, capture_output=True) for _ in range(6)]
    rows = [line.split("|") for run in runs for line in run.stderr.decode().splitlines()]

    def least(module):
        return lambda: Seconds(min(int(row[1]) for row in rows if row[-1] == f" {module}") / 1e6)

    peers = {"NumPy": least("numpy")}
    cell("Import", "after NumPy", least("mixwell"), peers, target=2, unit="call")
