"""The packages in examples/ build against this mixwell, and draw what Python draws."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest
from consumers import ROOT, build, install
from numpy.testing import assert_allclose, assert_array_equal

import mixwell as mw
from mixwell import cython_api

PRIOR = mw.NormalPrior(mean_loc=0, mean_sd=10, variance_shape=2, variance_scale=1)
ERRORS = mw.Mixture([0.9, 0.1], mw.Normal(0, variance=[1, 100]))
Y = 5 + ERRORS.sample(300, rng=0)


def twin(key):
    return cython_api.numpy_generator(cython_api.generator_state(key))


def test_released_signatures_do_not_change():
    released = json.loads((ROOT / "tests/stored/cython_api.json").read_text())
    now = {name: repr(capsule).split('"')[1] for name, capsule in cython_api.__pyx_capi__.items()}
    assert {name: now.get(name) for name in released} == released
    with open(os.path.join(mw.get_include(), "mixwell.h")) as header:
        table = re.findall(r"\(\*(\w+)\)\(", header.read())
    assert table[: len(released)] == list(released)
    assert sorted(table) == sorted(now)


def test_cython_package(tmp_path):
    module = build("examples/cython_package", tmp_path, "robust_mean")
    noise, variance = np.random.default_rng(1).normal(size=50), ERRORS.components.variance
    rng, location, expected = twin(7), np.median(Y), []
    for number in noise:
        precision = 1 / variance[ERRORS.sample_labels(Y - location, rng=rng)]
        location = np.average(Y, weights=precision) + number / np.sqrt(precision.sum())
        expected.append(location)
    assert_allclose(module.sample(Y, ERRORS.weights, variance, noise, 7), expected, rtol=1e-13)
    with pytest.raises(ValueError, match="out of range"):
        module.sample(Y, ERRORS.weights, -variance, noise, 7)


def test_c_extension(tmp_path):
    module = build("examples/c_extension", tmp_path, "cmixture")
    joint = np.random.default_rng(0).normal(size=(500, 3))
    assert_array_equal(module.draw_labels(joint, 7), mw.sample_labels(joint, rng=twin(7)))
    ours, theirs = (mw.Sampler(Y, 2, prior=PRIOR, rng=0) for _ in range(2))
    labels = np.empty(len(Y), np.int64)
    theirs.sweep(data=Y, labels_out=labels)
    assert_array_equal(module.sweep(ours, Y), labels)
    assert ours.state["parameters"] == theirs.state["parameters"]
    with pytest.raises(TypeError, match="must be a mixwell.Sampler"):
        module.sweep(None, Y)


def test_another_version_of_the_header_fails_at_import(tmp_path):
    source = shutil.copytree(ROOT / "examples/c_extension", tmp_path / "source")
    with open(os.path.join(mw.get_include(), "mixwell.h")) as header:
        (source / "mixwell.h").write_text(re.sub(r"MAJOR \d+", "MAJOR 99", header.read()))
    code = source / "cmixture.c"
    code.write_text(code.read_text().replace("<mixwell.h>", '"mixwell.h"'))
    install(source, tmp_path)
    command = [sys.executable, "-c", "import cmixture"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "ImportError: this module was built for version 99.0" in done.stderr


def test_numba_regression():
    example = runpy.run_path(str(ROOT / "examples/numba_regression.py"), run_name="__main__")
    x, y, start, draws = (example[name] for name in ["x", "y", "start", "draws"])
    assert (abs(draws.mean(0) - [2, -1]) < 4 * draws.std(0)).all()
    ours, theirs = (mw.Sampler(y, 2, prior=PRIOR, rng=0) for _ in range(2))
    noise, labels = np.random.default_rng(0).normal(size=(20, 2)), np.empty(len(y), np.int64)
    slopes = start
    for drawn, numbers in zip(example["sample"](x, y, start, ours, noise), noise, strict=True):
        theirs.sweep(data=y - x @ slopes, labels_out=labels)
        now = theirs.mixture.components
        slopes = example["draw_slopes"](x, y - now.mean[labels], 1 / now.variance[labels], numbers)
        assert_allclose(drawn, slopes, rtol=1e-10)


def test_numba_caches_callers(tmp_path):
    (tmp_path / "cached.py").write_text("""
import numba, mixwell as mw, mixwell.numba as mwn, numpy as np

@numba.njit(cache=True)
def total(sampler, a):
    mwn.sweep(sampler, a)
    return mwn.logsumexp(a)

sampler = mw.Sampler([1.0], 1, "exponential", prior=mw.GammaPrior(1, 1))
print(round(total(sampler, np.ones(2)), 4), len(total.stats.cache_hits))
""")
    command = [sys.executable, "-W", "error::UserWarning", "cached.py"]
    outputs = [subprocess.check_output(command, cwd=tmp_path, text=True) for _ in range(2)]
    assert [output.split() for output in outputs] == [["1.6931", "0"], ["1.6931", "1"]]
