"""One iteration of `gibbs`: a sweep, and where it pays a move with the labels summed out.

The move runs Hamiltonian trajectories on a surrogate: a small sketch of the data, tilted and
bent to match its derivatives. Each trajectory is reversible for the surrogate, so one more test,
of the exact likelihood against the surrogate's, makes the move exact (Liu, 2001, section 9.4).

Mixture posteriors have funnels, where no one step suits. So a rough trajectory is run again with
a shorter step, and its end is kept only if the way back would have needed that step too
(compare Modi, Barnett and Carpenter, 2024).
"""
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, ceil, exp, fabs, log, sqrt

from mixwell._core.chain cimport State, sweep, update, update_scales
from mixwell._core.coordinates cimport Coordinates
from mixwell._core.dataset cimport Dataset
from mixwell._core.maths.generator cimport uniform
from mixwell._core.maths.triangular cimport add_scaled, dot
from mixwell._core.maths.variates cimport normal
from mixwell._core.threads cimport poll, raise_for
from mixwell._core.tiles.lines cimport copy
from mixwell._core.types cimport OK, UNDEFINED, Mixture

import numpy as np

cnp.import_array()

cdef double QUARTER_TURN = 1.6  # the time in which a standard normal forgets where it was
cdef double TARGET_ACCEPTANCE = 0.8
cdef double ROUGH = 2.5  # the range of the energy along a trajectory
cdef int MOST_STEPS = 32  # before any halving
cdef int MOST_HALVINGS = 3


cdef struct Point:
    # Three vectors, end to end. The last two are measured along the axes.
    double* position
    double* momentum
    double* force
    double value  # of the surrogate log posterior
    double likelihood  # the surrogate's


cdef class Transition:
    cdef Coordinates space
    cdef State* state
    cdef Dataset dataset, sketch
    cdef Py_ssize_t size, iteration, tuned
    cdef bint slicing
    cdef double discrepancy  # exact less surrogate log likelihood here, or NaN if not known
    cdef Point here, there, back
    cdef bint displaced  # the chain's parameters are not those of `here`
    cdef double* gradient
    cdef double* origin
    cdef double* offset  # from the origin
    cdef double* tilt
    cdef double* bend  # (size, size)
    cdef double* axes  # (size, size): directions along which the posterior has unit spread
    cdef public Py_ssize_t trajectories  # in a move; 0 for no move
    cdef public Py_ssize_t sweep_period  # in iterations; 0 for no sweeps
    cdef public double step, stretch
    cdef readonly double steps, proposed, accepted

    def __cinit__(self, Coordinates space not None, Dataset dataset not None, bint slicing):
        dataset.require_match(space.state.mixture)
        self.space, self.state, self.size = space, space.state, space.size
        self.dataset, self.slicing = dataset, slicing
        self.here, self.there, self.back = self.new_point(), self.new_point(), self.new_point()
        self.gradient, self.offset = space.numbers(self.size), space.numbers(self.size)
        self.sweep_period, self.step, self.stretch = 1, 0.5, 1

    cdef Point new_point(self):
        cdef double* u = self.space.numbers(3 * self.size)
        return Point(u, u + self.size, u + 2 * self.size, 0, 0)

    def set_surrogate(self, Dataset sketch not None, axes, origin, tilt, bend):
        sketch.require_match(self.state.mixture)
        cdef Py_ssize_t n = self.size
        packed = np.vstack([axes, origin, tilt, bend], dtype=float).reshape(2 * n + 2, n).copy()
        if sketch is self.dataset:  # no second test would then correct for these
            packed[n + 1 :] = 0
        if not self.axes:
            self.axes = self.space.numbers(packed.size)
        copy(self.axes, <const double*>cnp.PyArray_DATA(packed), packed.size)
        self.origin = self.axes + n * n
        self.tilt, self.bend = self.origin + n, self.origin + 2 * n
        self.sketch, self.tuned = sketch, min(self.tuned, 10)

    cdef bint evaluate(self, Point* point) noexcept nogil:
        """The surrogate at the chain's parameters, whose coordinates are point.position."""
        cdef Py_ssize_t i, n = self.size
        cdef double pull
        point.likelihood = self.space.log_likelihood(&self.sketch.data, True)
        cdef double prior = self.space.log_prior(1, self.gradient)
        copy(self.offset, point.position, n)
        add_scaled(self.offset, -1, self.origin, n)
        for i in range(0 if self.sketch is self.dataset else n):
            pull = dot(self.bend + i * n, self.offset, n)
            point.likelihood += (self.tilt[i] + 0.5 * pull) * self.offset[i]
            self.gradient[i] += self.tilt[i] + pull
        point.value = point.likelihood + prior
        for i in range(n):
            point.force[i] = dot(self.axes + i * n, self.gradient, n)
        return fabs(point.value) < INFINITY

    cdef double energy(self, const Point* point) noexcept nogil:
        return 0.5 * dot(point.momentum, point.momentum, self.size) - point.value

    cdef bint leapfrog(self, const Point* start, Point* end, int steps, double step) noexcept nogil:
        """Was the trajectory smooth? Run backwards, it would give the same answer."""
        cdef Py_ssize_t i, n = self.size
        cdef double energy = self.energy(start), lowest = energy, highest = energy
        copy(end.position, start.position, 3 * n)
        self.displaced = True
        for _ in range(steps):
            self.steps += 1
            add_scaled(end.momentum, 0.5 * step, end.force, n)
            for i in range(n):
                add_scaled(end.position, step * end.momentum[i], self.axes + i * n, n)
            self.space.write(end.position)
            if not self.evaluate(end):
                return False
            add_scaled(end.momentum, 0.5 * step, end.force, n)
            energy = self.energy(end)
            if not (energy - lowest < ROUGH and highest - energy < ROUGH):
                return False
            lowest, highest = min(lowest, energy), max(highest, energy)
        return True

    cdef bint travel(self, bint tuning) noexcept nogil:
        """One trajectory. If it is accepted, its end becomes `here`."""
        cdef Py_ssize_t i
        cdef double spread = 0.5 if self.stretch == 1 else 1  # lest quick directions come round
        cdef double share = 1 + spread * (uniform(&self.state.rng) - 0.5)
        cdef double time = share * min(QUARTER_TURN * self.stretch, MOST_STEPS * self.step)
        cdef int steps = <int>ceil(time / self.step), halvings = 0
        cdef double step = time / steps
        for i in range(self.size):
            self.here.momentum[i] = normal(&self.state.rng)
        while not self.leapfrog(&self.here, &self.there, steps << halvings, step / (1 << halvings)):
            if tuning and not halvings:
                self.tune(-INFINITY)
            halvings += 1
            if halvings > MOST_HALVINGS:
                return False
        cdef double log_ratio = self.energy(&self.here) - self.energy(&self.there)
        if tuning and not halvings:
            self.tune(log_ratio)
        if not log(uniform(&self.state.rng)) < log_ratio:
            return False
        self.displaced = False
        for i in range(halvings):
            if self.leapfrog(&self.there, &self.back, steps << i, -step / (1 << i)):
                return False
        self.here, self.there = self.there, self.here
        return True

    cdef void tune(self, double log_ratio) noexcept nogil:
        self.tuned += 1
        cdef double surplus = exp(min(log_ratio, 0)) - TARGET_ACCEPTANCE
        self.step = min(max(self.step * exp(surplus / sqrt(self.tuned + 3)), 1e-3), 1.5)

    cdef double exact_less(self, double likelihood) noexcept nogil:
        if self.sketch is self.dataset:
            return 0
        return self.space.log_likelihood(&self.dataset.data, False) - likelihood

    cdef void move(self, bint tuning) noexcept nogil:
        cdef double discrepancy
        cdef bint moved = False
        self.space.save()
        self.space.read(self.here.position)
        self.proposed += 1
        if not self.evaluate(&self.here):
            return
        if self.discrepancy != self.discrepancy:
            self.discrepancy = self.exact_less(self.here.likelihood)
        for _ in range(self.trajectories):
            moved |= self.travel(tuning)
        if moved:
            if self.displaced:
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
        cdef bint has_means = m.n_location < m.n_coordinates and m.columns == 1
        for j in range(m.k if has_means and m.family.truncated else 0):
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
        value = self.exact_value()
        if value == -INFINITY:  # as from a start with a weight of 0, which no slice can leave
            if self.space.log_likelihood(&self.dataset.data, True) > -INFINITY:
                update(self.state, &self.state.rng)
            elif self.space.status == OK:
                self.space.status = UNDEFINED
            return
        self.space.read(u)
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
        if self.sweep_period and self.iteration % self.sweep_period == 0:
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
        cdef bint ready = self.sweep_period >= 0 and 1e-3 <= self.step <= 2 and self.stretch >= 1
        if not ready or (self.trajectories and not self.axes):
            raise ValueError("the move is not set up")
        self.space.status, self.iteration, self.discrepancy = OK, 0, NAN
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
