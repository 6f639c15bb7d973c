"""Choosing, at import, the build of the kernels that suits the processor."""
import os
from importlib import import_module

from cpython.pycapsule cimport PyCapsule_GetPointer


cdef extern from "processor.h":
    int widest_instruction_set()

cdef extern from *:
    const char* COMPILER

KNOWN = ("baseline", "avx2", "avx512")
supported = KNOWN[:widest_instruction_set() + 1]
compiler = COMPILER.decode()

requested = os.environ.get("MIXWELL_ISA") or KNOWN[len(KNOWN) - 1]
if requested not in KNOWN:
    raise ValueError(f"MIXWELL_ISA must be one of {', '.join(KNOWN)}, got {requested!r}")
isa = min(requested, supported[len(supported) - 1], key=KNOWN.index)

kernels = <const Kernels*>PyCapsule_GetPointer(
    import_module(f"mixwell._core.kernels_{isa}").capsule, b"mixwell.kernels"
)
