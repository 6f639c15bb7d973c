"""GIL-free functions over pointers, for `cimport` and for mixwell.h, which documents them."""
from cpython.pycapsule cimport PyCapsule_New
from cpython.pythread cimport NOWAIT_LOCK, PyThread_acquire_lock, PyThread_release_lock
from libc.float cimport DBL_MAX
from libc.math cimport exp, log
from libc.stdint cimport UINT64_MAX

from mixwell._core cimport types
from mixwell._core.chain cimport State, sweep, weights_of
from mixwell._core.dataset cimport Data, Segment, start_segment
from mixwell._core.dispatch cimport kernels
from mixwell._core.families.normal cimport Normal, NormalConstants
from mixwell._core.guard cimport Guard, Guarded
from mixwell._core.maths.generator cimport Generator, next_bits, seed as seed_stream
from mixwell._core.maths.simplex cimport normalise
from mixwell._core.model cimport measure
from mixwell._core.scoring cimport run_array_job, run_score_job
from mixwell._core.threads cimport Team, new_team, release
from mixwell._core.types cimport (
    ABSENT, DRAW, FLOAT64, INT64, LOGPDF, POSTERIOR, ArrayJob, Family, Mixture, Results, RowJob,
    ScoreJob, Status,
)
from mixwell._core.views cimport clear_rows, view_memory

import mixwell
import numpy as np

from mixwell._arguments import check_integer


cdef extern from "include/mixwell.h":
    """
    static mixwell_api table;
    #define FILL(...) table = (mixwell_api){MIXWELL_API_MAJOR, MIXWELL_API_MINOR, __VA_ARGS__}
    """
    ctypedef struct mixwell_api:
        int major
        int minor
    mixwell_api table
    void FILL(...)
    const char* MIXWELL_API_CAPSULE

cdef const Family* NORMAL = kernels.find_family(b"normal")


cdef const char* message(int status) noexcept nogil:
    if status == BAD_ARGUMENT:
        return "a pointer is NULL, a size or a parameter is out of range, or the family is wrong"
    if status == OUTSIDE_DOMAIN:
        return "a value is NaN, infinite, too large or outside the family's domain"
    if status == UNDEFINED:
        return "a row has no posterior: its density is 0, NaN, or infinite under several components"
    if status == NO_MEMORY:
        return "out of memory"
    if status == BUSY:
        return "this Sampler is in use by another thread"
    return "no error" if status == OK else "unknown status"


cdef int public_status(Status status) noexcept nogil:
    """The kernels' own codes are free to change."""
    if status == types.OK:
        return OK
    if status == types.OUTSIDE_DOMAIN:
        return OUTSIDE_DOMAIN
    return UNDEFINED if status == types.UNDEFINED else NO_MEMORY


cdef void seed(uint64_t* rng, uint64_t key, uint64_t stream) noexcept nogil:
    seed_stream(<Generator*>rng, key, stream)


# Scoring. One ordinary row has a kernel of its own; all else is a pass over tiles.

cdef void view_results(Results* results, const RowJob* rows, Py_ssize_t n) noexcept nogil:
    results.key, results.constants.element = rows.key, ABSENT
    view_memory(&results.logpdf, rows.logpdf, FLOAT64, n, 1)
    if rows.labels:
        results.output = DRAW
        view_memory(&results.out, rows.labels, INT64, n, 1)
    else:
        results.output = POSTERIOR if rows.posterior else LOGPDF
        view_memory(&results.out, rows.posterior, FLOAT64, n, rows.k)


cdef Status array_pass(Team* team, const RowJob* rows, Py_ssize_t n) noexcept nogil:
    cdef ArrayJob job
    job.k, job.log_weights = rows.k, rows.log_weights
    job.weights.element, job.signed_sum = ABSENT, False
    view_memory(&job.log_density, rows.input, FLOAT64, n, rows.k)
    view_results(&job.results, rows, n)
    return run_array_job(team, &job, n)


cdef Status normal_pass(Team* team, const RowJob* rows, Py_ssize_t n) noexcept nogil:
    cdef ScoreJob job
    cdef Mixture m = unpack(rows.log_weights, rows.k)
    job.mixture = &m
    clear_rows(&job.rows)
    view_memory(&job.rows.values, rows.input, FLOAT64, n, 1)
    view_results(&job.results, rows, n)
    return run_score_job(team, &job, n)


cdef int score_tiles(const RowJob* rows, Py_ssize_t n) noexcept nogil:
    cdef Team team = new_team(1, False)
    cdef Status status = normal_pass(&team, rows, n) if rows.normal else array_pass(&team, rows, n)
    release(&team)
    if status == types.OK and team.faults.undefined_row >= 0:
        return UNDEFINED
    return public_status(status)


cdef inline int score(RowJob rows, Py_ssize_t n) noexcept nogil:
    if n <= 0 or rows.k <= 0 or not (rows.input and (rows.posterior or rows.logpdf or rows.labels)):
        return OK if n == 0 and rows.k > 0 else BAD_ARGUMENT
    return OK if n == 1 and kernels.score_row(&rows) else score_tiles(&rows, n)


cdef inline int draw(uint64_t* rng, RowJob rows, Py_ssize_t n) noexcept nogil:
    if not rng or n < 0 or rows.k <= 0 or (n and not (rows.input and rows.labels)):
        return BAD_ARGUMENT
    rows.key = next_bits(<Generator*>rng)
    return score(rows, n)


cdef int logsumexp(const double* a, Py_ssize_t n, Py_ssize_t k, double* out) noexcept nogil:
    return score(RowJob(k, a, NULL, NULL, NULL, out, NULL, 0), n)


cdef int posterior(
    const double* log_density, Py_ssize_t n, Py_ssize_t k, const double* log_weights, double* out,
    double* logpdf,
) noexcept nogil:
    return score(RowJob(k, log_density, log_weights, NULL, out, logpdf, NULL, 0), n)


cdef int sample_labels(
    uint64_t* rng, const double* log_density, Py_ssize_t n, Py_ssize_t k,
    const double* log_weights, int64_t* labels,
) noexcept nogil:
    return draw(rng, RowJob(k, log_density, log_weights, NULL, NULL, NULL, labels, 0), n)


# A prepared normal mixture is k, then lines of k numbers: the log weights, three lines for the
# one-row kernel, and the parameters and constants that tiles read.

cdef Py_ssize_t normal_size(Py_ssize_t k) noexcept nogil:
    return 1 + k * (4 + (sizeof(Normal) + sizeof(NormalConstants)) // sizeof(double))


cdef Mixture unpack(const double* lines, Py_ssize_t k) noexcept nogil:
    cdef Mixture m
    m.family, m.k, m.columns, m.scales, m.work = NORMAL, k, 1, NULL, NULL
    measure(&m)
    m.log_weights, m.parameters = <double*>lines, <double*>lines + 4 * k
    m.constants = m.parameters + k * m.n_parameters
    return m


cdef inline RowJob normal_rows(
    const double* mixture, const double* x, double* out, double* logpdf, int64_t* labels
) noexcept nogil:
    cdef Py_ssize_t k = <Py_ssize_t>mixture[0]
    return RowJob(k, x, mixture + 1, mixture + 1 + k, out, logpdf, labels, 0)


cdef bint are_valid(
    Py_ssize_t k, Py_ssize_t columns, const double* weights, const double* mean,
    const double* variance,
) noexcept nogil:
    """By the rules of `Mixture` and `Normal`."""
    cdef Py_ssize_t j
    if k <= 0 or not (weights and mean and variance):
        return False
    for j in range(k * columns):
        if not (abs(mean[j]) <= DBL_MAX and 1e-306 <= variance[j] <= 1e306):
            return False
    for j in range(k):
        if not 0 <= weights[j] <= DBL_MAX:
            return False
    return weights[heaviest(weights, k)] > 0


cdef Py_ssize_t heaviest(const double* weights, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t j, best = 0
    for j in range(k):
        best = j if weights[j] > weights[best] else best
    return best


cdef int normal_prepare(
    double* mixture, Py_ssize_t k, const double* weights, const double* mean, const double* variance
) noexcept nogil:
    if not (mixture and are_valid(k, 1, weights, mean, variance)):
        return BAD_ARGUMENT
    cdef Mixture m = unpack(mixture + 1, k)
    cdef const NormalConstants* constants = <NormalConstants*>m.constants
    cdef double* row = m.log_weights + k
    cdef double total = 0, unit = weights[heaviest(weights, k)]  # so that the sum cannot overflow
    cdef Py_ssize_t j
    mixture[0] = k
    for j in range(k):
        total += weights[j] / unit
        (<Normal*>m.parameters)[j] = Normal(mean[j], variance[j])
    NORMAL.prepare(&m)
    for j in range(k):
        m.log_weights[j], row[j] = log(weights[j] / unit / total), mean[j]
        row[k + j], row[2 * k + j] = constants[j].log_height, constants[j].half_precision
    return OK


cdef int normal_posterior(
    const double* mixture, const double* x, Py_ssize_t n, double* out, double* logpdf
) noexcept nogil:
    return score(normal_rows(mixture, x, out, logpdf, NULL), n) if mixture else BAD_ARGUMENT


cdef int normal_sample_labels(
    uint64_t* rng, const double* mixture, const double* x, Py_ssize_t n, int64_t* labels
) noexcept nogil:
    return draw(rng, normal_rows(mixture, x, NULL, NULL, labels), n) if mixture else BAD_ARGUMENT


# A borrowed sampler

cdef Sampler* borrow_sampler(object sampler) except NULL:
    if not isinstance(sampler, mixwell.Sampler):
        raise TypeError(f"sampler must be a mixwell.Sampler, got {type(sampler).__name__}")
    return <Sampler*>&(<Guard?>sampler._lend()).guarded


cdef Py_ssize_t sampler_components(const Sampler* sampler) noexcept nogil:
    return (<const Guarded*>sampler).k


cdef Py_ssize_t sampler_columns(const Sampler* sampler) noexcept nogil:
    return (<const Guarded*>sampler).columns


cdef int sampler_sweep(
    Sampler* sampler, const double* data, Py_ssize_t n, int64_t* labels
) noexcept nogil:
    cdef Guarded* own = <Guarded*>sampler
    cdef Segment segment
    cdef Data rows = Data(&segment, 1)
    if not (own and data and n > 0):
        return BAD_ARGUMENT
    clear_rows(&segment.rows)
    start_segment(&segment, n)
    view_memory(&segment.rows.values, data, FLOAT64, n, own.columns)
    view_memory(&segment.rows.size, &own.trials if own.trials >= 0 else NULL, FLOAT64, n, 0)
    if not PyThread_acquire_lock(own.lock, NOWAIT_LOCK):
        return BUSY
    own.state.team.interruptible = False
    cdef Status status = sweep(own.state, &rows, &labels)
    own.state.team.interruptible = True
    PyThread_release_lock(own.lock)
    return public_status(status)


cdef int sampler_get_normal(
    Sampler* sampler, double* weights, double* mean, double* variance
) noexcept nogil:
    cdef Guarded* own = <Guarded*>sampler
    cdef Py_ssize_t j
    if not (own and own.family == NORMAL and weights and mean and variance):
        return BAD_ARGUMENT
    if not PyThread_acquire_lock(own.lock, NOWAIT_LOCK):
        return BUSY
    cdef const Normal* cells = <Normal*>own.state.mixture.parameters
    for j in range(own.k):
        weights[j] = exp(own.state.mixture.log_weights[j])
    for j in range(own.k * own.columns):
        mean[j], variance[j] = cells[j].mean, cells[j].variance
    PyThread_release_lock(own.lock)
    return OK


cdef void move_to(
    State* state, const double* weights, const double* mean, const double* variance
) noexcept nogil:
    """As in Python, a shared variance is taken from the heaviest component."""
    cdef Mixture* m = state.mixture
    cdef Normal* cells = <Normal*>m.parameters
    cdef Py_ssize_t j, shared = heaviest(weights, m.k) if state.prior.shared_variance else -1
    for j in range(m.k):
        if not state.prior.held_weights[j]:
            m.log_weights[j] = log(weights[j])
    normalise(weights_of(state))
    for j in range(m.k * m.columns):
        if not state.prior.held[2 * j]:
            cells[j].mean = mean[j]
        if not state.prior.held[2 * j + 1]:
            cells[j].variance = variance[j if shared < 0 else shared * m.columns + j % m.columns]
    NORMAL.prepare(m)


cdef int sampler_set_normal(
    Sampler* sampler, const double* weights, const double* mean, const double* variance
) noexcept nogil:
    cdef Guarded* own = <Guarded*>sampler
    if not (own and own.family == NORMAL):
        return BAD_ARGUMENT
    if not are_valid(own.k, own.columns, weights, mean, variance):
        return BAD_ARGUMENT
    if not PyThread_acquire_lock(own.lock, NOWAIT_LOCK):
        return BUSY
    move_to(own.state, weights, mean, variance)
    PyThread_release_lock(own.lock)
    return OK


# The C compiler checks these against the header.
FILL(
    message, seed, logsumexp, posterior, sample_labels, normal_size, normal_prepare,
    normal_posterior, normal_sample_labels, borrow_sampler, sampler_components, sampler_columns,
    sampler_sweep, sampler_get_normal, sampler_set_normal,
)
_C_API = PyCapsule_New(&table, MIXWELL_API_CAPSULE, NULL)
API_VERSION = table.major, table.minor


cdef object as_word(str name, value):
    return check_integer(name, value, 0, UINT64_MAX)


def generator_state(key, stream=0):
    """The four words that `seed` writes, as an array."""
    cdef uint64_t words[4]
    seed(words, as_word("key", key), as_word("stream", stream))
    return np.array(words, np.uint64)


def numpy_generator(state):
    """A NumPy Generator at a copy of `state`. As `rng`, it repeats the compiled draws in Python."""
    if np.shape(state) != (4,):
        raise ValueError(f"state must be four 64-bit words, got shape {np.shape(state)}")
    words = np.array([as_word("state", word) for word in state], np.uint64)
    bits = np.random.SFC64(0)
    bits.state = bits.state | {"state": {"state": words}}
    return np.random.Generator(bits)
