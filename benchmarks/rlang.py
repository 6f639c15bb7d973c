"""Peers written in R, timed inside R."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from .harness import QUICK, Seconds

_SCRIPT = """
suppressMessages(library({package}))
set.seed(0)
{arrays}
{setup}
times <- c()
sink(nullfile())
while (sum(times) < {budget} || (length(times) < 2 && sum(times) < 1)) {{
    started <- Sys.time()
    {timed}
    times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
}}
sink()
cat(min(times))
"""


def in_r(package, timed, *, setup="", scale=1, **arrays):
    """A peer that runs the R code `timed`, or None if R or `package` is absent.

    Each keyword becomes an R variable of doubles: a vector, or an array of the same shape.
    Starting R and `setup` are not timed. The best time is multiplied by `scale`.
    """

    def run():
        with tempfile.TemporaryDirectory() as folder:
            loads = "\n".join(_store(Path(folder), *item) for item in arrays.items())
            budget = 0.001 if QUICK else 0.2
            script = Path(folder, "peer.R")
            script.write_text(
                _SCRIPT.format(
                    package=package, arrays=loads, setup=setup, timed=timed, budget=budget
                )
            )
            printed = subprocess.run(["Rscript", script], stdout=subprocess.PIPE, check=True)
        return Seconds(float(printed.stdout.split()[-1]) * scale)

    return run if r_version(package) else None


@cache
def r_version(package):
    """The version of an R package, or None if it is absent."""
    if not shutil.which("Rscript"):
        return None
    command = ["Rscript", "-e", f"cat(format(packageVersion('{package}')))"]
    return subprocess.run(command, capture_output=True, text=True).stdout or None


def _store(folder, name, values):
    values = np.asarray(values, np.float64)
    values.ravel("F").tofile(folder / name)
    read = f"readBin('{(folder / name).as_posix()}', 'double', {values.size})"
    return f"{name} <- " + (f"array({read}, c{values.shape})" if values.ndim > 1 else read)
