"""Running a task over rows, on threads that live for one call.

Rows are cut into chunks whose size depends on the job alone. Each chunk has totals of its own,
merged in order, so the number of threads changes no bit. No thread outlives a pass, which
makes forking safe.
"""
from contextvars import ContextVar

from libc.stdint cimport uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memset

from mixwell._core.tiles.layout cimport pad
from mixwell._core.types cimport (
    INTERRUPTED, NO_MEMORY, OK, OUTSIDE_DOMAIN, UNDEFINED, cell_statistics, n_totals,
)

from mixwell._errors import OutsideDomain, UndefinedPosteriorError


cdef extern from "Python.h":
    int PyErr_CheckSignals()
    void PyErr_SetObject(object kind, object exception)

cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    enum: WAIT_LOCK
    PyThread_type_lock PyThread_allocate_lock()
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    void PyThread_release_lock(PyThread_type_lock)
    void PyThread_free_lock(PyThread_type_lock)
    unsigned long PyThread_start_new_thread(void (*)(void*) noexcept nogil, void*)

cdef enum:
    MOST_THREADS = 256
    WAVE_NUMBERS = 262144  # in the totals of one wave's chunks
    # Estimated nanoseconds:
    CHUNK_COST = 40000
    THREAD_COST = 150000  # the least work that repays starting a thread
    POLL_COST = 30000000

# Threads other than the main one see no signals. They stop when this Event is set.
cancellation = ContextVar("cancellation", default=None)


cdef struct Wave:
    # The chunks that run between two looks for Ctrl-C.
    const Work* work
    Py_ssize_t chunk_rows
    Py_ssize_t first
    Py_ssize_t next
    Py_ssize_t end
    int threads
    double* parts
    Py_ssize_t part_size
    PyThread_type_lock lock


cdef struct Worker:
    Wave* wave
    double* scratch
    Faults faults
    PyThread_type_lock running


cdef Team new_team(int workers, bint interruptible) noexcept nogil:
    return Team(min(max(workers, 1), MOST_THREADS), interruptible, 0, NULL, 0, Faults(-1, -1, -1))


cdef void release(Team* team) noexcept nogil:
    free(team.memory)
    team.memory, team.capacity = NULL, 0


cdef double* reserve(Team* team, Py_ssize_t numbers) noexcept nogil:
    """Memory aligned to a cache line, kept for the next pass."""
    if numbers > team.capacity:
        release(team)
        team.memory = malloc(8 * numbers + 64)
        team.capacity = numbers if team.memory else 0
    return <double*>((<uintptr_t>team.memory + 63) & ~(<uintptr_t>63))


cdef Status look_for_interrupt() noexcept with gil:
    """Leaves the exception pending, for `raise_for`."""
    try:  # `is_set` is Python code, in which a signal's handler may run and raise
        event = cancellation.get()
        if event is None or not event.is_set():
            return INTERRUPTED if PyErr_CheckSignals() else OK
        failure = KeyboardInterrupt()
    except BaseException as error:
        failure = error
    PyErr_SetObject(type(failure), failure)
    return INTERRUPTED


cdef Status poll(Team* team, double cost) noexcept nogil:
    team.unpolled += cost
    if team.unpolled < <double>POLL_COST or not team.interruptible:
        return OK
    team.unpolled = 0
    return look_for_interrupt()


cdef int raise_for(Status status, const Team* team) except -1:
    if status == NO_MEMORY:
        raise MemoryError
    if status == OUTSIDE_DOMAIN:
        raise OutsideDomain(team.faults.bad_row, team.faults.bad_column)
    if status == UNDEFINED:
        raise UndefinedPosteriorError("an observation has density 0 under every component")
    return -1 if status == INTERRUPTED else 0


cdef void merge_totals(const Mixture* m, double* totals, const double* part) noexcept nogil:
    cdef Py_ssize_t i, size = m.n_statistics
    for i in range(1 + m.k):
        totals[i] += part[i]
    for i in range(m.k * m.factors):
        m.family.merge(
            m, cell_statistics(m, totals) + i * size, cell_statistics(m, part) + i * size
        )


cdef void keep_first(Faults* faults, Faults found) noexcept nogil:
    if found.undefined_row >= 0 and not 0 <= faults.undefined_row < found.undefined_row:
        faults.undefined_row = found.undefined_row
    if found.bad_row >= 0 and not 0 <= faults.bad_row < found.bad_row:
        faults.bad_row, faults.bad_column = found.bad_row, found.bad_column


cdef void do_chunks(Worker* worker, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef const Wave* wave = worker.wave
    cdef const Work* work = wave.work
    cdef Py_ssize_t chunk
    cdef double* part
    cdef Faults found
    for chunk in range(start, stop):
        part, found = wave.parts + (chunk - wave.first) * wave.part_size, Faults(-1, -1, -1)
        memset(part, 0, 8 * wave.part_size)
        work.task(
            work.job, chunk * wave.chunk_rows, min((chunk + 1) * wave.chunk_rows, work.rows),
            worker.scratch, part, &found,
        )
        keep_first(&worker.faults, found)


cdef void share_chunks(Worker* worker) noexcept nogil:
    """Claim ever shorter runs of chunks: long ones keep threads off each other's pages."""
    cdef Wave* wave = worker.wave
    cdef Py_ssize_t start = -1, stop = 0
    while start < stop:
        PyThread_acquire_lock(wave.lock, WAIT_LOCK)
        start = wave.next
        stop = wave.next = start + (wave.end - start + 2 * wave.threads - 1) // (2 * wave.threads)
        PyThread_release_lock(wave.lock)
        do_chunks(worker, start, stop)


cdef void assist(void* worker) noexcept nogil:
    share_chunks(<Worker*>worker)
    PyThread_release_lock((<Worker*>worker).running)


cdef bint start_thread(Worker* worker) noexcept nogil:
    worker.running = PyThread_allocate_lock()
    if not worker.running:
        return False
    PyThread_acquire_lock(worker.running, WAIT_LOCK)
    if PyThread_start_new_thread(assist, worker) != <unsigned long>-1:
        return True
    PyThread_free_lock(worker.running)
    return False


cdef void run_wave(Wave* wave, double* scratch, Faults* faults) noexcept nogil:
    """If the system refuses a thread, the others do its share."""
    cdef Worker workers[MOST_THREADS]
    cdef int i, started = 1
    for i in range(wave.threads):
        workers[i] = Worker(wave, scratch + i * pad(wave.work.scratch), Faults(-1, -1, -1), NULL)
    wave.lock = PyThread_allocate_lock() if wave.threads > 1 else NULL
    if wave.lock:
        while started < wave.threads and start_thread(&workers[started]):
            started += 1
        share_chunks(&workers[0])
        for i in range(1, started):
            PyThread_acquire_lock(workers[i].running, WAIT_LOCK)
            PyThread_free_lock(workers[i].running)
        PyThread_free_lock(wave.lock)
    else:
        do_chunks(&workers[0], wave.first, wave.end)
    for i in range(started):
        keep_first(faults, workers[i].faults)


cdef Status run(Team* team, const Work* work) noexcept nogil:
    """Do the work, adding to its totals. A row with no posterior is left in `team.faults`."""
    cdef Wave wave
    cdef Py_ssize_t chunk, n_chunks, wave_chunks, scratch_size
    wave.work, wave.end = work, 0
    wave.part_size = (n_totals(work.mixture) + 7) & -8 if work.mixture else 0
    # Clearing and merging a chunk's totals must cost little beside its rows.
    cdef double chunk_cost = max(<double>CHUNK_COST, 20.0 * wave.part_size)
    wave.chunk_rows = work.granule * (1 + <Py_ssize_t>(chunk_cost / (work.row_cost * work.granule)))
    chunk_cost = work.row_cost * min(wave.chunk_rows, work.rows) + 100
    n_chunks = (work.rows + wave.chunk_rows - 1) // wave.chunk_rows
    wave.threads = <int>min(team.workers, n_chunks, 1 + n_chunks * chunk_cost / <double>THREAD_COST)
    wave_chunks = min(
        <Py_ssize_t>(wave.threads * (<double>POLL_COST / chunk_cost)),
        WAVE_NUMBERS // max(wave.part_size, 1),
    )
    wave_chunks = min(max(wave_chunks, wave.threads), n_chunks)
    scratch_size = wave.threads * pad(work.scratch)

    cdef double* scratch = reserve(team, scratch_size + wave_chunks * wave.part_size + 1)
    if not scratch:
        return NO_MEMORY
    wave.parts = scratch + scratch_size
    team.faults = Faults(-1, -1, -1)
    while wave.end < n_chunks:
        wave.first = wave.next = wave.end
        wave.end = min(wave.first + wave_chunks, n_chunks)
        run_wave(&wave, scratch, &team.faults)
        if team.faults.bad_row >= 0:
            return OUTSIDE_DOMAIN
        for chunk in range(wave.end - wave.first if work.mixture else 0):
            merge_totals(work.mixture, work.totals, wave.parts + chunk * wave.part_size)
        if poll(team, (wave.end - wave.first) * chunk_cost / wave.threads):
            return INTERRUPTED
    return OK
