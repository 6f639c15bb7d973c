"""Scoring passes over NumPy arrays. The stub describes the arguments."""
cimport numpy as cnp
from libc.math cimport INFINITY, log, log1p
from libc.stdint cimport uint64_t

from mixwell._core.dispatch cimport kernels
from mixwell._core.maths.elementary cimport rounding_error, vector_log_ratio
from mixwell._core.model cimport Model, row_cost
from mixwell._core.threads cimport Work, new_team, raise_for, release, run
from mixwell._core.tiles.layout cimport LONG_TILE, average_scratch, mixture_tile_size, tile_size
from mixwell._core.types cimport (
    ABSENT, EXPECTATION, LANES, LOG_DENSITY, LOGPDF, MODE, POSTERIOR, Mixture, Output, Results,
    Task,
)
from mixwell._core.views cimport (
    require_result, view_each, view_like, view_lines, view_observations, view_rows,
)

import numpy as np

cnp.import_array()

cdef enum:
    BRIEF = 2000  # numbers that take less time to score than the GIL takes to come back


cdef Work array_work(ArrayJob* job, Py_ssize_t rows) noexcept nogil:
    cdef bint rows_adjacent = 0 < job.log_density.strides[job.log_density.ndim - 1] <= 8
    job.by_row = job.results.output != MODE and (
        rows * (job.k + 4 * LANES) < LANES * job.k  # a tile would be mostly padding
        or job.k > (4096 if rows_adjacent else 96)
    )
    return Work(
        kernels.score_array, job, rows, 1 if job.by_row else LONG_TILE, 1 + job.k,
        tile_size(job.k, 0, job.by_row), NULL, NULL,
    )


cdef Work score_work(const ScoreJob* job, Py_ssize_t rows) noexcept nogil:
    cdef double cost = row_cost(job.mixture, &job.rows)
    cdef Task task = kernels.score_tail if job.results.output > EXPECTATION else kernels.score
    return Work(
        task, job, rows, LONG_TILE if cost < 1e4 else LANES, cost,
        mixture_tile_size(job.mixture), NULL, NULL,
    )


cdef Status run_array_job(Team* team, ArrayJob* job, Py_ssize_t rows) noexcept nogil:
    cdef Work work = array_work(job, rows)
    return run(team, &work)


cdef Status run_score_job(Team* team, const ScoreJob* job, Py_ssize_t rows) noexcept nogil:
    cdef Work work = score_work(job, rows)
    return run(team, &work)


cdef Py_ssize_t first_undefined(Work work, int workers) except -2:
    """Do the work, and return its first row with no posterior."""
    cdef Team team = new_team(workers, True)
    cdef Status status
    if work.rows * work.row_cost < <double>BRIEF:
        status = run(&team, &work)
    else:
        with nogil:
            status = run(&team, &work)
    release(&team)
    raise_for(status, &team)
    return team.faults.undefined_row


cdef int view_results(
    Results* results, Output output, out, logpdf, Py_ssize_t rows, int axis, Py_ssize_t k
) except -1:
    results.output, results.constants.element = output, ABSENT
    if output <= LOG_DENSITY:
        view_like(&results.out, out, rows, axis, k)
    else:
        view_each(&results.out, out, rows)
    view_each(&results.logpdf, logpdf, rows)
    require_result(&results.out, out)
    return require_result(&results.logpdf, logpdf)


cdef Py_ssize_t view_array(ArrayJob* job, cnp.ndarray array, int axis, weights) except -1:
    if not 0 <= axis < cnp.PyArray_NDIM(array) or cnp.PyArray_DIM(array, axis) == 0:
        raise ValueError(f"axis {axis} holds no components")
    cdef Py_ssize_t rows = view_rows(&job.log_density, array, axis)
    job.k, job.log_weights, job.signed_sum = cnp.PyArray_DIM(array, axis), NULL, False
    view_like(&job.weights, weights, rows, axis, job.k)
    return rows


cdef const double* numbers_of(cnp.ndarray array, Py_ssize_t size) except? NULL:
    if not (
        cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISCARRAY_RO(array)
        and cnp.PyArray_SIZE(array) == size
    ):
        raise ValueError(f"expected {size} contiguous float64 numbers")
    return <const double*>cnp.PyArray_DATA(array)


cdef bint to_log_weights(double* weights, Py_ssize_t k) noexcept nogil:
    """Normalise and take logs in place, if the weights are valid."""
    cdef Py_ssize_t j, top = 0
    for j in range(k):
        if not 0 <= weights[j] < INFINITY:
            return False
        top = j if weights[j] > weights[top] else top
    cdef double share, rest = 0, lost = 0, heaviest = weights[top]
    if heaviest == 0:
        return False
    for j in range(k):
        share = 0 if j == top else weights[j] / heaviest
        lost += rounding_error(rest, share)
        rest += share
    cdef double log_heaviest = log(heaviest), log_total = log1p(rest + lost)
    for j in range(k):
        weights[j] = vector_log_ratio(weights[j], heaviest, log_heaviest) - log_total
    return True


cdef cnp.ndarray copy_of_vector(vector, cnp.npy_intp k):
    """A float64 copy of k plain numbers, or None for anything else."""
    cdef cnp.ndarray copy
    cdef Py_ssize_t j
    if type(vector) is cnp.ndarray:
        if cnp.PyArray_NDIM(vector) != 1 or cnp.PyArray_SIZE(vector) != k:
            return None
        if not cnp.PyArray_CanCastSafely(cnp.PyArray_TYPE(vector), cnp.NPY_DOUBLE):
            return None
        return cnp.PyArray_Cast(vector, cnp.NPY_DOUBLE)
    if not (type(vector) is list or type(vector) is tuple) or len(vector) != k:
        return None
    copy = cnp.PyArray_EMPTY(1, &k, cnp.NPY_DOUBLE, 0)
    for j, number in enumerate(tuple(vector)[:k]):
        if not (isinstance(number, float) or (type(number) is int and 0 <= number < 1e300)):
            return None
        (<double*>cnp.PyArray_DATA(copy))[j] = number
    return copy


def plain_log_weights(weights, Py_ssize_t k):
    cdef cnp.ndarray copy = copy_of_vector(weights, k) if k > 0 else None
    if copy is not None and to_log_weights(<double*>cnp.PyArray_DATA(copy), k):
        return copy
    return None


def score_array(
    cnp.ndarray log_density not None, int axis, log_weights, weights, Output output, out, logpdf,
    uint64_t key, int workers,
):
    cdef ArrayJob job
    cdef Py_ssize_t rows = view_array(&job, log_density, axis, weights)
    if output >= EXPECTATION:
        raise ValueError("expectations and tails need a model")
    if log_weights is not None:
        job.log_weights = numbers_of(log_weights, job.k)
    view_results(&job.results, output, out, logpdf, rows, axis, job.k)
    job.results.key = key
    return first_undefined(array_work(&job, rows), workers)


def signed_log_sum(cnp.ndarray a not None, int axis, b not None, out, sign, int workers):
    cdef ArrayJob job
    cdef Py_ssize_t rows = view_array(&job, a, axis, b)
    job.signed_sum = True
    view_results(&job.results, LOGPDF, sign, out, rows, axis, job.k)
    first_undefined(array_work(&job, rows), workers)


def score(
    Model model not None, values, upper, size, bint omit, Output output, cnp.ndarray out,
    logpdf=None, constants=None, uint64_t key=0, int workers=1,
):
    cdef ScoreJob job
    cdef const Mixture* m = &model.mixture
    cdef Py_ssize_t rows = view_observations(&job.rows, m, values, upper, size, None, omit)
    cdef int axis = 0 if out is None else cnp.PyArray_NDIM(out) - 1
    view_results(&job.results, output, out, logpdf, rows, axis, m.k)
    if output > EXPECTATION and not m.family.add_tail:
        raise ValueError("this family has no tails")
    if output == EXPECTATION and constants is None:
        raise ValueError("an expectation needs constants")
    view_lines(&job.results.constants, constants, rows, m.k)
    job.mixture, job.results.key = m, key
    return first_undefined(score_work(&job, rows), workers)


def average(
    Model model not None, log_weights, parameters, values, upper, size, bint omit,
    cnp.ndarray posterior, logpdf, logpdf_variance, labels=None, int workers=1,
):
    cdef ScoreJob job
    cdef const Mixture* m = &model.mixture
    cdef Py_ssize_t rows = view_observations(&job.rows, m, values, upper, size, labels, omit)
    cdef int axis = 0 if posterior is None else cnp.PyArray_NDIM(posterior) - 1
    view_results(&job.results, POSTERIOR, posterior, logpdf, rows, axis, m.k)
    view_each(&job.logpdf_variance, logpdf_variance, rows)
    require_result(&job.logpdf_variance, logpdf_variance)
    log_weights = np.ascontiguousarray(log_weights, np.float64)
    parameters = np.ascontiguousarray(parameters, np.float64)
    job.mixture, job.draws = m, max(log_weights.size // m.k, 1)
    job.log_weights = numbers_of(log_weights, job.draws * m.k)
    job.parameters = numbers_of(parameters, job.draws * model.parameters.size)
    cdef double cost = job.draws * row_cost(m, &job.rows)
    cdef Py_ssize_t granule = LONG_TILE if cost < 1e6 else LANES
    return first_undefined(
        Work(kernels.average, &job, rows, granule, cost, average_scratch(m), NULL, NULL), workers
    )
