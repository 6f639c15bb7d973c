"""Moving rows between a caller's array, of any type and layout, and the lines of a tile."""
from libc.stdint cimport int32_t, int64_t, uint8_t

from mixwell._core.tiles.layout cimport LONG_STRIDE
from mixwell._core.tiles.lines cimport fill
from mixwell._core.types cimport ABSENT, FLOAT32, FLOAT64, INT32, INT64, Tile, View

ctypedef fused item:
    double
    float
    int64_t
    int32_t
    uint8_t


cdef inline void move(item* array, double* line, bint storing) noexcept nogil:
    if storing:
        array[0] = <item>line[0]
    else:
        line[0] = array[0]


cdef inline void transpose(
    item* array, double* lines, Py_ssize_t rows, Py_ssize_t count, bint storing
) noexcept nogil:
    """For packed rows. A constant `count` lets the compiler use vector shuffles."""
    cdef Py_ssize_t i, j
    for i in range(rows):
        for j in range(count):
            move(array + i * count + j, lines + j * LONG_STRIDE + i, storing)


cdef inline void move_run(
    item* array, Py_ssize_t row_step, Py_ssize_t step, double* lines, Py_ssize_t stride,
    Py_ssize_t rows, Py_ssize_t count, bint storing,
) noexcept nogil:
    cdef Py_ssize_t i, j, start
    row_step //= <Py_ssize_t>sizeof(item)
    step //= <Py_ssize_t>sizeof(item)
    if row_step == 1:
        for j in range(count):
            for i in range(rows):
                move(array + j * step + i, lines + j * stride + i, storing)
        return
    if item is double or item is float:
        if step == 1 and 2 <= row_step == count <= 8 and stride == LONG_STRIDE:
            if count == 2:
                transpose(array, lines, rows, 2, storing)
            elif count == 3:
                transpose(array, lines, rows, 3, storing)
            elif count == 4:
                transpose(array, lines, rows, 4, storing)
            elif count == 5:
                transpose(array, lines, rows, 5, storing)
            elif count == 6:
                transpose(array, lines, rows, 6, storing)
            elif count == 7:
                transpose(array, lines, rows, 7, storing)
            else:
                transpose(array, lines, rows, 8, storing)
            return
    # Eight rows at a time fill a cache line of each line.
    for start in range(0, rows - 7, 8):
        for j in range(count):
            for i in range(8):
                move(
                    array + (start + i) * row_step + j * step, lines + j * stride + start + i,
                    storing,
                )
    for i in range(rows & -8, rows):
        for j in range(count):
            move(array + i * row_step + j * step, lines + j * stride + i, storing)


cdef inline void load_run(
    const View* view, char* array, Py_ssize_t row_step, double* lines, Py_ssize_t stride,
    Py_ssize_t rows, Py_ssize_t count,
) noexcept nogil:
    if view.element == FLOAT64:
        move_run(<double*>array, row_step, view.step, lines, stride, rows, count, False)
    elif view.element == FLOAT32:
        move_run(<float*>array, row_step, view.step, lines, stride, rows, count, False)
    elif view.element == INT64:
        move_run(<int64_t*>array, row_step, view.step, lines, stride, rows, count, False)
    elif view.element == INT32:
        move_run(<int32_t*>array, row_step, view.step, lines, stride, rows, count, False)
    else:
        move_run(<uint8_t*>array, row_step, view.step, lines, stride, rows, count, False)


cdef inline void store_run(
    const View* view, char* array, Py_ssize_t row_step, double* lines, Py_ssize_t stride,
    Py_ssize_t rows, Py_ssize_t count,
) noexcept nogil:
    if view.element == FLOAT64:
        move_run(<double*>array, row_step, view.step, lines, stride, rows, count, True)
    elif view.element == FLOAT32:
        move_run(<float*>array, row_step, view.step, lines, stride, rows, count, True)
    else:
        move_run(<int64_t*>array, row_step, view.step, lines, stride, rows, count, True)


cdef inline char* row_address(const View* view, Py_ssize_t row) noexcept nogil:
    cdef char* address = view.data
    cdef int axis
    for axis in range(view.ndim - 1, 0, -1):
        address += row % view.shape[axis] * view.strides[axis]
        row //= view.shape[axis]
    return address + row * view.strides[0]


cdef inline void move_rows(
    const View* view, const Tile* tile, Py_ssize_t first, double* lines, Py_ssize_t count,
    bint storing,
) noexcept nogil:
    cdef int last = view.ndim - 1
    cdef Py_ssize_t done = 0, run = tile.rows, row_step = view.strides[last]
    cdef char* address
    while done < tile.rows:
        address = row_address(view, first + done)
        if tile.single_row:  # the items of the row lie end to end
            row_step, run, count = view.step, count, 1
        elif last:
            run = min(tile.rows - done, view.shape[last] - (first + done) % view.shape[last])
        if storing:
            store_run(view, address, row_step, lines + done, tile.stride, run, count)
        else:
            load_run(view, address, row_step, lines + done, tile.stride, run, count)
        done += run


cdef inline void load(
    const View* view, const Tile* tile, Py_ssize_t first, double* lines, Py_ssize_t count
) noexcept nogil:
    """Read `count` items of each row from `first` on, and pad with the last row."""
    cdef Py_ssize_t j
    cdef double* last
    move_rows(view, tile, first, lines, count, False)
    if tile.rows < tile.padded and not tile.single_row:
        for j in range(count):
            last = lines + j * tile.stride + tile.rows - 1
            fill(last + 1, last[0], tile.padded - tile.rows)


cdef inline void store(
    const View* view, const Tile* tile, Py_ssize_t first, double* lines, Py_ssize_t count
) noexcept nogil:
    if view.element != ABSENT:
        move_rows(view, tile, first, lines, count, True)
