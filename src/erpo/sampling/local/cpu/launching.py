"""Runs a Python function as machine code, once for each task, on torch's own threads.

numba's `prange` may start a second set of threads, which then fights torch's for the cores.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import torch
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from torch import Tensor

INT = ir.IntType(32)
# numba's cache would notice a change to this file alone.
SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_bodies: dict[str, Any] = {}

# For what only kernels call. Wrappers for Python and C would be most of the time to compile.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
called: Any = numba.njit(**_INNER)
inlined: Any = numba.njit(**_INNER, forceinline=True)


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
    compiled = numba.njit(cache=True, no_cfunc_wrapper=True)(launch)

    def run(*arguments: Any) -> None:
        compiled(*[array_of(x) if isinstance(x, Tensor) else x for x in arguments])

    return run


def array_of(tensor: Tensor) -> Any:
    tensor = tensor.contiguous()
    plain = tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor.detach()
    return plain.numpy()


@intrinsic(prefer_literal=True)
def _in_parallel(_: Any, key: Any, arguments: Any) -> Any:
    body = _bodies[key.literal_value]

    def share(thread: int, threads: int, arguments: Any) -> None:
        tasks = arguments[0]
        for task in range(tasks * thread // threads, tasks * (thread + 1) // threads):
            body(task, *arguments[1:])

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lent = values[1]
        for place, kind in enumerate(arguments):
            if isinstance(kind, types.Array):  # With no owner, threads count no references.
                lent = builder.insert_value(lent, cgutils.voidptr_t(None), [place, 0])
        job = cgutils.alloca_once_value(builder, cgutils.pack_struct(builder, [lent, INT(0)]))

        entry = ir.Function(builder.module, ir.FunctionType(ir.VoidType(), [job.type]), "thread")
        entry.linkage = "internal"
        inner, takes = (
            ir.IRBuilder(entry.append_basic_block()),
            types.none(*[types.int32] * 2, arguments),
        )
        given = [call(inner, name, INT) for name in ("omp_get_thread_num", "omp_get_num_threads")]
        given.append(inner.load(cgutils.gep_inbounds(inner, entry.args[0], 0, 0)))
        described = context.compile_subroutine(inner, share, takes).fndesc
        status, _ = context.call_internal_no_propagate(inner, described, takes, given)
        with inner.if_then(status.is_error):
            inner.store(INT(1), cgutils.gep_inbounds(inner, entry.args[0], 0, 1))
        inner.ret_void()

        pointers = [builder.bitcast(x, cgutils.voidptr_t) for x in (entry, job)]
        call(builder, "GOMP_parallel", ir.VoidType(), *pointers, INT(0), INT(0))
        return builder.load(cgutils.gep_inbounds(builder, job, 0, 1))

    return types.int32(key, arguments), emit


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
