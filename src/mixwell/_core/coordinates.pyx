"""A chain's free parameters as one unconstrained vector, with the labels summed out.

Every parameter has a place: k for the weights, then each cell's. A place maps to a slot of the
vector, or to none if it is fixed or redundant. The copies of a shared variance have one slot.
"""
cimport numpy as cnp
from libc.math cimport INFINITY

from mixwell._core.chain cimport weights_of
from mixwell._core.dataset cimport Dataset, gather
from mixwell._core.maths.simplex cimport (
    simplex_from_coordinates, simplex_log_prior, simplex_to_coordinates,
)
from mixwell._core.threads cimport raise_for
from mixwell._core.tiles.lines cimport copy, fill
from mixwell._core.types cimport (
    LIKELIHOOD, OK, SOFT, UNDEFINED, Mixture, cell_statistics, label_counts,
)

import numpy as np

cnp.import_array()


cdef class Coordinates:
    def __cinit__(self, Chain chain not None):
        cdef const Mixture* m = chain.state.mixture
        cdef Py_ssize_t place, cell, cells = m.k * m.factors
        cdef bint variance
        self.chain, self.state, self.arrays = chain, &chain.state, []
        self.n_places = m.k + cells * m.n_coordinates
        self.slots = <Py_ssize_t*>self.numbers(self.n_places)
        self.places, self.slopes = self.numbers(self.n_places), self.numbers(self.n_places)
        self.saved = self.numbers(m.k + cells * m.n_parameters + m.columns)
        self.read(NULL)
        for place in range(self.n_places):
            cell = (place - m.k) // m.n_coordinates
            variance = place >= m.k and (place - m.k) % m.n_coordinates >= m.n_location
            if self.places[place] != self.places[place]:
                self.slots[place] = -1
            elif place >= m.k and self.state.prior.held[2 * cell + variance]:
                self.slots[place] = -1
            elif variance and self.state.prior.shared_variance and cell >= m.factors:
                self.slots[place] = self.slots[place - m.factors * m.n_coordinates]
            else:
                self.slots[place] = self.size
                self.size += 1

    cdef double* numbers(self, Py_ssize_t count) except NULL:
        """Zeros that live as long as this object."""
        array = np.zeros(count + 1)
        self.arrays.append(array)
        return <double*>cnp.PyArray_DATA(array)

    cdef void read(self, double* u) noexcept nogil:
        cdef const Mixture* m = self.state.mixture
        cdef Py_ssize_t place
        simplex_to_coordinates(weights_of(self.state), self.places)
        m.family.to_coordinates(m, &self.state.prior, self.places + m.k)
        for place in range(self.n_places if u else 0):
            if self.slots[place] >= 0:
                u[self.slots[place]] = self.places[place]

    cdef void write(self, const double* u) noexcept nogil:
        cdef Mixture* m = self.state.mixture
        cdef Py_ssize_t place
        for place in range(self.n_places):
            if self.slots[place] >= 0:
                self.places[place] = u[self.slots[place]]
        simplex_from_coordinates(weights_of(self.state), self.places)
        m.family.from_coordinates(m, &self.state.prior, self.places + m.k)
        m.family.prepare(m)

    cdef void save(self) noexcept nogil:
        cdef const Mixture* m = self.state.mixture
        copy(self.saved, m.log_weights, m.k)
        copy(self.saved + m.k, m.scales, m.columns)
        copy(self.saved + m.k + m.columns, m.parameters, m.k * m.factors * m.n_parameters)

    cdef void restore(self) noexcept nogil:
        cdef Mixture* m = self.state.mixture
        copy(m.log_weights, self.saved, m.k)
        copy(m.scales, self.saved + m.k, m.columns)
        copy(m.parameters, self.saved + m.k + m.columns, m.k * m.factors * m.n_parameters)
        m.family.prepare(m)

    cdef double log_likelihood(self, const Data* data, bint soft) noexcept nogil:
        """Less a constant. With `soft`, the totals then hold the expected statistics."""
        cdef State* state = self.state
        if self.status != OK:
            return -INFINITY
        cdef Status status = gather(
            data, state.mixture, SOFT if soft else LIKELIHOOD, 0, &state.team, state.totals, NULL
        )
        self.status = OK if status == UNDEFINED else status
        return state.totals[0] if status == OK and state.totals[0] < INFINITY else -INFINITY

    cdef double log_prior(self, double jacobian, double* gradient) noexcept nogil:
        """After a soft pass, `gradient` gets that of the whole log posterior."""
        cdef const Mixture* m = self.state.mixture
        cdef const double* totals = self.state.totals
        cdef Py_ssize_t place
        cdef double total = simplex_log_prior(
            weights_of(self.state), label_counts(totals), jacobian, self.slopes
        ) + m.family.log_prior(
            m, &self.state.prior, cell_statistics(m, totals), jacobian, self.slopes + m.k
        )
        fill(gradient, 0, self.size if gradient else 0)
        for place in range(self.n_places if gradient else 0):
            if self.slots[place] >= 0:
                gradient[self.slots[place]] += self.slopes[place]
        return total

    @property
    def position(self):
        u = np.empty(self.size)
        self.read(<double*>cnp.PyArray_DATA(u))
        return u

    @position.setter
    def position(self, value):
        u = np.array(value, float).reshape(self.size)
        self.read(NULL)
        self.write(<double*>cnp.PyArray_DATA(u))

    def log_posterior(self, Dataset dataset not None):
        dataset.require_match(self.state.mixture)
        gradient = np.empty(self.size)
        cdef double* slopes = <double*>cnp.PyArray_DATA(gradient)
        cdef double value
        self.status = OK
        with nogil:
            value = self.log_likelihood(&dataset.data, True)
            value += self.log_prior(1, slopes)
        raise_for(self.status, &self.state.team)
        return value, gradient
