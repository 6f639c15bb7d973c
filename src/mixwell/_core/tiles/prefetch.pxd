"""Asking for the memory that will be needed next, so that it arrives during the arithmetic."""
from mixwell._core.tiles.transfer cimport row_address
from mixwell._core.types cimport ABSENT, LANES, Ahead, Tile, View

cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define prefetch_line(address) __builtin_prefetch(address, 0, 2)
    #else
    #define prefetch_line(address)
    #endif
    """
    void prefetch_line(const char* address) nogil


cdef inline Ahead look_ahead(
    const View* view, const Tile* tile, Py_ssize_t first, Py_ssize_t count
) noexcept nogil:
    """Where `count` items of each of a tile's rows from `first` on lie, if they lie close."""
    if view.element == ABSENT:
        return Ahead(NULL, 0, 0)
    cdef Py_ssize_t row_step = view.strides[view.ndim - 1]
    cdef const char* address = row_address(view, first)
    if 0 < view.step <= 8 and (tile.single_row or row_step == count * view.step):
        return Ahead(address, row_step, LANES * view.step)
    if 0 < row_step <= 8 and not tile.single_row:
        return Ahead(address, row_step, view.step if count > 1 else 0)
    return Ahead(NULL, 0, 0)


cdef inline void prefetch(Ahead ahead, Py_ssize_t start, Py_ssize_t line) noexcept nogil:
    """Fetch as much as one step of a loop over lanes and lines consumes."""
    cdef Py_ssize_t i
    for i in range(LANES // 8 if ahead.address else 0):
        prefetch_line(ahead.address + start * ahead.row_step + line * ahead.line_step + 64 * i)
