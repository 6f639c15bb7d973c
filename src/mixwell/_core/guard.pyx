"""A sampler's chain, behind a lock that Python and GIL-free callers both take."""
from cpython.pythread cimport (
    NOWAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock,
)

from mixwell._core.types cimport Mixture


cdef class Guard:
    def __cinit__(self, Chain chain not None, trials):
        cdef const Mixture* m = chain.state.mixture
        self._chain = chain
        self.guarded = Guarded(
            NULL, &chain.state, m.family, m.k, m.columns, -1 if trials is None else trials
        )
        self.guarded.lock = PyThread_allocate_lock()
        if not self.guarded.lock:
            raise MemoryError

    def __dealloc__(self):
        if self.guarded.lock:
            PyThread_free_lock(self.guarded.lock)

    def __enter__(self):
        if not PyThread_acquire_lock(self.guarded.lock, NOWAIT_LOCK):
            raise RuntimeError("this Sampler is in use by another thread; give each thread its own")

    def __exit__(self, _kind, _error, _traceback):
        PyThread_release_lock(self.guarded.lock)

    @property
    def chain(self):
        return self._chain

    @chain.setter
    def chain(self, Chain chain not None):
        self.guarded.state, self._chain = &chain.state, chain
