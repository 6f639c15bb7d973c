"""The random generator: SFC64 (Doty-Humphrey) and SplitMix64 (Steele, Lea and Flood, 2014).

A sampler holds one SFC64 state, and draws a 64-bit key from it for each pass over the data.
SplitMix64 turns (key, index) into bits directly, so a row's label depends on its number alone,
however the rows are shared among tiles, threads or machines.
"""
from libc.stdint cimport int64_t, uint64_t


cdef struct Generator:
    uint64_t a
    uint64_t b
    uint64_t c
    uint64_t counter


cdef inline uint64_t keyed_bits(uint64_t key, uint64_t index) noexcept nogil:
    """Output number `index` of SplitMix64 seeded with `key`."""
    cdef uint64_t z = key + (index + 1) * 0x9e3779b97f4a7c15ULL
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL
    return z ^ (z >> 31)


cdef inline uint64_t next_bits(Generator* rng) noexcept nogil:
    cdef uint64_t result = rng.a + rng.b + rng.counter
    rng.counter += 1
    rng.a = rng.b ^ (rng.b >> 11)
    rng.b = rng.c + (rng.c << 3)
    rng.c = ((rng.c << 24) | (rng.c >> 40)) + result
    return result


cdef inline void seed(Generator* rng, uint64_t key, uint64_t stream) noexcept nogil:
    """Start one of the independent streams of `key`."""
    # Counting down keeps these words apart from those that rows use for their labels.
    cdef uint64_t stream_key = keyed_bits(key, ~stream - 1)
    rng.a = keyed_bits(stream_key, 0)
    rng.b = keyed_bits(stream_key, 1)
    rng.c = keyed_bits(stream_key, 2)
    rng.counter = 1
    for _ in range(12):
        next_bits(rng)


cdef inline double unit_interval(uint64_t bits) noexcept nogil:
    """The top 53 bits as a number in [0, 1)."""
    return <int64_t>(bits >> 11) * (1.0 / 9007199254740992.0)


cdef inline double uniform(Generator* rng) noexcept nogil:
    """A uniform draw from (0, 1), never an end, so that its log is finite."""
    return unit_interval(next_bits(rng) | 2048)
