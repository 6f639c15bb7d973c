"""The posterior over the number of components."""

from pathlib import Path

import numpy as np
import pytest

import mixwell as mw

from .harness import scaled
from .rlang import in_r

# Velocities in 1,000 km/s, from Postman, Huchra and Geller (1986).
GALAXY = Path(__file__).parents[2] / "shared" / "data" / "galaxy.csv"


@pytest.mark.target
@pytest.mark.skipif(not GALAXY.exists(), reason="the galaxy data are not distributed")
def test_galaxy(cell):
    """A default run under the prior of Richardson and Green, beside a Dirichlet process."""
    y = np.genfromtxt(GALAXY, delimiter=",", names=True)["velocity"]
    width = np.ptp(y)
    prior = mw.NormalPrior(y.min() + width / 2, width, 2, mw.GammaPrior(0.2, 10 / width**2))
    sweeps = scaled(20_000, least=200)
    timed = f"rDPGibbs(list(), list(y = y), list(R = {sweeps}, nprint = 0))"
    peer = in_r("bayesm", timed, scale=20_000 / sweeps, y=y[:, None])
    cell(
        "infer_k",
        "galaxy, against 20,000 sweeps",
        lambda: mw.infer_k(y, prior=prior, rng=0, workers=1),
        {"bayesm": peer},
        target=1 / 2,
        unit="run",
    )
