"""Runs a Python function as machine code, once for each task, on torch's own threads.

numba's `prange` may start a second set of threads, which then fights torch's for the cores.
"""

# mypy: allow-untyped-calls

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types
from numba.np.arrayobj import populate_array
from torch import Tensor

INT = ir.IntType(32)
NUMBERS = {torch.bfloat16: np.uint16(0), torch.float32: np.float32(0), torch.int64: np.int64(0)}
# numba's cache would notice a change to this file alone.
SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_bodies: dict[str, Any] = {}

Decorator = Callable[[Callable[..., Any]], Any]
# numba's own annotations lack some options, and count an intrinsic's arguments wrongly.
_njit: Any = numba.njit
intrinsic: Decorator = extending.intrinsic
_with_literals: Decorator = extending.intrinsic(prefer_literal=True)
# For what only kernels call. Wrappers for Python and C would be most of the time to compile.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
called: Decorator = _njit(**_INNER)
inlined: Decorator = _njit(**_INNER, forceinline=True)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """`function(task, ...)` becomes `function(tasks, ...)`, compiled once and kept on disk.

    Tensors arrive as arrays. One that the function writes to must be contiguous.
    """
    key = f"{function.__name__} {hashlib.sha256(SOURCES).hexdigest()}"
    _bodies[key] = called(function)

    def launch(*arguments: Any) -> None:
        if _in_parallel(key, arguments):
            raise MemoryError  # All that a kernel can fail in is making an array.

    launch.__qualname__ = function.__name__
    compiled = _njit(cache=True, no_cfunc_wrapper=True)(launch)

    def run(*arguments: Any) -> None:
        held = [x.contiguous() if type(x) is Tensor else x for x in arguments]
        compiled(*[lent(x, *x.shape) if type(x) is Tensor else x for x in held])

    return run


def lent(tensor: Tensor, *shape: int, kind: torch.dtype | None = None) -> tuple[Any, ...]:
    """A contiguous tensor's memory as an array for a kernel. The caller keeps the tensor alive.

    Going through numpy would cost more than many a kernel does.
    """
    return NUMBERS[kind or tensor.dtype], tensor.data_ptr(), *shape


def array_of(tensor: Tensor) -> Any:
    tensor = tensor.contiguous()
    plain = tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor.detach()
    return plain.numpy()


@_with_literals
def _in_parallel(_: Any, key: Any, arguments: Any) -> Any:
    body = _bodies[key.literal_value]

    def share(thread: int, threads: int, arguments: Any) -> None:
        tasks = arguments[0]
        for task in range(tasks * thread // threads, tasks * (thread + 1) // threads):
            body(task, *arguments[1:])

    share.__qualname__ += body.__name__  # Code cached by different processes must not share a name.

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True)
        kinds, members = zip(*(_received(context, builder, *x) for x in given), strict=True)
        packed = context.make_tuple(builder, types.Tuple(kinds), members)
        job = cgutils.alloca_once_value(builder, cgutils.pack_struct(builder, [packed, INT(0)]))

        entry = ir.Function(builder.module, ir.FunctionType(ir.VoidType(), [job.type]), "thread")
        entry.linkage = "internal"
        inner, takes = (
            ir.IRBuilder(entry.append_basic_block()),
            types.none(*[types.int32] * 2, types.Tuple(kinds)),
        )
        passed = [call(inner, name, INT) for name in ("omp_get_thread_num", "omp_get_num_threads")]
        passed.append(inner.load(cgutils.gep_inbounds(inner, entry.args[0], 0, 0)))
        described = context.compile_subroutine(inner, share, takes).fndesc
        status, _ = context.call_internal_no_propagate(inner, described, takes, passed)
        with inner.if_then(status.is_error):
            inner.store(INT(1), cgutils.gep_inbounds(inner, entry.args[0], 0, 1))
        inner.ret_void()

        pointers = [builder.bitcast(x, cgutils.voidptr_t) for x in (entry, job)]
        call(builder, "GOMP_parallel", ir.VoidType(), *pointers, INT(0), INT(0))
        return builder.load(cgutils.gep_inbounds(builder, job, 0, 1))

    return types.int32(key, arguments), emit


def _received(context: Any, builder: Any, kind: Any, value: Any) -> tuple[Any, Any]:
    """An argument as a kernel gets it. Arrays have no owner, so threads count no references."""
    if isinstance(kind, types.Array):
        return kind, builder.insert_value(value, cgutils.voidptr_t(None), 0)
    if not isinstance(value.type, ir.Aggregate):
        return kind, value
    _, address, *shape = cgutils.unpack_tuple(builder, value)
    kind = types.Array(kind[0], len(shape), "C")
    array = context.make_array(kind)(context, builder)
    strides = [cgutils.intp_t(kind.dtype.bitwidth // 8)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.inttoptr(address, array.data.type)
    populate_array(array, data, shape, strides, itemsize=strides[-1], meminfo=None)
    return kind, array._getvalue()


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
