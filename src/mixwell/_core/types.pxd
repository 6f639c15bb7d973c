"""The structs that families, tile kernels and drivers share."""
from libc.stdint cimport int64_t, uint64_t

from mixwell._core.maths.counts cimport Law
from mixwell._core.maths.generator cimport Generator

cdef enum:
    LANES = 32  # rows that an inner loop handles at once; tiles are padded to a multiple
    MAX_DIMENSIONS = 64  # NumPy's limit

cdef enum Status:
    OK
    OUTSIDE_DOMAIN
    UNDEFINED
    NO_MEMORY
    INTERRUPTED

cdef enum Output:  # as in outputs.py
    POSTERIOR
    LOG_POSTERIOR
    LOG_DENSITY
    LOGPDF
    MODE
    DRAW
    EXPECTATION
    LOWER_TAIL
    UPPER_TAIL

cdef enum Element:
    ABSENT
    FLOAT64
    FLOAT32
    INT64
    INT32
    UINT8

cdef enum Gather:
    HARD  # statistics of drawn labels, for a Gibbs sweep
    SOFT  # expected statistics and the log likelihood, for EM and gradients
    LIKELIHOOD  # the log likelihood alone, less a constant
    FULL_LIKELIHOOD  # the log likelihood with its constant


cdef struct View:
    # Someone else's array, as rows (numbered in C order over `shape`) of items `step` apart.
    Element element
    char* data
    Py_ssize_t step
    int ndim
    Py_ssize_t shape[MAX_DIMENSIONS]
    Py_ssize_t strides[MAX_DIMENSIONS]


cdef struct Ahead:
    # Memory that a tile will soon read or write, or NULL.
    const char* address
    Py_ssize_t row_step
    Py_ssize_t line_step


cdef struct Tile:
    # A run of rows, small enough to stay in cache. Each buffer is a line of rows, or one line
    # for each column or component, `stride` apart. Inner loops run along the lines.
    Py_ssize_t rows
    Py_ssize_t padded  # the rows past `rows` repeat the last one, with weight 0
    Py_ssize_t capacity
    Py_ssize_t stride
    Py_ssize_t k
    bint single_row  # one long row is wrapped over all lanes, and `k` counts the lines
    bint missing  # some value is NaN
    bint censored  # rows are intervals [values, upper]
    bint labelled  # `known` is in use
    double* values  # a line for each column
    double* upper
    double* size  # trials or exposure
    double* counts
    double* known  # a label, or -1
    double* joint  # a line for each component: log π_j f_j, then masses, then weights
    double* spare  # as large as `joint`
    double* peak  # the largest entry of `joint`
    double* level  # what was taken out of `joint` to keep its digits
    double* top  # Σ exp(joint - peak), over the entries at the peak
    double* rest  # and over the others
    double* first  # free lines
    double* second
    double* work  # the family's own
    Ahead input
    Ahead output


cdef struct Mixture:
    # Given the label, factors are independent. A cell is one factor of one component.
    const Family* family
    Py_ssize_t k
    Py_ssize_t columns
    Py_ssize_t factors
    # Numbers in a cell:
    Py_ssize_t n_parameters
    Py_ssize_t n_constants
    Py_ssize_t n_statistics
    Py_ssize_t n_prior
    Py_ssize_t n_coordinates
    Py_ssize_t n_location  # the leading coordinates; the others describe the variance
    # What the family needs besides:
    Py_ssize_t work_lines  # of a tile
    Py_ssize_t work_numbers  # after those lines, and in `work`
    double* log_weights  # (k,)
    double* parameters  # (k, factors, n_parameters)
    double* scales  # (columns,): β, where the prior's variance scale has a hyperprior
    double* constants  # (k, factors, n_constants), derived from the parameters
    double* work


cdef struct Prior:
    const double* concentration  # (k,)
    const unsigned char* held_weights  # (k,)
    const double* cells  # (k, factors, n_prior)
    const unsigned char* held  # (k, factors, 2): is the location fixed, is the variance
    const double* hyperprior  # (columns, 2): shape and rate of β; or NULL
    bint shared_variance


cdef struct Moments:
    double count
    double mean
    double scatter  # Σ (x - mean)²


cdef struct Family:
    # All that the library knows of a family. Entries that do not apply are NULL.
    const char* name
    double lowest  # the domain starts here
    bint whole  # and holds whole numbers only
    bint up_to_size  # and ends at the row's size
    bint up_to_levels  # or below n_parameters

    # Fill in the sizes, given k and columns, and n_parameters where that is free.
    void (*measure)(Mixture* m) noexcept nogil
    # Derive the constants from the parameters.
    void (*prepare)(Mixture* m) noexcept nogil
    # joint += log f_j(x). Unless `normalised`, a term common to all j may be left out.
    void (*add_log_density)(const Mixture* m, Tile* tile, bint normalised) noexcept nogil
    # log f_j - log f_r for one row far from both. With j = r, NaN if that density is 0.
    double (*log_ratio)(
        const Mixture* m, Tile* tile, Py_ssize_t row, Py_ssize_t j, Py_ssize_t r
    ) noexcept nogil

    # Add the rows to the statistics, with `joint` as weights. What is missing and cannot be
    # left out is drawn, or with no generator averaged over.
    void (*accumulate)(
        const Mixture* m, Tile* tile, Generator* rng, double* statistics
    ) noexcept nogil
    # Add one cell's statistics to another's.
    void (*merge)(const Mixture* m, double* cell, const double* other) noexcept nogil
    # Draw the parameters from their full conditionals, or with no generator move to the modes.
    void (*update)(
        Mixture* m, const Prior* prior, const double* statistics, Generator* rng
    ) noexcept nogil
    # The same for β.
    void (*update_scales)(Mixture* m, const Prior* prior, Generator* rng) noexcept nogil

    # Unconstrained coordinates, (k, factors, n_coordinates). NaN marks a place not in use.
    void (*to_coordinates)(const Mixture* m, const Prior* prior, double* u) noexcept nogil
    void (*from_coordinates)(Mixture* m, const Prior* prior, const double* u) noexcept nogil
    # The log prior: with `jacobian` 1, of the coordinates given β; with 0, of the parameters
    # and β. Writes the gradient of that and of the log likelihood, which expected statistics
    # give (Fisher's identity).
    double (*log_prior)(
        const Mixture* m, const Prior* prior, const double* statistics, double jacobian,
        double* gradient,
    ) noexcept nogil

    # For one column. Overwrite `joint` with log P_j(values <= X <= upper), where those differ.
    void (*log_probability)(const Mixture* m, Tile* tile) noexcept nogil
    # For a continuous family: first += weight * P_j(X <= values), or with `upper` P_j(X > values).
    void (*add_tail)(
        const Mixture* m, Tile* tile, Py_ssize_t j, double weight, bint upper
    ) noexcept nogil
    # log(P_j / f_j(anchor)), at the interval's most probable point. About a mode, that may be NaN.
    double (*log_reach)(
        const Mixture* m, Py_ssize_t j, double low, double high, double size, double* anchor
    ) noexcept nogil
    # A draw from component j within [low, high], or with no generator the mean and variance.
    Moments (*truncated)(
        const Mixture* m, Py_ssize_t j, double low, double high, double size, Generator* rng
    ) noexcept nogil
    # For counts: component j at a size, from which spans.pxd derives the entries for intervals.
    Law (*law)(const Mixture* m, Py_ssize_t j, double size) noexcept nogil
    # For counts: the sum of many such draws.
    double (*truncated_total)(
        const Mixture* m, Py_ssize_t j, double low, double high, double size, double count,
        Generator* rng,
    ) noexcept nogil
    # Add rows of one size, known by their moments, to a cell's statistics.
    void (*absorb)(double* cell, Moments rows, double size) noexcept nogil
    # For a unimodal density: its largest log value, and where that lies.
    double (*summit)(const Mixture* m, Py_ssize_t j, double* location) noexcept nogil


cdef struct Rows:
    View values
    View upper
    View size
    View counts
    View known
    double largest  # size that a value may have
    bint omit  # NaN is a missing cell, not an error
    bint known_inform_weights


cdef struct Faults:
    # The first rows that went wrong, or -1.
    Py_ssize_t undefined_row
    Py_ssize_t bad_row
    Py_ssize_t bad_column


# A task does rows [start, stop) of a job. Jobs that gather statistics add them to `totals`:
# the log likelihood, k label counts, then the cells.
ctypedef void (*Task)(
    const void* job, Py_ssize_t start, Py_ssize_t stop, double* scratch, double* totals,
    Faults* faults,
) noexcept nogil


cdef struct Results:
    Output output
    View out
    View logpdf
    View constants  # what EXPECTATION averages
    uint64_t key  # for DRAW


cdef struct ArrayJob:
    Py_ssize_t k
    bint by_row  # vectorise along each row, not across rows
    View log_density
    const double* log_weights  # (k,), or NULL
    View weights  # broadcast against log_density
    bint signed_sum  # `weights` are logsumexp's factors, and results.out takes the sign
    Results results


cdef struct ScoreJob:
    const Mixture* mixture
    Rows rows
    Results results
    # For averaging over draws, with `mixture` as their pattern:
    Py_ssize_t draws
    const double* log_weights
    const double* parameters
    View logpdf_variance


cdef struct RowJob:
    # Packed rows and results. Pointers that do not apply are NULL.
    Py_ssize_t k
    const double* input  # log densities, or values if `normal`
    const double* log_weights
    const double* normal  # k means, k log heights, k half precisions
    double* posterior
    double* logpdf
    int64_t* labels
    uint64_t key


cdef struct Block:
    # Neighbours in sorted data.
    double low
    double high
    Moments moments
    bint regular  # its rows spread evenly enough for moments to be subtracted


cdef struct GatherJob:
    const Mixture* mixture
    const Rows* rows
    Gather gather
    uint64_t key
    int64_t* record  # each row's label, or for counted rows each component's share; or NULL
    const Block* blocks
    Py_ssize_t block_rows


cdef struct Kernels:
    # What one build of kernels.pyx offers.
    const Family* (*find_family)(const char* name) noexcept nogil
    Task score_array
    Task score
    Task score_tail
    Task average
    Task gather
    Task gather_blocks
    bint (*score_row)(const RowJob* job) noexcept nogil  # False if the row needs a tile


cdef inline Py_ssize_t n_totals(const Mixture* m) noexcept nogil:
    return 1 + m.k + m.k * m.factors * m.n_statistics


cdef inline double* label_counts(const double* totals) noexcept nogil:
    return <double*>totals + 1


cdef inline double* cell_statistics(const Mixture* m, const double* totals) noexcept nogil:
    return <double*>totals + 1 + m.k
