"""How large a tile is, and where its buffers lie in a thread's scratch memory."""
from mixwell._core.types cimport LANES, Ahead, Mixture, Tile

cdef enum:
    LONG_TILE = 256
    LONG_STRIDE = LONG_TILE + 8
    ROW_LINES = 10  # the buffers of a Tile that are one line each


cdef inline Py_ssize_t pad(Py_ssize_t rows) noexcept nogil:
    return (rows + LANES - 1) & -LANES


cdef inline Py_ssize_t tile_capacity(Py_ssize_t lines) noexcept nogil:
    if lines <= 20:
        return LONG_TILE
    return 128 if lines <= 320 else 64 if lines <= 1024 else LANES


cdef inline Py_ssize_t stride_of(Py_ssize_t capacity) noexcept nogil:
    """A cache line of slack keeps the lines of a tile out of each other's cache sets."""
    return capacity + (8 if capacity > LANES else 0)


cdef inline Py_ssize_t tile_size(Py_ssize_t k, Py_ssize_t columns, bint single_row) noexcept nogil:
    cdef Py_ssize_t lines = ROW_LINES + columns + 2 * (pad(k) // LANES if single_row else k)
    return lines * (LANES if single_row else stride_of(tile_capacity(k + columns)))


cdef inline Py_ssize_t mixture_tile_size(const Mixture* m) noexcept nogil:
    cdef Py_ssize_t work = m.work_lines * stride_of(tile_capacity(m.k + m.columns))
    return tile_size(m.k, m.columns, False) + work + pad(m.work_numbers)


cdef inline void lay_out(
    Tile* tile, double* scratch, Py_ssize_t k, Py_ssize_t columns, bint single_row
) noexcept nogil:
    """Carve a tile from `scratch`."""
    tile.single_row = single_row
    tile.missing = tile.censored = tile.labelled = False
    tile.input = tile.output = Ahead(NULL, 0, 0)
    tile.k = pad(k) // LANES if single_row else k
    tile.capacity = LANES if single_row else tile_capacity(k + columns)
    cdef Py_ssize_t stride = stride_of(tile.capacity)
    tile.stride = stride
    tile.upper = scratch
    tile.size = tile.upper + stride
    tile.counts = tile.size + stride
    tile.known = tile.counts + stride
    tile.peak = tile.known + stride
    tile.level = tile.peak + stride
    tile.top = tile.level + stride
    tile.rest = tile.top + stride
    tile.first = tile.rest + stride
    tile.second = tile.first + stride
    tile.values = tile.second + stride
    tile.joint = tile.values + columns * stride
    tile.spare = tile.joint + tile.k * stride
    tile.work = tile.spare + tile.k * stride


cdef inline Py_ssize_t lay_out_for(Tile* tile, double* scratch, const Mixture* m) noexcept nogil:
    """Returns how many numbers the tile takes."""
    lay_out(tile, scratch, m.k, m.columns, False)
    return mixture_tile_size(m)


cdef inline void set_rows(Tile* tile, Py_ssize_t remaining) noexcept nogil:
    tile.rows = min(remaining, tile.capacity)
    tile.padded = pad(tile.rows)


cdef inline Py_ssize_t padded_rows(const Tile* tile) noexcept nogil:
    """`tile.padded`, in a form from which the compiler sees that no loop needs a remainder."""
    return tile.padded & -LANES


cdef inline Py_ssize_t copy_size(const Mixture* m) noexcept nogil:
    """Scratch for a thread's own constants, and the work of deriving them."""
    return pad(m.k * m.factors * m.n_constants + m.work_numbers)


cdef inline Py_ssize_t average_scratch(const Mixture* m) noexcept nogil:
    cdef Py_ssize_t stride = stride_of(tile_capacity(m.k + m.columns))
    return mixture_tile_size(m) + copy_size(m) + (m.k + 4) * stride


cdef inline Py_ssize_t blocks_scratch(const Mixture* m, Py_ssize_t block_rows) noexcept nogil:
    return 3 * mixture_tile_size(m) + 2 * LONG_STRIDE + block_rows
