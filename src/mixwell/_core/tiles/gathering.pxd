"""The pass over the data that every fit makes: weigh each row, and add up statistics."""
from libc.stdint cimport int64_t

from mixwell._core.maths.generator cimport Generator, seed
from mixwell._core.maths.variates cimport multinomial
from mixwell._core.tiles.joint cimport load_rows, log_joint, start_rows
from mixwell._core.tiles.labels cimport draw_labels, labels_to_weights
from mixwell._core.tiles.layout cimport lay_out_for, padded_rows, set_rows
from mixwell._core.tiles.lines cimport copy, fill, line_dot, line_sum
from mixwell._core.tiles.softmax cimport (
    exponentiate, first_undefined, log_likelihood, log_marginal, to_posterior,
)
from mixwell._core.tiles.transfer cimport load
from mixwell._core.types cimport (
    ABSENT, FULL_LIKELIHOOD, HARD, SOFT, Faults, GatherJob, Mixture, Moments, Tile,
    cell_statistics, label_counts,
)


cdef inline void accumulate_censored(
    const Mixture* m, Tile* tile, Generator* rng, double* statistics
) noexcept nogil:
    """Complete each interval by a draw for each observation in it, or by its expected moments."""
    cdef Py_ssize_t i, j
    cdef double weight, low, high, total
    cdef double* cell
    cdef Moments value
    for j in range(m.k if m.family.absorb else 0):  # a caller that wants only labels has none
        cell = statistics + j * m.n_statistics
        for i in range(tile.rows):
            weight, low, high = tile.joint[j * tile.stride + i], tile.values[i], tile.upper[i]
            if weight == 0 or low != low:
                continue
            if low == high:
                m.family.absorb(cell, Moments(weight, low, 0), tile.size[i])
            elif rng and m.family.truncated_total:
                total = m.family.truncated_total(m, j, low, high, tile.size[i], weight, rng)
                m.family.absorb(cell, Moments(weight, total / weight, 0), tile.size[i])
            elif rng:
                for _ in range(<int64_t>weight):
                    value = m.family.truncated(m, j, low, high, tile.size[i], rng)
                    m.family.absorb(cell, value, tile.size[i])
            else:
                value = m.family.truncated(m, j, low, high, tile.size[i], NULL)
                value.count, value.scatter = weight, weight * value.scatter
                m.family.absorb(cell, value, tile.size[i])


cdef inline void complete_censored(
    const Mixture* m, Tile* tile, const double* labels, Generator* rng
) noexcept nogil:
    """Replace each interval by a draw from within it."""
    cdef Py_ssize_t i
    for i in range(tile.rows):
        if tile.values[i] < tile.upper[i]:
            tile.values[i] = m.family.truncated(
                m, <Py_ssize_t>labels[i], tile.values[i], tile.upper[i], tile.size[i], rng
            ).mean
    fill(tile.values + tile.rows, tile.values[0], tile.padded - tile.rows)


cdef inline void accumulate(
    const Mixture* m, Tile* tile, bint censored, bint inform_weights, Generator* rng,
    double* totals,
) noexcept nogil:
    """Add the rows to `totals`, with `joint` as their weights."""
    cdef Py_ssize_t i, j
    cdef const double* weights
    for i in range(0 if inform_weights else padded_rows(tile)):
        tile.first[i] = 1 if tile.known[i] < 0 else 0
    for j in range(m.k):
        weights = tile.joint + j * tile.stride
        label_counts(totals)[j] += (
            line_sum(weights, tile.padded) if inform_weights
            else line_dot(weights, tile.first, tile.padded)
        )
    if censored:
        accumulate_censored(m, tile, rng, cell_statistics(m, totals))
    else:
        m.family.accumulate(m, tile, rng, cell_statistics(m, totals))


cdef inline void share_counts(Tile* tile, Generator* rng, int64_t* record) noexcept nogil:
    """joint = how many of each row's repeats go to each component, from the masses in `spare`."""
    cdef Py_ssize_t i, j
    for j in range(tile.k):
        copy(tile.joint + j * tile.stride, tile.spare + j * tile.stride, padded_rows(tile))
    for i in range(tile.padded):
        multinomial(rng, tile.counts[i], tile.joint + i, tile.k, tile.stride, tile.spare)
    for i in range(tile.rows if record else 0):
        for j in range(tile.k):
            record[i * tile.k + j] = <int64_t>tile.joint[j * tile.stride + i]


cdef inline bint gather_rows(
    const GatherJob* job, Tile* tile, Py_ssize_t start, Py_ssize_t stop, Generator* rng,
    double* totals, Faults* faults,
) noexcept nogil:
    cdef const Mixture* m = job.mixture
    cdef bint counted = job.rows.counts.element != ABSENT, censored
    cdef bint inform_weights = job.rows.known_inform_weights or not tile.labelled
    cdef Py_ssize_t i, undefined
    while start < stop:
        set_rows(tile, stop - start)
        if not load_rows(m, job.rows, tile, start, faults):
            return False
        log_joint(m, tile, job.gather == FULL_LIKELIHOOD, inform_weights)
        if job.gather == HARD and not counted:
            undefined = draw_labels(tile, job.key, start, tile.first)
        else:
            exponentiate(tile)
            undefined = first_undefined(tile)
        if undefined >= 0:
            faults.undefined_row = start + undefined
            return False

        if counted:
            load(&job.rows.counts, tile, start, tile.counts, 1)
        elif job.gather == SOFT:
            fill(tile.counts, 1, padded_rows(tile))
        fill(tile.counts + tile.rows, 0, tile.padded - tile.rows)
        if job.gather != HARD and counted:
            log_marginal(tile, tile.first)
            totals[0] += line_dot(tile.first, tile.counts, tile.padded)
        elif job.gather != HARD:
            totals[0] += log_likelihood(tile)

        censored = tile.censored
        if job.gather == SOFT:
            to_posterior(tile, tile.counts, True)
        elif job.gather == HARD and counted:
            share_counts(tile, rng, job.record + start * m.k if job.record else NULL)
        elif job.gather == HARD:
            for i in range(tile.rows if job.record else 0):
                job.record[start + i] = <int64_t>tile.first[i]
            if censored:
                complete_censored(m, tile, tile.first, rng)
                censored = False
            labels_to_weights(tile, tile.first)
        if job.gather == SOFT or job.gather == HARD:
            accumulate(m, tile, censored, inform_weights, rng, totals)
        start += tile.rows
    return True


cdef inline void gather(
    const void* context, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* totals,
    Faults* faults,
) noexcept nogil:
    cdef const GatherJob* job = <const GatherJob*>context
    cdef Generator rng
    cdef Tile tile
    lay_out_for(&tile, scratch, job.mixture)
    start_rows(job.rows, &tile)
    seed(&rng, job.key, start)
    gather_rows(job, &tile, start, stop, &rng if job.gather == HARD else NULL, totals, faults)
