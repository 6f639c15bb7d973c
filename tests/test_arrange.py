"""Arranged segments hold the caller's rows, and labels find their way back."""

import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixwell._fitting import arrange as arrange_module
from mixwell._fitting.arrange import Segment, arrange
from mixwell._fitting.collapse import collapse, distinct_row_of
from mixwell._fitting.problem import Problem
from mixwell._input import Interval, Observed


def arranged(data, family=None, thorough=True, **model):
    p = Problem.read(data, 3, family, model)
    rows = p.observations
    whole = Segment(rows.values, rows.upper, rows.size, p.counts, p.labels)
    return arrange(p.schema, rows, p.counts, p.labels, thorough=thorough), whole


def spell(segment):
    """Each row as a tuple, alike whichever arrays its segment leaves out."""
    n = len(segment.values)
    upper = segment.values[:, 0] if segment.upper is None else segment.upper
    size = np.ones(n) if segment.size is None else segment.size
    known = np.full(n, -1) if segment.known is None else segment.known
    table = np.column_stack([segment.values, upper, size, known]).astype(float)
    return list(map(tuple, np.nan_to_num(table, nan=-999).tolist()))


def tally(segments):
    total = Counter()
    for s in segments:
        counts = [1] * len(s.values) if s.counts is None else s.counts.tolist()
        for row, count in zip(spell(s), counts, strict=True):
            total[row] += count
    return +total


def check_round_trip(arrangement, whole):
    """Give each distinct row its own label: it must come back on the caller's copies of it."""
    assert tally(arrangement.segments) == tally([whole])
    assert all(len(segment.values) for segment in arrangement.segments)
    if whole.counts is not None:
        assert all((segment.counts > 0).all() for segment in arrangement.segments)
        return
    records = []
    for segment in arrangement.segments:
        record = np.array([hash(row) % 7 for row in spell(segment)])
        if segment.counts is not None:
            record = np.eye(7, dtype=np.int64)[record] * segment.counts[:, None]
        records.append(record)
    labels = arrangement.labels(records, np.random.default_rng(0))
    assert labels.dtype == np.int64
    assert labels.tolist() == [hash(row) % 7 for row in spell(whole)]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    form=st.sampled_from(["column", "full", "diagonal", "interval", "exposure", "categorical"]),
    n=st.sampled_from([5, 40, 700, 5000]),
    options=st.tuples(*[st.booleans()] * 5),
    seed=st.integers(0, 1000),
)
def test_every_mix_of_options_keeps_the_rows(form, n, options, seed):
    tied, gaps, counted, labelled, thorough = options
    rng = np.random.default_rng(seed)
    shape = (n, 2) if form in ("full", "diagonal", "categorical") else (n,)
    x = rng.integers(0, 3 if tied else 10**4, shape).astype(float)
    if form not in ("exposure", "categorical"):
        x *= 0.3
    model = {}
    if gaps:
        x[1:][rng.random(x[1:].shape) < 0.2] = np.nan
        model["nan_policy"] = "omit"
    if counted:
        model["counts"] = np.append(1, rng.integers(0, 3, n - 1))
    if labelled:
        model["labels"] = rng.integers(-1, 2, n)
    data, family = {
        "diagonal": lambda: (x, "normal"),
        "categorical": lambda: (x, "categorical"),
        "interval": lambda: (Interval(x, x + rng.choice([0, 1, np.inf], n)), None),
        "exposure": lambda: (Observed(x, exposure=rng.choice([0.5, 2], n)), "poisson"),
    }.get(form, lambda: (x, None))()
    before = x.copy()
    arrangement, whole = arranged(data, family, thorough, **model)
    check_round_trip(arrangement, whole)
    assert np.array_equal(x, before, equal_nan=True)
    for s in arrangement.segments:
        assert s.upper is None or (s.values[:, 0] < s.upper).all()
        assert s.known is None or (s.known >= 0).all()
        assert s.omit or not np.isnan(s.values).any()
        if form == "full":
            patterns = np.isnan(s.values) @ [2, 1]
            assert (np.diff(patterns) >= 0).all()
            assert patterns.all() if s.omit else not patterns.any()


def test_plain_data_is_not_copied():
    x = np.random.default_rng(0).normal(size=(100, 6))[::2, ::2]
    (segment,) = arranged(x, thorough=False)[0].segments
    assert segment.values is x
    assert arranged(x)[0].segments[0].values.flags.f_contiguous


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_long_column_is_sorted(dtype, gaps):
    x = np.random.default_rng(1).normal(size=40_000).astype(dtype)
    if gaps:
        x[::50] = np.nan
    before = x.copy()
    arrangement, whole = arranged(x, nan_policy="omit")
    first, *others = arrangement.segments
    assert first.ascending
    assert not first.omit
    assert first.values.dtype == np.float64
    assert first.values.flags.c_contiguous
    assert np.array_equal(first.values[:, 0], np.sort(x[x == x]))
    assert len(others) == gaps
    assert np.array_equal(x, before, equal_nan=True)
    check_round_trip(arrangement, whole)


def test_heavy_ties_among_distinct_values_are_sorted_not_collapsed():
    rng = np.random.default_rng(2)
    x = np.where(rng.random(100_000) < 0.9, 0.0, rng.exponential(size=100_000))
    assert arranged(x, "exponential")[0].segments[0].ascending


@pytest.mark.parametrize("dtype", ["u1", "i4", "i8", "f4", "f8", "?"])
def test_counts_collapse_over_many_blocks(dtype):
    x = np.random.default_rng(3).poisson(2, 300_000).astype(dtype)
    (segment,) = arranged(x, "poisson")[0].segments
    values, counts = np.unique(x, return_counts=True)
    assert np.array_equal(segment.values[:, 0], values)
    assert np.array_equal(segment.counts, counts)


@pytest.mark.parametrize(("distinct", "collapses"), [(5000, True), (5001, False)])
def test_the_threshold_is_exact_even_for_sorted_data(distinct, collapses):
    x = np.sort(np.arange(80_000) % distinct) * 0.1
    assert (arranged(x)[0].segments[0].counts is not None) == collapses


def test_wide_rows_do_not_overflow_their_codes():
    rng = np.random.default_rng(4)
    patterns = np.zeros((20, 200), np.uint8)
    patterns[:, :5], patterns[0] = rng.integers(0, 2, (20, 5)), 1
    x = patterns[rng.integers(20, size=2000)]
    segment = collapse(Segment(x), 100)
    assert np.array_equal(segment.values, np.unique(x, axis=0))
    assert np.array_equal(segment.values[distinct_row_of(Segment(x))], x)


def test_shares_are_dealt_at_random():
    arrangement, _ = arranged(np.tile([0, 1], 20), "bernoulli")
    rng, shares = np.random.default_rng(5), np.array([[5, 15, 0], [0, 10, 10]])
    labels = np.array([arrangement.labels([shares], rng) for _ in range(2000)])
    assert ((labels[:, ::2] == 0).sum(1) == 5).all()
    assert (labels[:, ::2] == 0).mean(0) == pytest.approx(0.25, abs=0.045)
    assert (labels[:, 1::2] == 2).mean(0) == pytest.approx(0.5, abs=0.05)


def test_counted_rows_have_no_label():
    arrangement, _ = arranged([1.0, 2.0], counts=[2, 3])
    with pytest.raises(ValueError, match="counts"):
        arrangement.labels([np.ones((2, 3), np.int64)], np.random.default_rng(0))


def test_large_mapped_data_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(arrange_module, "_LARGE_BYTES", 1000)
    x = np.random.default_rng(6).normal(size=40_000)
    np.save(tmp_path / "x.npy", x)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    (segment,) = arranged(mapped, labels=np.arange(len(x)) % 3 - 1)[0].segments
    assert np.shares_memory(segment.values, mapped)
    assert arranged(x)[0].segments[0].ascending


@pytest.mark.parametrize("kind", ["distinct", "rounded", "gaps"])
def test_memory_is_at_most_one_copy_and_a_little(kind):
    x = np.random.default_rng(7).normal(size=2_000_000)
    if kind == "rounded":
        x = x.round(3)
    if kind == "gaps":
        x[::10] = np.nan
    tracemalloc.start()
    arranged(x, nan_policy="omit")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (0.4 if kind == "rounded" else 1.4) * x.nbytes
