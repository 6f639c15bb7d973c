"""Calling mixwell.cython_api from Numba.

Functions are linked by name, not by address, so that their callers can be cached on disk.
"""

from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import (
    NativeValue,
    get_cython_function_address,
    intrinsic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from .._fitting.sampler import Sampler
from ..cython_api import API_VERSION

# What a parameter takes: an integer type, SAMPLER, or one of these for a pointer.
INPUT = types.Array(types.float64, 1, "C", readonly=True)
OUTPUT = types.Array(types.float64, 1, "C")
LABELS = types.Array(types.int64, 1, "C")
GENERATOR = types.Array(types.uint64, 1, "C")


class SamplerType(types.Opaque):
    """A `Sampler` that was passed to a compiled function."""


SAMPLER = SamplerType("mixwell.Sampler")


@register_model(SamplerType)
class SamplerModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("owner", types.MemInfoPointer(types.voidptr)), ("chain", types.voidptr)]
        super().__init__(manager, kind, members)


@typeof_impl.register(Sampler)
def _type_of_sampler(sampler: Sampler, context: Any) -> SamplerType:
    return SAMPLER


@unbox(SamplerType)
def _borrow(kind: Any, sampler: Any, c: Any) -> Any:
    """The value holds a reference, so it stays valid wherever compiled code stores it."""
    value = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    value.chain = _call(c.builder, "borrow_sampler", cgutils.voidptr_t, [sampler])
    failed = cgutils.is_null(c.builder, value.chain)
    with c.builder.if_then(c.builder.not_(failed)):
        value.owner = c.pyapi.nrt_meminfo_new_from_pyobject(value.chain, sampler)
    return NativeValue(value._getvalue(), is_error=failed)


def _link(name: str) -> str:
    symbol = f"mixwell_{API_VERSION[0]}_{name}"
    binding.add_symbol(symbol, get_cython_function_address("mixwell.cython_api", name))
    return symbol


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, _link(name))
    return builder.call(function, arguments)


def _accepts(wanted: Any, given: Any) -> bool:
    if not isinstance(wanted, types.Array):
        return given is SAMPLER if wanted is SAMPLER else isinstance(given, types.Integer)
    if not isinstance(given, types.Array):
        return given is types.none or (wanted is INPUT and given is types.float64)
    packed = given.dtype == wanted.dtype and given.layout == "C" and given.aligned
    return packed and (given.mutable or not wanted.mutable)


def _lower(context: Any, builder: Any, wanted: Any, given: Any, value: Any) -> Any:
    if wanted is SAMPLER:
        return cgutils.create_struct_proxy(given)(context, builder, value).chain
    if not isinstance(wanted, types.Array):
        return context.cast(builder, value, given, wanted)
    if given is types.none:
        return cgutils.get_null_value(cgutils.voidptr_t)
    if given is types.float64:
        return builder.bitcast(cgutils.alloca_once_value(builder, value), cgutils.voidptr_t)
    data = context.make_array(given)(context, builder, value).data
    return builder.bitcast(data, cgutils.voidptr_t)


def external(name: str, *parameters: Any, returns: Any = types.intc, slot: Any = None) -> Any:
    """The C function `name`, as an intrinsic that takes a tuple of arguments.

    With a `slot` type, the last C argument points to one such number, and the intrinsic
    returns (status, number). If its second argument, a fault that the caller has found, is not
    0, it makes no call and returns that as the status.
    """
    _link(name)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = cgutils.unpack_tuple(builder, arguments[0])
        each = zip(parameters, signature.args[0], values, strict=True)
        lowered = [_lower(context, builder, *argument) for argument in each]
        if slot is not None:
            number = cgutils.alloca_once(builder, context.get_value_type(slot))
            lowered.append(builder.bitcast(number, cgutils.voidptr_t))
        fault = context.cast(builder, arguments[1], signature.args[1], returns or types.intc)
        status = cgutils.alloca_once_value(builder, fault)
        with cgutils.if_likely(builder, cgutils.is_null(builder, fault)):
            answer = _call(builder, name, fault.type if returns else ir.VoidType(), lowered)
            builder.store(answer if returns else fault, status)
        if slot is None:
            return builder.load(status)
        pair = builder.load(status), builder.load(number)
        return context.make_tuple(builder, signature.return_type, pair)

    def declare(context: Any, arguments: Any, fault: Any) -> Any:
        for wanted, given in zip(parameters, arguments, strict=True):
            if not _accepts(wanted, given):
                if isinstance(wanted, types.Array):
                    wanted = f"writeable, C-contiguous array of {wanted.dtype}"
                raise TypingError(f"mixwell's {name} needs a {wanted}, got {given}")
        result = (returns or types.intc) if slot is None else types.Tuple([returns, slot])
        return result(arguments, fault), generate

    return intrinsic(declare)


_link("borrow_sampler")
