"""Match the components of each draw to a set of slots at the least total cost."""

import numpy as np

from libc.math cimport INFINITY, log

cdef double HUGE = 1e150  # the product of two such numbers is still finite


cdef inline double mismatch(
    const double* features, const double* centre, const double* precision, Py_ssize_t size
) noexcept nogil:
    """Σ log(1 + z²): a Student loss, which is always finite and takes few logarithms."""
    cdef double total = 0, product = 1, z, term
    cdef Py_ssize_t f
    for f in range(size):
        z = (features[f] - centre[f]) * precision[f]
        term = 1 + z * z
        product *= term if term < HUGE else HUGE
        if product > HUGE:
            total += log(product)
            product = 1
    return total + log(product)


cdef class Matcher:
    """Shortest augmenting paths (Jonker and Volgenant, 1987) on a k by k matrix of costs."""

    cdef Py_ssize_t k
    cdef double[:, ::1] cost  # by slot, then component
    cdef double[::1] price, distance  # by component
    cdef Py_ssize_t[::1] owner, reached_from, queue  # by component

    def __init__(self, Py_ssize_t k):
        self.k = k
        self.cost = np.empty((k, k))
        self.price, self.distance = np.empty((2, k))
        self.owner, self.reached_from, self.queue = np.empty((3, k), dtype=np.intp)

    cdef void solve(self, Py_ssize_t* chosen) noexcept nogil:
        """Write each slot's component to `chosen`."""
        cdef Py_ssize_t slot, j, best
        for j in range(self.k):
            self.owner[j] = -1
            chosen[j] = -1
        # Each component asks for its cheapest slot. Most draws need nothing more.
        for j in range(self.k):
            best = 0
            for slot in range(1, self.k):
                if self.cost[slot, j] < self.cost[best, j]:
                    best = slot
            self.price[j] = self.cost[best, j]
            if chosen[best] < 0:
                chosen[best] = j
                self.owner[j] = best
        for slot in range(self.k):
            if chosen[slot] < 0:
                self.augment(slot, chosen)

    cdef void augment(self, Py_ssize_t start, Py_ssize_t* chosen) noexcept nogil:
        """Fill the slot `start` along the cheapest path to a free component, by Dijkstra."""
        cdef Py_ssize_t slot = start, settled = 0, i, j, nearest, end
        cdef double base = 0, length, shortest
        for j in range(self.k):
            self.queue[j] = j
            self.distance[j] = INFINITY
        while True:
            nearest, shortest = settled, INFINITY
            for i in range(settled, self.k):
                j = self.queue[i]
                length = base + self.cost[slot, j] - self.price[j]
                if length < self.distance[j]:
                    self.distance[j] = length
                    self.reached_from[j] = slot
                if self.distance[j] < shortest:
                    nearest, shortest = i, self.distance[j]
            end = self.queue[nearest]
            self.queue[nearest] = self.queue[settled]
            self.queue[settled] = end
            settled += 1
            if self.owner[end] < 0:
                break
            slot = self.owner[end]
            base = shortest - (self.cost[slot, end] - self.price[end])

        for i in range(settled):
            j = self.queue[i]
            self.price[j] += self.distance[j] - shortest
        while end >= 0:
            slot = self.reached_from[end]
            self.owner[end] = slot
            end, chosen[slot] = chosen[slot], end


def assign(
    const double[:, :, ::1] features, const double[:, ::1] centre, const double[:, ::1] precision
):
    """For each draw and slot, the component to put there: (draws, k, size) -> (draws, k)."""
    cdef Py_ssize_t draws = features.shape[0], k = features.shape[1], size = features.shape[2]
    cdef Py_ssize_t draw, slot, j
    if not (
        centre.shape[0] == precision.shape[0] == k and centre.shape[1] == precision.shape[1] == size
    ):
        raise ValueError(f"centre and precision must have shape ({k}, {size})")
    result = np.empty((draws, k), dtype=np.intp)
    cdef Py_ssize_t[:, ::1] chosen = result
    cdef Matcher matcher = Matcher(k)
    with nogil:
        for draw in range(draws):
            for slot in range(k):
                for j in range(k):
                    matcher.cost[slot, j] = mismatch(
                        &features[draw, j, 0], &centre[slot, 0], &precision[slot, 0], size
                    )
            matcher.solve(&chosen[draw, 0])
    return result
