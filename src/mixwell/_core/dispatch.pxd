from mixwell._core.types cimport Kernels

cdef const Kernels* kernels
