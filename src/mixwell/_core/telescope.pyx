"""One iteration of `infer_k`: the sweep with a draw of k in its middle, and then jumps.

The step for k is that of the telescoping sampler (Frühwirth-Schnatter, Malsiner-Walli and Grün,
2021). Given labels that occupy k₊ components, and with the empty ones summed out,

    p(k | labels, β) ∝ p(k) k! / (k - k₊)! Γ(kα) / Γ(n + kα) P(β)^k,

where P(β) is the prior mass that the variance floor leaves to one component.
"""
from libc.math cimport INFINITY, exp, lgamma, log, log1p
from libc.string cimport memmove, memset

from mixwell._core.chain cimport State, update
from mixwell._core.dataset cimport gather
from mixwell._core.jumper cimport Jumper
from mixwell._core.jumps.gaussian cimport log_prior_mass
from mixwell._core.jumps.pairs cimport copy_component, has_spread, swap_components
from mixwell._core.maths.generator cimport next_bits, uniform
from mixwell._core.maths.incomplete_gamma cimport log_gamma_cdf
from mixwell._core.maths.variates cimport pick
from mixwell._core.threads cimport poll, raise_for
from mixwell._core.tiles.lines cimport fill
from mixwell._core.types cimport HARD, OK, Family, Mixture, cell_statistics, label_counts

import numpy as np

from mixwell._core.coordinates import Coordinates
from mixwell._core.transition import Transition


def log_gamma_probability(double shape, const double[::1] limits):
    cdef double[::1] result = np.empty(len(limits))
    cdef Py_ssize_t i
    for i in range(limits.shape[0]):
        result[i] = log_gamma_cdf(shape, limits[i])
    return np.asarray(result)


cdef double log_rising(double n, double x) noexcept nogil:
    """log Γ(n + x) - log Γ(n), which keeps its digits where n is huge."""
    if n < 1e7:
        return lgamma(n + x) - lgamma(n)
    return x * log(n) + (n + x - 0.5) * log1p(x / n) - x


cdef class Telescope:
    cdef Jumper jumper
    cdef State* state
    cdef Py_ssize_t occupied
    cdef double* log_masses  # the factors of p(k | labels, β) that depend on k alone
    cdef double* log_factorials
    cdef unsigned char* held
    cdef dict slicers  # by k
    cdef public bint slicing
    cdef public Py_ssize_t matched_jumps
    cdef public double guided_jumps
    cdef readonly double sweeps, guided_accepted

    def __cinit__(self, Jumper jumper not None):
        cdef Py_ssize_t k, most = jumper.max_k
        cdef double alpha = jumper.state.prior.concentration[0], n = jumper.dataset.total_count
        self.jumper, self.state, self.slicers = jumper, jumper.state, {}
        self.log_masses, self.log_factorials = jumper.numbers(most + 1), jumper.numbers(most + 1)
        self.held = <unsigned char*>jumper.numbers(most * jumper.here.factors)
        for k in range(1, most + 1):
            self.log_factorials[k] = lgamma(k + 1)
            self.log_masses[k] = jumper.log_k_prior[k] + self.log_factorials[k]
            self.log_masses[k] += lgamma(k * alpha) - log_rising(n, k * alpha) if n else 0

    @property
    def point(self):
        model, k = self.jumper.chain.model, self.state.mixture.k
        return model.log_weights[:k].copy(), model.parameters[:k].copy()

    @point.setter
    def point(self, value):
        log_weights, parameters = value
        model, k = self.jumper.chain.model, len(log_weights)
        if not 1 <= k <= self.jumper.max_k:
            raise ValueError(f"a point must have 1 to {self.jumper.max_k} components, got {k}")
        model.log_weights[:k], model.parameters[:k] = log_weights, parameters
        self.state.mixture.k = k
        self.jumper.chain.move_to(model.log_weights, model.parameters)

    cdef void drop_empty(self) noexcept nogil:
        """Move the occupied components to the front, with their totals."""
        cdef Mixture* m = self.state.mixture
        cdef double* counts = label_counts(self.state.totals)
        cdef double* cells = cell_statistics(m, self.state.totals)
        cdef Py_ssize_t j, size = m.factors * m.n_statistics
        self.occupied = 0
        for j in range(m.k):
            if counts[j] > 0:
                copy_component(m, self.occupied, j)
                counts[self.occupied] = counts[j]
                memmove(cells + self.occupied * size, cells + j * size, 8 * size)
                self.occupied += 1

    cdef Py_ssize_t draw_k(self) noexcept nogil:
        cdef Mixture* m = self.state.mixture
        cdef Py_ssize_t i, least = max(self.occupied, 1), count = self.jumper.max_k + 1 - least
        cdef double each = log_prior_mass(m, self.jumper.pairing.setting) if has_spread(m) else 0
        cdef double* masses = self.jumper.masses
        cdef double peak = -INFINITY
        for i in range(count):
            masses[i] = self.log_masses[least + i] - self.log_factorials[least + i - self.occupied]
            masses[i] += i * max(each, -1e300)
            peak = max(peak, masses[i])
        for i in range(count):
            masses[i] = exp(masses[i] - peak)
        return least + pick(masses, count, 1, uniform(&self.state.rng))

    cdef void add_empty(self, Py_ssize_t k) noexcept nogil:
        """Fill up to k components. With no statistics, the update draws them from the prior."""
        cdef Mixture* m = self.state.mixture
        cdef double* totals = self.state.totals
        cdef const double* cells = cell_statistics(m, totals)
        cdef Py_ssize_t j, size = m.factors * m.n_statistics, kept = self.occupied
        m.k = k
        memmove(cell_statistics(m, totals), cells, 8 * kept * size)
        fill(cell_statistics(m, totals) + kept * size, 0, (k - kept) * size)
        fill(label_counts(totals) + kept, 0, k - kept)
        for j in range(kept, k):
            copy_component(m, j, 0)
        m.family.prepare(m)

    cdef void update_without_values(self) noexcept nogil:
        """Draw the weights and the empty components, and hold the others still."""
        cdef State* state = self.state
        cdef Py_ssize_t cell, factors = state.mixture.factors
        cdef const unsigned char* nothing_held = state.prior.held
        memset(self.held, state.prior.shared_variance, 2 * state.mixture.k * factors)
        memset(self.held, True, 2 * self.occupied * factors)
        for cell in range(self.occupied * factors, state.mixture.k * factors):
            self.held[2 * cell] = False
        state.prior.held = self.held
        update(state, &state.rng)
        state.prior.held = nothing_held

    cdef int slice_parameters(self) except -1:
        cdef Mixture* m = self.state.mixture
        cdef Py_ssize_t j, k = m.k
        for j in range(1, k):  # the order of a scan must not depend on the state
            swap_components(m, j, next_bits(&self.state.rng) % <size_t>(j + 1))
        m.family.prepare(m)
        if k not in self.slicers:
            self.slicers[k] = Transition(Coordinates(self.jumper.chain), self.jumper.dataset, True)
        self.slicers[k].run(1, 1)
        return 0

    cdef int iterate(self, double* k_tally, double* occupied_tally) except -1 nogil:
        cdef State* state = self.state
        cdef Mixture m = state.mixture[0]
        cdef Family counting = m.family[0]
        if self.slicing:  # huge counts of intervals: take their labels, but draw no values
            counting.absorb, m.family = NULL, &counting
        self.sweeps += m.k
        self.jumper.status = gather(
            &self.jumper.dataset.data, &m, HARD, next_bits(&state.rng), &state.team, state.totals,
            NULL,
        )
        if self.jumper.status != OK:
            return 0
        self.drop_empty()
        self.add_empty(self.draw_k())
        k_tally[state.mixture.k] += 1
        occupied_tally[self.occupied] += 1
        if self.slicing:
            self.update_without_values()
            with gil:
                self.slice_parameters()
        else:
            update(state, &state.rng)

        self.jumper.forget()
        for _ in range(self.matched_jumps):
            self.jumper.matched_jump()
        if uniform(&state.rng) < self.guided_jumps:
            self.guided_accepted += self.jumper.guided_jump()
        if self.jumper.status == OK:
            self.jumper.status = poll(&state.team, 2000)
        return 0

    def run(self, Py_ssize_t draws, Py_ssize_t thin):
        cdef double[:, :, ::1] tallies = np.zeros((draws, 2, self.jumper.max_k + 1))
        cdef Py_ssize_t draw, i
        points = []
        self.jumper.status = OK
        for draw in range(draws):
            with nogil:
                i = 0
                while i < thin and self.jumper.status == OK:
                    self.iterate(&tallies[draw, 0, 0], &tallies[draw, 1, 0])
                    i += 1
            raise_for(self.jumper.status, &self.state.team)
            points.append(self.point)
        return np.asarray(tallies), points
