"""The vector kernels. This one source is compiled once for each instruction set."""
from cpython.pycapsule cimport PyCapsule_New
from libc.string cimport strcmp

from mixwell._core.families.binomial cimport describe_binomial
from mixwell._core.families.categorical cimport describe_categorical
from mixwell._core.families.exponential cimport describe_exponential
from mixwell._core.families.multivariate_normal cimport describe_multivariate_normal
from mixwell._core.families.normal cimport describe_normal
from mixwell._core.families.poisson cimport describe_poisson
from mixwell._core.tiles.blocks cimport gather_blocks
from mixwell._core.tiles.gathering cimport gather
from mixwell._core.tiles.row cimport score_row
from mixwell._core.tiles.scoring cimport average, score, score_array, score_tail
from mixwell._core.types cimport Family, Kernels

cdef enum:
    N_FAMILIES = 6

cdef Family families[N_FAMILIES]
describe_normal(&families[0])
describe_multivariate_normal(&families[1])
describe_exponential(&families[2])
describe_poisson(&families[3])
describe_binomial(&families[4])
describe_categorical(&families[5])


cdef const Family* find_family(const char* name) noexcept nogil:
    cdef int i
    for i in range(N_FAMILIES):
        if strcmp(families[i].name, name) == 0:
            return &families[i]
    return NULL


cdef Kernels table = Kernels(
    find_family, score_array, score, score_tail, average, gather, gather_blocks, score_row
)
capsule = PyCapsule_New(&table, b"mixwell.kernels", NULL)
