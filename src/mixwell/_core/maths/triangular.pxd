"""Small dense algebra on lower triangles, stored by rows in d-by-d arrays."""
from libc.math cimport sqrt

from mixwell._core.maths.elementary cimport larger


cdef inline void add_scaled(
    double* y, double a, const double* x, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        y[i] += a * x[i]


cdef inline double dot(const double* x, const double* y, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += x[i] * y[i]
    return total


cdef inline void add_outer(
    double* matrix, double a, const double* x, Py_ssize_t d
) noexcept nogil:
    """matrix += a x x', in the lower triangle."""
    cdef Py_ssize_t row
    for row in range(d):
        add_scaled(matrix + row * d, a * x[row], x, row + 1)


cdef inline void cholesky(double* matrix, Py_ssize_t d) noexcept nogil:
    """Factor in place. A pivot that rounding has consumed is raised to the level of that noise."""
    cdef Py_ssize_t a, b, c
    cdef double pivot, noise
    for a in range(d):
        # Column a is gathered in the unused upper triangle, where it is contiguous.
        for b in range(a + 1, d):
            matrix[a * d + b] = matrix[b * d + a]
        noise = larger(1e-13 * matrix[a * d + a], 1e-300)
        for c in range(a):
            add_scaled(matrix + a * d + a, -matrix[a * d + c], matrix + c * d + a, d - a)
        pivot = sqrt(larger(matrix[a * d + a], noise))
        matrix[a * d + a] = pivot
        for b in range(a + 1, d):
            matrix[a * d + b] /= pivot
            matrix[b * d + a] = matrix[a * d + b]
    for a in range(d):
        for b in range(a + 1, d):
            matrix[a * d + b] = 0


cdef inline void solve(
    const double* lower, double* x, Py_ssize_t d
) noexcept nogil:
    """x = inverse(lower) x."""
    cdef Py_ssize_t a
    for a in range(d):
        x[a] = (x[a] - dot(lower + a * d, x, a)) / lower[a * d + a]


cdef inline void solve_transposed(
    const double* lower, double* x, Py_ssize_t d, Py_ssize_t size
) noexcept nogil:
    """x = inverse(lower') x, for the leading `size` rows and columns."""
    cdef Py_ssize_t a
    for a in reversed(range(size)):
        x[a] /= lower[a * d + a]
        add_scaled(x, -x[a], lower + a * d, a)


cdef inline void invert(const double* lower, double* inverse, Py_ssize_t d) noexcept nogil:
    cdef Py_ssize_t a, b
    for a in range(d):
        for b in range(d):
            inverse[a * d + b] = 0
        inverse[a * d + a] = 1 / lower[a * d + a]
        for b in range(a):
            add_scaled(
                inverse + a * d, -lower[a * d + b] * inverse[a * d + a], inverse + b * d, b + 1
            )


cdef inline void gram(const double* lower, double* product, Py_ssize_t d) noexcept nogil:
    """product = lower' lower, in full."""
    cdef Py_ssize_t a, b
    for a in range(d):
        for b in range(a + 1):
            product[a * d + b] = 0
        for b in range(a, d):
            add_scaled(product + a * d, lower[b * d + a], lower + b * d, a + 1)
        for b in range(a):
            product[b * d + a] = product[a * d + b]
