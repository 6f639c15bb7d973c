"""What this installation runs on."""

from __future__ import annotations

import os
from typing import Any

from ._core import dispatch


def build_info() -> dict[str, Any]:
    """The instruction set in use, those that this processor supports, and the compiler.

    `"isa"` is "baseline", "avx2" or "avx512". Set MIXWELL_ISA before import for a lower one.
    """
    return {"isa": dispatch.isa, "supported": dispatch.supported, "compiler": dispatch.compiler}


def get_include() -> str:
    """The folder that holds mixwell.h, for a C compiler's include path."""
    return os.path.join(os.path.dirname(__file__), "include")
