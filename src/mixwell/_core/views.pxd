"""Describing NumPy arrays to the kernels. A view is valid while its array lives."""
cimport numpy as cnp
from libc.float cimport DBL_MAX

from mixwell._core.types cimport (
    ABSENT, FLOAT32, FLOAT64, INT32, INT64, UINT8, Element, Mixture, Rows, View,
)


cdef inline Element element_of(cnp.ndarray array) except? ABSENT:
    cdef int kind = cnp.PyArray_TYPE(array)
    if cnp.PyArray_ISALIGNED(array) and cnp.PyArray_ISNOTSWAPPED(array):
        if kind == cnp.NPY_DOUBLE or kind == cnp.NPY_FLOAT:
            return FLOAT64 if kind == cnp.NPY_DOUBLE else FLOAT32
        if kind == cnp.NPY_UBYTE or kind == cnp.NPY_BOOL:
            return UINT8
        if cnp.PyArray_ISSIGNED(array) and cnp.PyArray_ITEMSIZE(array) >= 4:
            return INT64 if cnp.PyArray_ITEMSIZE(array) == 8 else INT32
    raise TypeError(f"the kernels cannot read this array of {array.dtype}")


cdef inline Py_ssize_t view_rows(View* view, cnp.ndarray array, int axis) except -1:
    """Items run along `axis`, or with -1 each is a row. Returns the number of rows."""
    cdef Py_ssize_t length, stride, rows = 1
    cdef int i, last = -1
    view.element, view.data = element_of(array), <char*>cnp.PyArray_DATA(array)
    view.step = cnp.PyArray_STRIDE(array, axis) if axis >= 0 else 0
    view.shape[0], view.strides[0] = 1, 0
    for i in range(cnp.PyArray_NDIM(array)):
        length, stride = cnp.PyArray_DIM(array, i), cnp.PyArray_STRIDE(array, i)
        if i == axis or length == 1:
            continue
        rows *= length
        if last >= 0 and view.strides[last] == length * stride:  # the two axes run as one
            length *= view.shape[last]
        else:
            last += 1
        view.shape[last], view.strides[last] = length, stride
    view.ndim = max(last, 0) + 1
    return rows


cdef inline int view_like(
    View* view, cnp.ndarray array, Py_ssize_t rows, int axis, Py_ssize_t items
) except -1:
    """As `view_rows`, for an array that may be None and must otherwise have the given size."""
    view.element = ABSENT
    if array is None:
        return 0
    if (
        axis >= cnp.PyArray_NDIM(array)
        or view_rows(view, array, axis) != rows
        or cnp.PyArray_SIZE(array) != rows * items
    ):
        raise ValueError(f"expected {rows} rows of {items}, got shape {(<object>array).shape}")
    return 0


cdef inline int view_lines(
    View* view, cnp.ndarray array, Py_ssize_t rows, Py_ssize_t items
) except -1:
    """With the items along the last axis."""
    cdef int last = 0 if array is None else cnp.PyArray_NDIM(array) - 1
    return view_like(view, array, rows, last, items)


cdef inline int view_each(View* view, cnp.ndarray array, Py_ssize_t rows) except -1:
    """With one item a row."""
    return view_like(view, array, rows, -1, 1)


cdef inline int require_result(const View* view, cnp.ndarray array) except -1:
    if array is not None and (view.element > INT64 or not cnp.PyArray_ISWRITEABLE(array)):
        raise ValueError("a result must be a writeable array of float64, float32 or int64")
    return 0


cdef inline void view_memory(
    View* view, const void* data, Element element, Py_ssize_t rows, Py_ssize_t items
) noexcept nogil:
    """Packed rows of 8-byte items, or nothing if `data` is NULL."""
    view.element, view.data, view.step = element if data else ABSENT, <char*>data, 8
    view.ndim, view.shape[0], view.strides[0] = 1, rows, 8 * items


cdef inline void clear_rows(Rows* rows) noexcept nogil:
    rows.upper.element = rows.size.element = rows.counts.element = rows.known.element = ABSENT
    rows.largest = DBL_MAX
    rows.omit = rows.known_inform_weights = False


cdef inline Py_ssize_t view_observations(
    Rows* rows, const Mixture* m, cnp.ndarray values, upper, size, known, bint omit
) except -1:
    if values is None or (upper is not None and not m.family.log_probability):
        raise ValueError("this family takes exact values only")
    cdef Py_ssize_t n = cnp.PyArray_SIZE(values) // m.columns
    if upper is not None and m.columns > 1:
        raise ValueError("intervals need one column")
    clear_rows(rows)
    view_lines(&rows.values, values, n, m.columns)
    view_each(&rows.upper, upper, n)
    view_each(&rows.size, size, n)
    view_each(&rows.known, known, n)
    rows.omit = omit
    return n
