"""Splits and merges with the labels summed out (Green, 1995), accepted by the exact likelihood.

A matched jump keeps the moments of the pair, and so removes a duplicated component however many
rows there are. A guided jump aims by EM, as Jain and Neal (2007) do by restricted sweeps, and so
finds a missing one among many columns. Both hold β still.

The chain's Model has room for max_k components, and its `k` says how many are in use.
"""
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, copysign, exp, fabs, log

from mixwell._core.dataset cimport gather
from mixwell._core.families.cells cimport n_cells
from mixwell._core.jumps.gaussian cimport gaussian_geometry
from mixwell._core.jumps.geometry cimport Setting
from mixwell._core.jumps.pairs cimport (
    LOCATION, SPREAD, UNUSED, divide, division_log_density, draw_gap, has_spread, propose_division,
    rate_partners, swap_components, unite,
)
from mixwell._core.jumps.proportions cimport dirichlet_log_density, proportions_geometry
from mixwell._core.jumps.rates cimport rates_geometry
from mixwell._core.maths.generator cimport uniform
from mixwell._core.maths.simplex cimport Simplex, update_simplex
from mixwell._core.maths.variates cimport pick
from mixwell._core.model cimport Model
from mixwell._core.tiles.lines cimport copy, fill
from mixwell._core.types cimport (
    LIKELIHOOD, OK, SOFT, UNDEFINED, cell_statistics, label_counts, n_totals,
)

import numpy as np

cnp.import_array()

cdef double DOUBT = 2  # a log ratio on the sketch counts only beyond this
cdef int SPLIT_STEPS = 10  # of EM on the sketch


cdef void copy_mixture(Mixture* to, const Mixture* source) noexcept nogil:
    to.k = source.k
    copy(to.log_weights, source.log_weights, source.k)
    copy(to.parameters, source.parameters, n_cells(source) * source.n_parameters)
    copy(to.scales, source.scales, source.columns)


cdef Simplex weights_in(const Mixture* m, const State* state) noexcept nogil:
    return Simplex(m.k, m.log_weights, state.prior.concentration, NULL)


cdef class Jumper:
    def __cinit__(
        self, Chain chain not None, Dataset dataset not None, Dataset sketch not None,
        log_k_prior, double trust, double size,
    ):
        cdef Mixture* m = chain.state.mixture
        cdef Pairing* p = &self.pairing
        cdef Py_ssize_t i, room = m.n_coordinates + 1
        dataset.require_match(m)
        sketch.require_match(m)
        self.chain, self.dataset, self.sketch, self.trust = chain, dataset, sketch, trust
        self.state, self.max_k, self.owned = &chain.state, len(chain.model.log_weights), []
        m.k = self.max_k
        self.here, self.there, self.launch = m, self.another_mixture(), self.another_mixture()
        self.masses, self.zeros = self.numbers(m.k), self.numbers(n_totals(m))
        self.log_k_prior = self.numbers(m.k + 2)
        for i in range(m.k + 2):
            self.log_k_prior[i] = log_k_prior[i - 1] if 1 <= i <= m.k else -INFINITY

        if has_spread(m):
            p.geometry = gaussian_geometry()
        elif m.family.up_to_size or m.family.up_to_levels:
            p.geometry = proportions_geometry()
        else:
            p.geometry = rates_geometry()
        p.setting = Setting(&self.state.prior, size, self.numbers(6 * room))
        p.total_count, p.places = dataset.total_count, m.factors * m.n_coordinates
        p.first, p.second, p.change = self.numbers(room), self.numbers(room), self.numbers(room)
        p.gap = self.numbers(m.k * p.places)
        cdef unsigned char* roles = <unsigned char*>self.numbers(p.places)
        m.family.to_coordinates(m, &self.state.prior, p.gap)
        for i in range(p.places):
            roles[i] = LOCATION if i % m.n_coordinates < m.n_location else SPREAD
            if p.gap[i] != p.gap[i] or (roles[i] == SPREAD and self.state.prior.shared_variance):
                roles[i] = UNUSED
        p.roles = roles

    cdef double* numbers(self, Py_ssize_t count) except NULL:
        """Zeros that live as long as this object."""
        array = np.zeros(count + 1)
        self.owned.append(array)
        return <double*>cnp.PyArray_DATA(array)

    cdef Mixture* another_mixture(self) except NULL:
        cdef Model own = self.chain.model
        cdef Model model = Model(own.family, own.log_weights, own.parameters, own.mixture.columns)
        self.owned.append(model)
        return &model.mixture

    cdef void forget(self) noexcept nogil:
        """Call when anything but a jump has moved the chain."""
        self.prior_here = self.sketch_here = self.exact_here = NAN

    cdef double weigh(self, const Mixture* m, bint exactly, Gather kind) noexcept nogil:
        """One pass over the data or the sketch. Returns the log likelihood, less a constant."""
        cdef State* state = self.state
        cdef Status status
        if self.status != OK:
            return -INFINITY
        if exactly:
            self.passes += m.k * (1.5 if kind == SOFT else 1)
            status = gather(&self.dataset.data, m, kind, 0, &state.team, state.totals, NULL)
        else:
            self.sketch_passes += m.k * (1.5 if kind == SOFT else 1)
            status = gather(&self.sketch.data, m, kind, 0, &state.team, state.totals, NULL)
        self.status = OK if status == UNDEFINED else status
        return state.totals[0] if status == OK and state.totals[0] < INFINITY else -INFINITY

    cdef double log_prior(self, const Mixture* m) noexcept nogil:
        return (
            self.log_k_prior[m.k]
            + dirichlet_log_density(weights_in(m, self.state), self.zeros)
            + self.pairing.geometry.log_density(m, self.pairing.setting, NULL, self.zeros)
        )

    cdef double log_prior_ratio(self, double prior_there) noexcept nogil:
        if self.prior_here != self.prior_here:
            self.prior_here = self.log_prior(self.here)
        return prior_there - self.prior_here

    cdef double log_choice_ratio(self, const Mixture* larger, Py_ssize_t i) noexcept nogil:
        """For a split: the chance that i then picks the last component, over an even chance."""
        cdef double total = rate_partners(&self.pairing, larger, i, self.masses)
        return log((larger.k - 1) * self.masses[larger.k - 1] / total)

    cdef Py_ssize_t choose(self, bint splitting) noexcept nogil:
        """The component to split, or to take in the last; or -1 if there is no such jump.

        The order of components means nothing, so a partner is first moved to the end.
        """
        cdef Mixture* m = self.here
        cdef Py_ssize_t j, last = m.k - 1
        cdef Py_ssize_t i = min(<Py_ssize_t>(m.k * uniform(&self.state.rng)), last)
        if self.log_k_prior[m.k + (1 if splitting else -1)] == -INFINITY:
            return -1
        if splitting:
            return i
        rate_partners(&self.pairing, m, i, self.masses)
        j = pick(self.masses, m.k, 1, uniform(&self.state.rng))
        if j != last:
            swap_components(m, j, last)
            m.family.prepare(m)
        return j if i == last else i

    cdef bint accept(
        self, double log_ratio, double prior_there, double sketch_there
    ) noexcept nogil:
        """Move to `there`, or not. `log_ratio` lacks only the exact likelihoods."""
        if not fabs(log_ratio) < INFINITY:
            return False
        if self.exact_here != self.exact_here:
            self.exact_here = self.weigh(self.here, True, LIKELIHOOD)
        cdef double exact = self.weigh(self.there, True, LIKELIHOOD)
        if not log(uniform(&self.state.rng)) < log_ratio + (exact - self.exact_here):
            return False
        copy_mixture(self.here, self.there)
        self.here.family.prepare(self.here)
        self.prior_here, self.sketch_here, self.exact_here = prior_there, sketch_there, exact
        return True

    cdef bint matched_jump(self) noexcept nogil:
        cdef Pairing* p = &self.pairing
        cdef Mixture* m = self.there
        cdef bint splitting = uniform(&self.state.rng) < 0.5
        cdef Py_ssize_t i = self.choose(splitting)
        cdef double odds, rows, log_ratio, screen, sketch_there = NAN
        if i < 0:
            return False
        copy_mixture(m, self.here)
        if splitting:
            rows = p.total_count * exp(m.log_weights[i])
            odds = propose_division(p, rows, &self.state.rng)
            log_ratio = divide(p, m, i, odds, False)
        else:
            odds = m.log_weights[i] - m.log_weights[m.k - 1]
            log_ratio = unite(p, m, i)
            rows = p.total_count * exp(m.log_weights[i])
        log_ratio -= division_log_density(p, rows, odds)
        if not fabs(log_ratio) < INFINITY:
            return False
        log_ratio += self.log_choice_ratio(m if splitting else self.here, i)
        cdef double prior_there = self.log_prior(m)
        log_ratio = (log_ratio if splitting else -log_ratio) + self.log_prior_ratio(prior_there)
        m.family.prepare(m)

        if self.sketch is not self.dataset:
            # Delayed acceptance (Christen and Fox, 2005): any odd function of the sketch's log
            # ratio may be tested first, if the exact test then leaves it out.
            if self.sketch_here != self.sketch_here:
                self.sketch_here = self.weigh(self.here, False, LIKELIHOOD)
            sketch_there = self.weigh(m, False, LIKELIHOOD)
            screen = self.trust * (sketch_there - self.sketch_here)
            screen += max(self.trust, 0.5) * log_ratio
            screen = copysign(max(fabs(screen) - DOUBT, 0), screen)
            if not log(uniform(&self.state.rng)) < screen:
                return False
            log_ratio -= screen
        return self.accept(log_ratio, prior_there, sketch_there)

    cdef void refit(self, Mixture* m) noexcept nogil:
        """Draw all but β, given the totals."""
        cdef State* state = self.state
        update_simplex(weights_in(m, state), label_counts(state.totals), &state.rng)
        m.family.update(m, &state.prior, cell_statistics(m, state.totals), &state.rng)
        m.family.prepare(m)

    cdef bint aim(self, const Mixture* source, Py_ssize_t i, bint splitting) noexcept nogil:
        """Split or merge into `launch`, let it settle, and leave its expected totals."""
        cdef Pairing* p = &self.pairing
        cdef Mixture* m = self.launch
        cdef double jacobian = NAN, size = 1
        cdef int step, steps = SPLIT_STEPS if splitting else 1
        while jacobian != jacobian:
            if size < 1e-3:
                return False
            copy_mixture(m, source)
            fill(p.gap, 0, p.places)
            draw_gap(p, LOCATION, size, &self.state.rng)
            jacobian = divide(p, m, i, 0, True) if splitting else unite(p, m, i)
            size *= 0.5
        m.family.prepare(m)
        for step in range(steps + (self.trust < 1)):
            if self.weigh(m, step == steps, SOFT) == -INFINITY:
                return False
            self.refit(m)
        return self.weigh(m, self.trust < 1, SOFT) > -INFINITY

    cdef double log_aimed(self, const Mixture* m) noexcept nogil:
        """The density with which `refit` takes the launch to m."""
        cdef const double* totals = self.state.totals
        return (
            dirichlet_log_density(weights_in(m, self.state), label_counts(totals))
            + self.pairing.geometry.log_density(
                m, self.pairing.setting, self.launch, cell_statistics(m, totals)
            )
        )

    cdef bint guided_jump(self) noexcept nogil:
        cdef bint splitting = uniform(&self.state.rng) < 0.5
        cdef Py_ssize_t i = self.choose(splitting)
        if i < 0 or not self.aim(self.here, i, splitting):
            return False
        copy_mixture(self.there, self.launch)
        self.there.family.prepare(self.there)
        self.refit(self.there)
        cdef double prior_there = self.log_prior(self.there)
        cdef double log_ratio = self.log_prior_ratio(prior_there) - self.log_aimed(self.there)
        if not self.aim(self.there, i, not splitting):
            return False
        log_ratio += self.log_aimed(self.here)
        if splitting:
            log_ratio += self.log_choice_ratio(self.there, i)
        else:
            log_ratio -= self.log_choice_ratio(self.here, i)
        return self.accept(log_ratio, prior_there, NAN)
