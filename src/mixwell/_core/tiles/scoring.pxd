"""Scoring tasks: posteriors, densities and labels, from log densities or from observations."""
from libc.math cimport INFINITY, NAN, exp

from mixwell._core.maths.elementary cimport larger, vector_exp, vector_log, vector_log_ratio
from mixwell._core.tiles.joint cimport load_rows, log_densities, log_joint, start_rows
from mixwell._core.tiles.labels cimport draw_labels, most_probable
from mixwell._core.tiles.layout cimport copy_size, lay_out, lay_out_for, padded_rows, set_rows
from mixwell._core.tiles.lines cimport fill, fold
from mixwell._core.tiles.prefetch cimport look_ahead
from mixwell._core.tiles.softmax cimport (
    exponentiate, find_peaks, first_undefined, is_defined, is_finite, largest, log_marginal,
    signed_log_sum, take_out_level, to_log_posterior, to_posterior,
)
from mixwell._core.tiles.transfer cimport load, store
from mixwell._core.types cimport (
    ABSENT, DRAW, EXPECTATION, LANES, LOG_DENSITY, LOG_POSTERIOR, LOGPDF, MODE, POSTERIOR,
    UPPER_TAIL, ArrayJob, Faults, Mixture, Results, ScoreJob, Tile,
)


cdef inline void note_undefined(Faults* faults, Py_ssize_t first, Py_ssize_t row) noexcept nogil:
    if row >= 0 and not 0 <= faults.undefined_row < first + row:
        faults.undefined_row = first + row


cdef inline void expectation(Tile* tile, double* result) noexcept nogil:
    """Σ joint * spare, where a component of probability 0 does not count."""
    cdef Py_ssize_t i, j, at
    fill(result, 0, padded_rows(tile))
    for j in range(tile.k):
        at = j * tile.stride
        for i in range(padded_rows(tile)):
            result[i] += 0 if tile.joint[at + i] == 0 else tile.joint[at + i] * tile.spare[at + i]


cdef inline void write_results(
    const Results* results, Tile* tile, Py_ssize_t k, Py_ssize_t first, Faults* faults
) noexcept nogil:
    """Finish a tile whose `joint`, `peak` and `level` are filled."""
    cdef Py_ssize_t i
    if results.output == POSTERIOR or results.output == LOG_POSTERIOR:
        tile.output = look_ahead(&results.out, tile, first, k)
    if results.output == MODE and results.logpdf.element == ABSENT:
        if most_probable(tile, tile.first) and is_finite(tile, tile.peak):
            store(&results.out, tile, first, tile.first, 1)
            return
    if results.output != DRAW or results.logpdf.element != ABSENT:
        exponentiate(tile)
    if results.logpdf.element != ABSENT:
        log_marginal(tile, tile.first)
        store(&results.logpdf, tile, first, tile.first, 1)
    if results.output == LOGPDF:
        return
    if results.output == DRAW:
        note_undefined(faults, first, draw_labels(tile, results.key, first, tile.first))
        store(&results.out, tile, first, tile.first, 1)
        return

    cdef Py_ssize_t undefined = first_undefined(tile)
    note_undefined(faults, first, undefined)
    if results.output == POSTERIOR:
        to_posterior(tile, NULL, undefined < 0)
        store(&results.out, tile, first, tile.joint, k)
    elif results.output == LOG_POSTERIOR:
        to_log_posterior(tile)
        store(&results.out, tile, first, tile.joint, k)
    elif results.output == MODE:
        most_probable(tile, tile.first)
        for i in range(tile.rows if undefined >= 0 else 0):
            if not is_defined(tile.peak[i], tile.top[i], tile.rest[i]):
                tile.first[i] = -1
        store(&results.out, tile, first, tile.first, 1)
    elif results.output == EXPECTATION:
        to_posterior(tile, NULL, undefined < 0)
        load(&results.constants, tile, first, tile.spare, k)
        expectation(tile, tile.first)
        store(&results.out, tile, first, tile.first, 1)


cdef inline void drop_unweighted(Tile* tile) noexcept nogil:
    """joint = -inf where the weight in `spare` is 0, whatever the density."""
    cdef Py_ssize_t i, j, at
    for j in range(tile.k):
        at = j * tile.stride
        for i in range(padded_rows(tile)):
            tile.joint[at + i] = -INFINITY if tile.spare[at + i] == 0 else tile.joint[at + i]


cdef inline void add_row_weights(Tile* tile) noexcept nogil:
    """Normalise the weights in `spare` and add their logs."""
    cdef Py_ssize_t i, j, at, rows = padded_rows(tile)
    cdef double* heaviest = tile.first
    cdef double* total = tile.second
    cdef double* log_heaviest = tile.top
    cdef const double* weights
    largest(tile, tile.spare, heaviest)
    for i in range(rows):
        log_heaviest[i] = vector_log(heaviest[i])
    fill(total, 0, rows)
    for j in range(tile.k):
        at = j * tile.stride
        weights = tile.spare + at
        for i in range(rows):
            total[i] += weights[i] / heaviest[i]
        for i in range(rows):
            tile.joint[at + i] += vector_log_ratio(weights[i], heaviest[i], log_heaviest[i])
    if tile.single_row:
        fill(total, fold(total), LANES)
    for i in range(rows):
        tile.level[i] -= vector_log(total[i])


cdef inline void add_common_weights(
    Tile* tile, const double* log_weights, Py_ssize_t k
) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double* joint = tile.joint
    if tile.single_row:
        for j in range(k):
            joint[j] = -INFINITY if log_weights[j] == -INFINITY else joint[j]
        take_out_level(tile)
        for j in range(k):
            joint[j] += log_weights[j]
        return
    for j in range(k):
        if log_weights[j] == -INFINITY:
            fill(joint + j * tile.stride, -INFINITY, padded_rows(tile))
    take_out_level(tile)
    for j in range(k):
        for i in range(padded_rows(tile)):
            joint[j * tile.stride + i] += log_weights[j]


cdef inline void score_array(
    const void* context, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* _totals,
    Faults* faults,
) noexcept nogil:
    cdef const ArrayJob* job = <const ArrayJob*>context
    cdef Tile tile
    lay_out(&tile, scratch, job.k, 0, job.by_row)
    cdef Py_ssize_t overhang = tile.k * LANES - job.k if job.by_row else 0
    while start < stop:
        set_rows(&tile, 1 if job.by_row else stop - start)
        load(&job.log_density, &tile, start, tile.joint, job.k)
        tile.input = look_ahead(&job.log_density, &tile, start + tile.rows, job.k)
        fill(tile.joint + job.k, -INFINITY, overhang)
        if job.weights.element != ABSENT:
            load(&job.weights, &tile, start, tile.spare, job.k)
            fill(tile.spare + job.k, 0, overhang)
            drop_unweighted(&tile)
        if job.signed_sum:
            find_peaks(&tile)
            signed_log_sum(&tile, tile.first, tile.second)
            store(&job.results.logpdf, &tile, start, tile.first, 1)
            store(&job.results.out, &tile, start, tile.second, 1)
        else:
            if job.log_weights:
                add_common_weights(&tile, job.log_weights, job.k)
            elif job.weights.element != ABSENT:
                take_out_level(&tile)
                add_row_weights(&tile)
            else:
                fill(tile.level, 0, padded_rows(&tile))
            find_peaks(&tile)
            write_results(&job.results, &tile, job.k, start, faults)
        start += tile.rows


cdef inline void score(
    const void* context, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* _totals,
    Faults* faults,
) noexcept nogil:
    cdef const ScoreJob* job = <const ScoreJob*>context
    cdef const Mixture* m = job.mixture
    cdef Tile tile
    lay_out_for(&tile, scratch, m)
    start_rows(&job.rows, &tile)
    while start < stop:
        set_rows(&tile, stop - start)
        if not load_rows(m, &job.rows, &tile, start, faults):
            return
        if job.results.output == LOG_DENSITY:
            log_densities(m, &tile)
            store(&job.results.out, &tile, start, tile.joint, m.k)
        else:
            log_joint(m, &tile, job.results.logpdf.element != ABSENT, False)
            write_results(&job.results, &tile, m.k, start, faults)
        start += tile.rows


cdef inline void score_tail(
    const void* context, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* _totals,
    Faults* faults,
) noexcept nogil:
    """A tail adds positive terms, so it needs no logarithms. It takes any number, even inf."""
    cdef const ScoreJob* job = <const ScoreJob*>context
    cdef const Mixture* m = job.mixture
    cdef bint upper = job.results.output == UPPER_TAIL
    cdef double total = 0
    cdef Py_ssize_t i, j
    cdef Tile tile
    lay_out_for(&tile, scratch, m)
    cdef double* weights = tile.joint
    for j in range(m.k):
        weights[j] = exp(m.log_weights[j])
        total += weights[j]
    while start < stop:
        set_rows(&tile, stop - start)
        load(&job.rows.values, &tile, start, tile.values, 1)
        for i in range(0 if job.rows.omit or is_finite(&tile, tile.values) else tile.rows):
            if tile.values[i] != tile.values[i]:
                faults.bad_row, faults.bad_column = start + i, 0
                return
        fill(tile.first, 0, padded_rows(&tile))
        for j in range(m.k):
            m.family.add_tail(m, &tile, j, weights[j], upper)
        for i in range(padded_rows(&tile)):
            tile.first[i] /= total  # the same additions, so a sure event gets exactly 1
        store(&job.results.out, &tile, start, tile.first, 1)
        start += tile.rows


cdef inline void average_log_density(
    const Tile* tile, const double* log_density, Py_ssize_t draw, double* running
) noexcept nogil:
    """Update four lines: an online log-sum-exp, then Welford's mean and scatter."""
    cdef double* peak = running
    cdef double* total = peak + tile.stride
    cdef double* mean = total + tile.stride
    cdef double* scatter = mean + tile.stride
    cdef double x, ratio, gap, share = 1.0 / (draw + 1)
    cdef Py_ssize_t i
    for i in range(padded_rows(tile)):
        x = log_density[i]
        ratio = 1 if x == peak[i] else vector_exp(peak[i] - x if x > peak[i] else x - peak[i])
        total[i] = total[i] * ratio + 1 if x > peak[i] else total[i] + ratio
        peak[i] = larger(x, peak[i])
    for i in range(padded_rows(tile)):
        gap = log_density[i] - mean[i]
        mean[i] += gap * share
        scatter[i] += gap * (log_density[i] - mean[i])


cdef inline void average(
    const void* context, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* _totals,
    Faults* faults,
) noexcept nogil:
    """Score each tile under every draw in turn, keeping only running means."""
    cdef const ScoreJob* job = <const ScoreJob*>context
    cdef Mixture m = job.mixture[0]
    cdef Tile tile
    m.constants = scratch + lay_out_for(&tile, scratch, &m)
    m.work = m.constants + m.k * m.factors * m.n_constants
    cdef Py_ssize_t draw, i, stride = tile.stride
    cdef double* running = m.constants + copy_size(&m)
    cdef double* posterior = running + 4 * stride
    cdef bint wants_posterior = job.results.out.element != ABSENT
    cdef bint wants_density = (
        job.results.logpdf.element != ABSENT or job.logpdf_variance.element != ABSENT
    )
    start_rows(&job.rows, &tile)
    fill(tile.joint, 0, m.k * stride)
    while start < stop:
        set_rows(&tile, stop - start)
        if not load_rows(&m, &job.rows, &tile, start, faults):
            return
        fill(running, -INFINITY, stride)
        fill(running + stride, 0, (m.k + 3) * stride)
        for draw in range(job.draws):
            m.log_weights = <double*>job.log_weights + draw * m.k
            m.parameters = <double*>job.parameters + draw * m.k * m.factors * m.n_parameters
            m.family.prepare(&m)
            log_joint(&m, &tile, wants_density, False)
            exponentiate(&tile)
            if wants_density:
                log_marginal(&tile, tile.first)
                average_log_density(&tile, tile.first, draw, running)
            if wants_posterior:
                note_undefined(faults, start, first_undefined(&tile))
                to_posterior(&tile, NULL, False)
                for i in range(m.k * stride):
                    posterior[i] += tile.joint[i]
        for i in range(m.k * stride):
            posterior[i] /= job.draws
        for i in range(tile.rows):
            tile.first[i] = running[i] + vector_log(running[stride + i] / job.draws)
            tile.second[i] = running[3 * stride + i] / (job.draws - 1) if job.draws > 1 else NAN
        if wants_posterior:
            store(&job.results.out, &tile, start, posterior, m.k)
        if job.results.logpdf.element != ABSENT:
            store(&job.results.logpdf, &tile, start, tile.first, 1)
        if job.logpdf_variance.element != ABSENT:
            store(&job.logpdf_variance, &tile, start, tile.second, 1)
        start += tile.rows
