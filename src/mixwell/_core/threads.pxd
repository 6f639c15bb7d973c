from mixwell._core.types cimport Faults, Mixture, Status, Task


cdef struct Team:
    # The threads and memory that one caller's passes run on.
    int workers
    bint interruptible  # now and then take the GIL, to look for Ctrl-C
    double unpolled  # estimated nanoseconds of work since then
    void* memory
    Py_ssize_t capacity
    Faults faults  # of the last pass


cdef struct Work:
    Task task
    const void* job
    Py_ssize_t rows
    Py_ssize_t granule  # chunks are multiples of this
    double row_cost  # estimated nanoseconds
    Py_ssize_t scratch  # numbers that a thread needs
    const Mixture* mixture  # whose totals are gathered, or NULL
    double* totals


cdef Team new_team(int workers, bint interruptible) noexcept nogil
cdef void release(Team* team) noexcept nogil
cdef Status poll(Team* team, double cost) noexcept nogil
cdef Status run(Team* team, const Work* work) noexcept nogil
cdef void merge_totals(const Mixture* m, double* totals, const double* part) noexcept nogil
cdef int raise_for(Status status, const Team* team) except -1
