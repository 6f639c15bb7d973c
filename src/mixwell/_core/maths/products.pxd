"""Matrix products, in blocks whose running sums stay in registers."""

cdef extern from *:
    enum:
        STRIP  # the width at which four running sums fit in registers; the build sets it


cdef struct Strips:
    double a[STRIP]
    double b[STRIP]
    double c[STRIP]
    double d[STRIP]


cdef inline void multiply(
    Strips* z, const double* left, Py_ssize_t row_step, Py_ssize_t step, const double* right,
    Py_ssize_t stride, Py_ssize_t depth, Py_ssize_t width,
) noexcept nogil:
    """z = left (4 by depth) times right (depth by width). `width` must be a constant."""
    cdef Py_ssize_t i
    for i in range(width):
        z.a[i] = z.b[i] = z.c[i] = z.d[i] = 0
    # With a trip count in sight, GCC would vectorise this loop and not the inner one.
    cdef const double* end = right + depth * stride
    while right != end:
        for i in range(width):
            z.a[i] += left[0] * right[i]
            z.b[i] += left[row_step] * right[i]
            z.c[i] += left[2 * row_step] * right[i]
            z.d[i] += left[3 * row_step] * right[i]
        left += step
        right += stride


cdef inline void subtract_half_squares(
    double* result, const double* lower, const double* lines, Py_ssize_t stride, Py_ssize_t d
) noexcept nogil:
    """result -= |lower x|² / 2 for a strip of columns x. Three rows of zeros follow `lower`."""
    cdef double squares[STRIP]
    cdef Strips z
    cdef Py_ssize_t a, i
    for i in range(STRIP):
        squares[i] = 0
    for a in range(0, d, 4):
        multiply(&z, lower + a * d, d, 1, lines, stride, min(a + 4, d), STRIP)
        for i in range(STRIP):
            squares[i] += (z.a[i] * z.a[i] + z.b[i] * z.b[i]) + (z.c[i] * z.c[i] + z.d[i] * z.d[i])
    for i in range(STRIP):
        result[i] -= 0.5 * squares[i]


cdef inline Py_ssize_t row_length(Py_ssize_t d) noexcept nogil:
    """Rows for `add_gram` are padded to whole strips, and long ones out of each other's way."""
    return (d + 7) & -8 if d <= 24 else ((d + 31) & -32) + 8


cdef inline void add_gram_by(
    double* gram, const double* rows, Py_ssize_t count, Py_ssize_t d, Py_ssize_t width
) noexcept nogil:
    cdef Strips z
    cdef const double* sums
    cdef Py_ssize_t a, b, i, row, length = row_length(d)
    for b from 0 <= b < d by width:
        for a in range(b, d, 4):
            multiply(&z, rows + a, 1, length, rows + b, length, count, width)
            for row in range(a, min(a + 4, d)):
                sums = <const double*>&z + (row - a) * STRIP
                for i in range(min(width, d - b)):
                    gram[row * d + b + i] += sums[i]


cdef inline void add_gram(
    double* gram, const double* rows, Py_ssize_t count, Py_ssize_t d
) noexcept nogil:
    """gram += Σ x x' over `count` rows. Only the lower triangle of the result is of use."""
    if d <= 24 and STRIP > 8:
        add_gram_by(gram, rows, count, d, 8)
    elif d <= 64 and STRIP > 16:
        add_gram_by(gram, rows, count, d, 16)
    else:
        add_gram_by(gram, rows, count, d, STRIP)
