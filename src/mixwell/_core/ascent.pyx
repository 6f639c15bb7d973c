"""EM, accelerated by squared extrapolation (Varadhan and Roland, 2008).

An EM step is r = I⁻¹ g, for the gradient g and the complete data's information I. So r · g is
its squared length in a metric that ignores units, and that sets both the stride and the stop.
"""
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, sqrt

from mixwell._core.chain cimport Chain, update, update_scales
from mixwell._core.coordinates cimport Coordinates
from mixwell._core.dataset cimport Data, Dataset
from mixwell._core.threads cimport raise_for
from mixwell._core.types cimport OK, SOFT

import numpy as np

cnp.import_array()

cdef enum:
    PATIENCE = 30  # cycles with no progress, after which only rounding is left


cdef struct Path:
    # Two EM steps, and the gradients where they began.
    double* u0
    double* u1
    double* u2
    double* g0
    double* g1


cdef double evaluate(Coordinates space, const Data* data, double* gradient) noexcept nogil:
    cdef double value = space.log_likelihood(data, True)
    return value + space.log_prior(0, gradient) if value > -INFINITY else -INFINITY


cdef double measure_path(Path path, Py_ssize_t size, double* stride) noexcept nogil:
    """Return r · g, and set the stride |r| / |r' - r|, which is 1 / (1 - the rate of EM)."""
    cdef double r, v, length = 0, bend = 0
    cdef Py_ssize_t i
    for i in range(size):
        r, v = path.u1[i] - path.u0[i], path.u2[i] - 2 * path.u1[i] + path.u0[i]
        if fabs(v) < 1e200:  # else a probability or rate has reached 0
            length += r * path.g0[i]
            bend += v * (path.g1[i] - path.g0[i])
    stride[0] = sqrt(length / bend) if length > 0 and bend > 0 else 1
    return fabs(length)


cdef void extrapolate(Path path, Py_ssize_t size, double stride) noexcept nogil:
    cdef double r, v
    cdef Py_ssize_t i
    for i in range(size):
        r, v = path.u1[i] - path.u0[i], path.u2[i] - 2 * path.u1[i] + path.u0[i]
        if fabs(v) < 1e200:
            path.u2[i] = path.u0[i] + stride * (2 * r + stride * v)


cdef bint ascend(
    Coordinates space, const Data* data, Path path, Py_ssize_t cycles, double tolerance,
    double least_noise, double* height,
) noexcept nogil:
    cdef double value, length, stride = 1, longest = 4, before = -INFINITY, shortest = INFINITY
    cdef double middle = -INFINITY, noise = least_noise
    cdef Py_ssize_t idle = 0
    cdef bint jumped = False, settled = False
    while True:
        value = evaluate(space, data, path.g0)
        if jumped and not value >= middle - noise:
            space.restore()
            longest = max(stride / 4, 1)
            value = evaluate(space, data, path.g0)
        height[0] = value
        if settled or cycles == 0 or not fabs(value) < INFINITY:
            return settled
        cycles -= 1
        noise = least_noise + 1e-15 * fabs(value)  # large counts make the height large
        space.read(path.u0)
        update(space.state, NULL)
        space.read(path.u1)
        middle = evaluate(space, data, path.g1)
        if middle == -INFINITY:
            height[0] = middle
            return False
        update(space.state, NULL)
        space.read(path.u2)

        length = measure_path(path, space.size, &stride)
        idle = 0 if length < shortest or value > before + noise else idle + 1
        settled = idle >= PATIENCE or (length <= tolerance and middle - value <= tolerance + noise)
        shortest, before = min(length, shortest), max(value, before)
        if stride >= longest:
            stride, longest = longest, 4 * longest
        jumped = stride > 1 and not settled
        if jumped:
            space.save()
            extrapolate(path, space.size, stride)
            space.write(path.u2)
            update_scales(space.state, NULL)
            if space.log_likelihood(data, True) > -INFINITY:
                update(space.state, NULL)


def climb(
    Coordinates space not None, Dataset dataset not None, Py_ssize_t cycles, double tolerance
):
    dataset.require_match(space.state.mixture)
    vectors = np.zeros(5 * space.size)
    cdef double* u = <double*>cnp.PyArray_DATA(vectors)
    cdef Py_ssize_t size = space.size
    cdef Path path = Path(u, u + size, u + 2 * size, u + 3 * size, u + 4 * size)
    cdef double height = 0, noise = 1e-12 * dataset.total_count * space.state.mixture.columns
    cdef bint settled
    space.status = OK
    with nogil:
        settled = ascend(space, &dataset.data, path, max(cycles, 0), tolerance, noise, &height)
    raise_for(space.status, &space.state.team)
    return height if height == height else -INFINITY, settled


def settle(Chain chain not None, Dataset dataset, int times):
    if dataset is None:
        chain.totals[:] = 0
    else:
        chain.observe(dataset, SOFT)
    for _ in range(times):
        with nogil:
            update(&chain.state, NULL)
