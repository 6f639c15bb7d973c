"""An exact label pass over sorted data that evaluates few of the rows.

Over a block of neighbours, the posterior w(x) is split as (1 - g) s + g r(x), where the shares
s do not depend on x. Geometric skips choose the rows that fall in the gap g, and only those are
evaluated, to be drawn from r(x) ∝ w(x) - (1 - g) s. The others compare random bits with s, and
the dominant component takes what is left through the block's stored moments. Where it has the
only share, they are not even read.
"""
from libc.math cimport INFINITY, floor, log1p
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from mixwell._core.maths.elementary cimport larger, log_with_excess, smaller, vector_exp
from mixwell._core.maths.generator cimport Generator, keyed_bits, next_bits, seed, unit_interval
from mixwell._core.tiles.gathering cimport accumulate, gather_rows
from mixwell._core.tiles.joint cimport log_densities, log_joint, start_rows
from mixwell._core.tiles.labels cimport labels_to_weights
from mixwell._core.tiles.layout cimport lay_out_for, padded_rows, set_rows
from mixwell._core.tiles.lines cimport Sums, copy, fill, fold, moments_of
from mixwell._core.tiles.prefetch cimport prefetch
from mixwell._core.tiles.softmax cimport exponentiate, find_peaks, to_posterior
from mixwell._core.types cimport (
    LANES, Ahead, Block, Faults, GatherJob, Mixture, Tile, cell_statistics, label_counts,
)

cdef extern from *:
    const double LEAST_SHARE "0.003"  # a rarer label is cheaper to find among the gap's rows
    const double WIDEST_GAP "0.15"  # past this, evaluating every row is cheaper
    const double TICKETS "2147483648.0"  # a row's ticket is a whole number below this


cdef struct Pass:
    const GatherJob* job
    const Mixture* mixture
    const double* values
    double* totals
    Generator rng
    Tile direct  # for blocks that are evaluated in full
    Tile bounds  # a row for each block: `spare` ends up holding (1 - g) s
    Tile gaps  # the rows that wait to be evaluated
    Py_ssize_t* gap_rows  # where in the data they lie
    Py_ssize_t* gap_blocks  # and in `bounds`
    int32_t* tickets  # of one block's rows; -1 for those in the gap
    double waits[LANES]  # Exponential(1) draws
    Py_ssize_t waits_left


cdef inline void bound_posterior(
    const Mixture* m, const Block* blocks, Tile* tile
) noexcept nogil:
    """spare = lower bounds on each component's posterior probability over each block."""
    cdef Py_ssize_t i, j, at, rows = padded_rows(tile)
    cdef double location = 0, summit, left, right, least, slack
    cdef double* low = tile.upper
    cdef double* high = tile.values
    cdef double* total = tile.top
    for i in range(rows):
        low[i] = tile.values[i] = blocks[min(i, tile.rows - 1)].low
    log_densities(m, tile)
    copy(tile.spare, tile.joint, m.k * tile.stride)
    for i in range(rows):
        high[i] = blocks[min(i, tile.rows - 1)].high
    log_densities(m, tile)
    # A unimodal density is least at an end, and greatest there unless the mode lies between.
    for j in range(m.k):
        summit, at = m.family.summit(m, j, &location), j * tile.stride
        for i in range(rows):
            left, right = tile.spare[at + i], tile.joint[at + i]
            tile.spare[at + i] = m.log_weights[j] + smaller(left, right)
            tile.joint[at + i] = m.log_weights[j] + (
                summit if (low[i] <= location) & (location <= high[i]) else larger(left, right)
            )
    find_peaks(tile)
    fill(total, 0, rows)
    for j in range(m.k):
        at = j * tile.stride
        for i in range(rows):
            tile.joint[at + i] = vector_exp(tile.joint[at + i] - tile.peak[i])
            total[i] += tile.joint[at + i]
    for j in range(m.k):
        at = j * tile.stride
        for i in range(rows):
            # The slack covers rounding, which grows with the size of the log densities.
            slack = 1e-12 * (m.k + larger(tile.peak[i], -tile.peak[i]))
            least = vector_exp(tile.spare[at + i] - tile.peak[i])
            least /= least + (total[i] - tile.joint[at + i]) + slack
            tile.spare[at + i] = least * (1 - slack) if slack < 1 else 0


cdef inline double choose_shares(
    double* shares, Py_ssize_t k, Py_ssize_t stride, Py_ssize_t* dominant
) noexcept nogil:
    """Lower the bounds to (1 - g) s, with s in whole tickets, and return the gap g."""
    cdef Py_ssize_t j, top = 0
    cdef double covered = 0, minor = 0
    for j in range(k):
        if shares[j * stride] >= LEAST_SHARE:
            covered += shares[j * stride] - 2 / TICKETS
            top = j if shares[j * stride] > shares[top * stride] else top
        else:
            shares[j * stride] = 0
    for j in range(k):
        if j != top and shares[j * stride] > 0:
            shares[j * stride] = floor(shares[j * stride] / covered * TICKETS) * covered / TICKETS
            minor += shares[j * stride]
    shares[top * stride] = covered - minor
    dominant[0] = top
    return 1 - covered


cdef inline double next_wait(Pass* p) noexcept nogil:
    cdef uint64_t key
    cdef double u
    cdef Py_ssize_t i
    if p.waits_left == 0:
        key, p.waits_left = next_bits(&p.rng), LANES
        for i in range(LANES):
            u = unit_interval(keyed_bits(key, i) | 2048)
            p.waits[i] = -log_with_excess(u, u - 1)
    p.waits_left -= 1
    return p.waits[p.waits_left]


cdef inline void settle_gaps(Pass* p) noexcept nogil:
    """Evaluate the waiting rows, and draw their labels from r(x)."""
    cdef const Mixture* m = p.mixture
    cdef Tile* tile = &p.gaps
    cdef uint64_t key = next_bits(&p.rng)
    cdef Py_ssize_t i, j
    cdef double* labels = tile.first
    cdef double* target = tile.second
    cdef double* total = tile.top
    cdef double* line
    cdef const double* shares
    set_rows(tile, tile.rows)
    for i in range(tile.rows, tile.padded):
        tile.values[i], p.gap_blocks[i] = tile.values[0], p.gap_blocks[0]
    log_joint(m, tile, False, True)
    exponentiate(tile)
    to_posterior(tile, NULL, True)
    fill(total, 0, padded_rows(tile))
    for j in range(m.k):
        line, shares = tile.joint + j * tile.stride, p.bounds.spare + j * p.bounds.stride
        for i in range(padded_rows(tile)):
            total[i] += larger(line[i] - shares[p.gap_blocks[i]], 0)
            line[i] = total[i]
    for i in range(padded_rows(tile)):
        labels[i], target[i] = 0, total[i] * unit_interval(keyed_bits(key, i))
    for j in range(m.k - 1):
        line = tile.joint + j * tile.stride
        for i in range(padded_rows(tile)):
            labels[i] += 1 if line[i] <= target[i] else 0
    for i in range(tile.rows if p.job.record else 0):
        p.job.record[p.gap_rows[i]] = <int64_t>labels[i]
    labels_to_weights(tile, labels)
    accumulate(m, tile, False, True, &p.rng, p.totals)
    tile.rows = 0


cdef inline Sums ticket_sums(
    const double* x, const int32_t* tickets, Py_ssize_t rows, double centre, uint32_t lowest,
    uint32_t count,
) noexcept nogil:
    """Centred sums of the rows that hold one of `count` tickets from `lowest` on."""
    cdef double counts[LANES]
    cdef double linear[LANES]
    cdef double square[LANES]
    cdef double offset, chosen
    cdef Ahead next_block = Ahead(<const char*>(x + rows), 8, 0)  # it is likely contested too
    cdef Py_ssize_t start, i
    for i in range(LANES):
        counts[i] = linear[i] = square[i] = 0
    for start from 0 <= start < rows by LANES:
        prefetch(next_block, start, 0)
        for i in range(LANES):
            chosen = <int32_t>(<uint32_t>tickets[start + i] - lowest < count)
            offset = chosen * (x[start + i] - centre)
            counts[i] += chosen
            linear[i] += offset
            square[i] += offset * offset
    return Sums(fold(counts), fold(linear), fold(square))


cdef inline void give(Pass* p, Py_ssize_t j, Sums sums, double centre) noexcept nogil:
    cdef const Mixture* m = p.mixture
    label_counts(p.totals)[j] += sums.count
    m.family.absorb(cell_statistics(m, p.totals) + j * m.n_statistics, moments_of(sums, centre), 1)


cdef inline void share_block(
    Pass* p, const Block* block, Py_ssize_t index, Py_ssize_t first, Py_ssize_t dominant,
    double gap,
) noexcept nogil:
    """Label the block at row `index` of p.bounds, whose data start at row `first`."""
    cdef Py_ssize_t i, j, rows = p.job.block_rows & -LANES, stride = p.bounds.stride
    cdef const double* shares = p.bounds.spare + index
    cdef const double* x = p.values + first
    cdef int64_t* record = p.job.record + first if p.job.record else NULL
    cdef double offset, centre = block.moments.mean
    cdef Sums taken, left = Sums(rows, 0, block.moments.scatter)
    cdef uint32_t count, lowest = 0
    cdef uint64_t bits, key = next_bits(&p.rng)
    cdef int32_t* tickets = p.tickets
    cdef bint contested = shares[dominant * stride] < 1 - gap - 0.5 * LEAST_SHARE
    for i in range(rows // 2 if contested else 0):
        bits = keyed_bits(key, i)
        tickets[i], tickets[rows // 2 + i] = bits >> 33, <uint32_t>bits >> 1
    for i in range(rows if record else 0):
        record[i] = dominant

    cdef double wait = next_wait(p), pace = INFINITY, position
    if wait < 2 * gap * rows:  # else the first skip passes the block, as -log(1 - g) < 2 g
        pace = -1 / log1p(-gap)
    position = floor(wait * pace)
    while position < rows:
        i = <Py_ssize_t>position
        tickets[i], offset = -1, x[i] - centre
        left = Sums(left.count - 1, left.linear - offset, left.square - offset * offset)
        j = p.gaps.rows
        p.gaps.values[j], p.gap_rows[j], p.gap_blocks[j] = x[i], first + i, index
        p.gaps.rows += 1
        if p.gaps.rows == p.gaps.capacity:
            settle_gaps(p)
        position += 1 + floor(next_wait(p) * pace)

    for j in range(p.mixture.k if contested else 0):
        if j == dominant or shares[j * stride] == 0:
            continue
        count = <uint32_t>(shares[j * stride] / (1 - gap) * TICKETS + 0.5)
        taken = ticket_sums(x, tickets, rows, centre, lowest, count)
        give(p, j, taken, centre)
        left = Sums(
            left.count - taken.count, left.linear - taken.linear, left.square - taken.square
        )
        for i in range(rows if record else 0):
            record[i] = j if <uint32_t>tickets[i] - lowest < count else record[i]
        lowest += count
    give(p, dominant, left, centre)


cdef inline void gather_blocks(
    const void* context, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* totals,
    Faults* faults,
) noexcept nogil:
    cdef const GatherJob* job = <const GatherJob*>context
    cdef const Mixture* m = job.mixture
    cdef const Block* blocks
    cdef Py_ssize_t i, dominant = 0, size = job.block_rows
    cdef double gap
    cdef Pass p
    p.job, p.mixture, p.totals, p.waits_left = job, m, totals, 0
    p.values = <const double*>job.rows.values.data
    seed(&p.rng, job.key, start)
    scratch += lay_out_for(&p.direct, scratch, m)
    scratch += lay_out_for(&p.bounds, scratch, m)
    scratch += lay_out_for(&p.gaps, scratch, m)
    p.gap_rows = <Py_ssize_t*>scratch
    p.gap_blocks = <Py_ssize_t*>(scratch + p.gaps.stride)
    p.tickets = <int32_t*>(scratch + 2 * p.gaps.stride)
    start_rows(job.rows, &p.direct)
    p.bounds.size = p.gaps.size = p.direct.size
    p.gaps.rows = 0

    while stop - start >= size:
        blocks = job.blocks + start // size
        set_rows(&p.bounds, (stop - start) // size)
        bound_posterior(m, blocks, &p.bounds)
        for i in range(p.bounds.rows):
            gap = choose_shares(p.bounds.spare + i, m.k, p.bounds.stride, &dominant)
            if blocks[i].regular and gap < WIDEST_GAP:
                share_block(&p, blocks + i, i, start, dominant, gap)
            elif not gather_rows(job, &p.direct, start, start + size, &p.rng, totals, faults):
                return
            start += size
        if p.gaps.rows:
            settle_gaps(&p)
    gather_rows(job, &p.direct, start, stop, &p.rng, totals, faults)
