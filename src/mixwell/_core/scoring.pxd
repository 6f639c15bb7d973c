from mixwell._core.threads cimport Team
from mixwell._core.types cimport ArrayJob, ScoreJob, Status


cdef Status run_array_job(Team* team, ArrayJob* job, Py_ssize_t rows) noexcept nogil
cdef Status run_score_job(Team* team, const ScoreJob* job, Py_ssize_t rows) noexcept nogil
