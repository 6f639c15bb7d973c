"""Two kinds of eruption of the Old Faithful geyser. Pass a file name to save a plot.

faithful.csv holds 272 eruptions and the waits after them, in minutes. The data are from Azzalini
and Bowman (1990) and Härdle (1991), as distributed in R's `datasets` package (GPL).
"""

import sys
from pathlib import Path

import numpy as np

import mixwell as mw

minutes = np.loadtxt(Path(__file__).with_name("faithful.csv"), delimiter=",", skiprows=1)[:, 0]
fit = mw.gibbs(minutes, 2, rng=0)
print(fit.summary())

print("\nminutes  P(short)  P(long)")
lengths = [2.0, 2.7, 2.9, 3.1, 4.5]
for length, (short, long) in zip(lengths, fit.posterior(lengths), strict=True):
    print(f"{length:7.1f}  {short:8.3f}  {long:7.3f}")
print(f"\nconverged: {fit.converged}; instruction set: {mw.build_info()['isa']}")

if len(sys.argv) > 1:
    axes = fit.plot()
    axes.set_xlabel("length of eruption (minutes)")
    axes.figure.savefig(sys.argv[1], dpi=110, bbox_inches="tight")
