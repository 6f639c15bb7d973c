"""One iteration of `gibbs`: a sweep, and where it pays a move with the labels summed out.

The move runs Hamiltonian trajectories on a surrogate: a small sketch of the data, tilted so
that its gradient matches. Each trajectory is reversible for the surrogate, so one more test,
of the exact likelihood against the surrogate's, makes the move exact (Liu, 2001, section 9.4).
"""
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, ceil, exp, fabs, log, sqrt

from mixwell._core.chain cimport State, sweep, update_scales
from mixwell._core.coordinates cimport Coordinates
from mixwell._core.dataset cimport Dataset
from mixwell._core.maths.generator cimport uniform
from mixwell._core.maths.triangular cimport add_scaled, dot
from mixwell._core.maths.variates cimport normal
from mixwell._core.threads cimport poll, raise_for
from mixwell._core.tiles.lines cimport copy
from mixwell._core.types cimport OK, Mixture

import numpy as np

cnp.import_array()

cdef double QUARTER_TURN = 1.6  # the time in which a standard normal forgets where it was
cdef double TARGET_ACCEPTANCE = 0.85
cdef int MOST_STEPS = 32


cdef struct Point:
    double* position
    double* gradient
    double value  # of the surrogate log posterior
    double likelihood  # the surrogate's, tilt included


cdef class Transition:
    cdef Coordinates space
    cdef State* state
    cdef Dataset dataset, sketch
    cdef Py_ssize_t size, iteration, tuned
    cdef bint slicing
    cdef double discrepancy  # exact less surrogate log likelihood here, or NaN if not known
    cdef Point here, there
    cdef double* momentum
    cdef double* origin
    cdef double* tilt
    cdef double* axes  # (size, size): directions along which the posterior has unit spread
    cdef public Py_ssize_t trajectories, sweep_period
    cdef public double step
    cdef readonly double steps, proposed, accepted

    def __cinit__(self, Coordinates space not None, Dataset dataset not None, bint slicing):
        dataset.require_match(space.state.mixture)
        self.space, self.state, self.size = space, space.state, space.size
        self.dataset, self.slicing = dataset, slicing
        cdef Py_ssize_t n = space.size
        cdef double* u = space.numbers(7 * n)
        self.here, self.there = Point(u, u + n, 0, 0), Point(u + 2 * n, u + 3 * n, 0, 0)
        self.momentum, self.origin, self.tilt = u + 4 * n, u + 5 * n, u + 6 * n
        self.sweep_period, self.step = 1, 0.5

    def set_surrogate(self, Dataset sketch not None, axes, origin, tilt):
        sketch.require_match(self.state.mixture)
        cdef Py_ssize_t n = self.size
        packed = np.vstack([axes, origin, tilt], dtype=float).reshape(n + 2, n).copy()
        cdef const double* numbers = <const double*>cnp.PyArray_DATA(packed)
        if not self.axes:
            self.axes = self.space.numbers(n * n)
        copy(self.axes, numbers, n * n)
        copy(self.origin, numbers + n * n, n)
        copy(self.tilt, numbers + n * n + n, n)
        self.sketch, self.tuned = sketch, 0

    cdef bint evaluate(self, Point* point) noexcept nogil:
        """The surrogate at the chain's parameters, whose coordinates are point.position."""
        cdef Py_ssize_t i
        point.likelihood = self.space.log_likelihood(&self.sketch.data, True)
        for i in range(self.size):
            point.likelihood += self.tilt[i] * (point.position[i] - self.origin[i])
        point.value = point.likelihood + self.space.log_prior(1, point.gradient)
        add_scaled(point.gradient, 1, self.tilt, self.size)
        return fabs(point.value) < INFINITY

    cdef double kick(self, const double* gradient, double time) noexcept nogil:
        """Push the momentum, and return the kinetic energy."""
        cdef Py_ssize_t i
        for i in range(self.size):
            self.momentum[i] += time * dot(self.axes + i * self.size, gradient, self.size)
        return 0.5 * dot(self.momentum, self.momentum, self.size)

    cdef double leapfrog(self) noexcept nogil:
        """Run from `here` to `there`, and return the log of the acceptance ratio."""
        cdef Py_ssize_t i, n = self.size
        cdef double time = QUARTER_TURN * (0.75 + 0.5 * uniform(&self.state.rng))
        cdef double steps = ceil(time / self.step), step = time / steps
        if steps > MOST_STEPS:
            steps, step = MOST_STEPS, self.step * time / QUARTER_TURN
        for i in range(n):
            self.momentum[i] = normal(&self.state.rng)
        cdef double energy = 0.5 * dot(self.momentum, self.momentum, n) - self.here.value
        copy(self.there.position, self.here.position, n)
        cdef double kinetic = self.kick(self.here.gradient, 0.5 * step)
        self.steps += steps
        while steps > 0:
            steps -= 1
            for i in range(n):
                add_scaled(self.there.position, step * self.momentum[i], self.axes + i * n, n)
            self.space.write(self.there.position)
            if not self.evaluate(&self.there):
                return -INFINITY
            kinetic = self.kick(self.there.gradient, step if steps else 0.5 * step)
        energy -= kinetic - self.there.value
        return energy if energy == energy else -INFINITY

    cdef void tune(self, double log_ratio) noexcept nogil:
        self.tuned += 1
        cdef double surplus = exp(min(log_ratio, 0)) - TARGET_ACCEPTANCE
        self.step = min(max(self.step * exp(2 * surplus / sqrt(self.tuned + 3)), 1e-3), 1.5)

    cdef double exact_less(self, double likelihood) noexcept nogil:
        if self.sketch is self.dataset:
            return 0
        return self.space.log_likelihood(&self.dataset.data, False) - likelihood

    cdef void move(self, bint tuning) noexcept nogil:
        cdef double log_ratio, discrepancy
        cdef bint moved = False, accepted = False
        self.space.save()
        self.space.read(self.here.position)
        self.proposed += 1
        if not self.evaluate(&self.here):
            return
        if self.discrepancy != self.discrepancy:
            self.discrepancy = self.exact_less(self.here.likelihood)
        for _ in range(self.trajectories):
            log_ratio = self.leapfrog()
            accepted = log(uniform(&self.state.rng)) < log_ratio
            if accepted:
                self.here, self.there, moved = self.there, self.here, True
            if tuning:
                self.tune(log_ratio)
        if moved:
            if not accepted:
                self.space.write(self.here.position)
            discrepancy = self.exact_less(self.here.likelihood)
            if log(uniform(&self.state.rng)) < discrepancy - self.discrepancy:
                self.discrepancy = discrepancy
                self.accepted += 1
                return
        self.space.restore()

    cdef double slice_width(self, Py_ssize_t slot) noexcept nogil:
        """Four units of a logarithm, or for a mean four of its component's sds."""
        cdef const Mixture* m = self.state.mixture
        cdef Py_ssize_t j
        for j in range(m.k if m.n_location < m.n_coordinates else 0):
            if self.space.slots[m.k + j * m.n_coordinates] == slot:
                return 4 * sqrt(m.family.truncated(m, j, -INFINITY, INFINITY, 1, NULL).scatter)
        return 4

    cdef double exact_value(self) noexcept nogil:
        return self.space.log_likelihood(&self.dataset.data, False) + self.space.log_prior(1, NULL)

    cdef void slice_each(self) noexcept nogil:
        """Slice sampling by shrinkage (Neal, 2003), where a sweep would draw too many values."""
        cdef double* u = self.here.position
        cdef double start, low, high, level, value
        cdef Py_ssize_t i
        self.space.read(u)
        value = self.exact_value()
        for i in range(self.size):
            start, high = u[i], self.slice_width(i)
            low = -high * uniform(&self.state.rng)
            high += low
            level = value + log(uniform(&self.state.rng))
            while self.space.status == OK and fabs(start + level) < INFINITY:
                u[i] = start + (low + (high - low) * uniform(&self.state.rng))
                self.space.write(u)
                value = self.exact_value()
                if value >= level or not fabs(u[i] - start) > 0:
                    break
                low, high = (u[i] - start, high) if u[i] < start else (low, u[i] - start)

    cdef void iterate(self, bint tuning) noexcept nogil:
        if self.iteration % self.sweep_period == 0:
            self.discrepancy = NAN
            if self.slicing:
                self.slice_each()
            else:
                self.space.status = sweep(self.state, &self.dataset.data, NULL)
        self.iteration += 1
        if self.trajectories and self.space.status == OK:
            self.move(tuning)
        if self.slicing or self.trajectories:
            update_scales(self.state, &self.state.rng)
        if self.space.status == OK:
            self.space.status = poll(&self.state.team, 100)

    cdef int begin(self) except -1:
        if self.sweep_period < 1 or not self.step > 0 or (self.trajectories and not self.axes):
            raise ValueError("the move is not set up")
        self.space.status, self.iteration = OK, 0
        self.steps = self.proposed = self.accepted = 0
        return 0

    def run(self, Py_ssize_t draws, Py_ssize_t thin):
        cdef const Mixture* m = self.state.mixture
        cdef Py_ssize_t draw, i, size = m.k * m.factors * m.n_parameters
        log_weights = np.empty((draws, m.k))
        parameters = np.empty((draws, m.k, m.factors, m.n_parameters))
        cdef double* weights_out = <double*>cnp.PyArray_DATA(log_weights)
        cdef double* parameters_out = <double*>cnp.PyArray_DATA(parameters)
        self.begin()
        with nogil:
            for draw in range(draws):
                i = 0
                while i < thin and self.space.status == OK:
                    self.iterate(False)
                    i += 1
                copy(weights_out + draw * m.k, m.log_weights, m.k)
                copy(parameters_out + draw * size, m.parameters, size)
        raise_for(self.space.status, &self.state.team)
        return log_weights, parameters

    def explore(self, Py_ssize_t count, Dataset sketch not None):
        sketch.require_match(self.state.mixture)
        found = np.full((2, count, self.size), np.nan)
        cdef double* positions = <double*>cnp.PyArray_DATA(found)
        cdef double* gradients = positions + count * self.size
        cdef Py_ssize_t i
        self.begin()
        with nogil:
            for i in range(count):
                if self.space.status == OK:
                    self.iterate(True)
                self.space.read(positions + i * self.size)
                if self.space.log_likelihood(&sketch.data, True) > -INFINITY:
                    self.space.log_prior(1, gradients + i * self.size)
        raise_for(self.space.status, &self.state.team)
        return found
