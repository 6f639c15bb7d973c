"""The choice of kernels, and the kernels' tests under each build that this processor can run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import mixwell as mw

KNOWN = ("baseline", "avx2", "avx512")
INFO = mw.build_info()
KERNEL_TESTS = [
    "test_arrays.py",
    "test_fast_paths.py",
    "test_intervals.py",
    "test_labels.py",
    "test_logsumexp.py",
    "test_mixture_cases.py",
    "test_mixture_families.py",
]


def python(isa, *arguments):
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"MIXWELL_ISA": isa},
        cwd=Path(__file__).parent,
        capture_output=True,
        text=True,
    )


def test_build_info():
    assert INFO["supported"] == KNOWN[: len(INFO["supported"])]
    assert INFO["isa"] in INFO["supported"]
    assert INFO["compiler"]
    loaded = [isa for isa in KNOWN if f"mixwell._core.kernels_{isa}" in sys.modules]
    assert loaded == [INFO["isa"]]


@pytest.mark.parametrize("isa", ["", *KNOWN])
def test_the_variable_lowers_the_choice_and_never_raises_it(isa):
    chosen = python(isa, "-c", "import mixwell; print(mixwell.build_info()['isa'])").stdout.strip()
    assert chosen == (isa if isa in INFO["supported"] else INFO["supported"][-1])


def test_an_unknown_name_is_refused():
    assert "MIXWELL_ISA must be one of" in python("sse9", "-c", "import mixwell").stderr


@pytest.mark.parametrize("isa", [isa for isa in INFO["supported"] if isa != INFO["isa"]])
def test_kernels(isa):
    run = python(isa, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *KERNEL_TESTS)
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[-3000:]
