"""LLVM IR to machine code, cached on disk by the IR's origin, the CPU and LLVM's version."""

import ctypes
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from threading import Lock
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from qkanc.base import progress
from qkanc.base.errors import QkancError
from qkanc.base.files import cache_folder, replacing

REAL_BYTES = 8
_DIGEST_BYTES = 32
_llvm_lock = Lock()
# An engine owns its code, so none is ever dropped.
_engines: dict[str, Any] = {}


def address(array: np.ndarray) -> int:
    """Where the array's first element is. The caller keeps the array alive."""
    flags = array.flags
    if flags.writeable and flags.forc and array.size:  # several times quicker than `array.ctypes`
        buffer: Any = array if flags.c_contiguous else array.T
        return ctypes.addressof(ctypes.c_char.from_buffer(buffer))
    return array.ctypes.data


def function_address(function: Any) -> int:
    """Where a ctypes function's code is, so that a kernel can call it."""
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def aligned_zeros(lines: int, length: int, kind: type = float) -> np.ndarray:
    """A matrix of zeros that starts on a cache line, so that no vector straddles two."""
    room: np.ndarray = np.zeros(lines * length + 16, kind)
    return room[-address(room) % 64 // room.itemsize :][: lines * length].reshape(lines, length)


def load_function(name: str, origin: str, write: Callable[[], str]) -> int:
    """The address of the compiled function `name`.

    `write` returns its IR, and is called only on a cache miss. `origin` is the cache key, and must
    determine that IR.
    """
    with _llvm_lock:
        if origin not in _engines:
            machine = _target_machine()
            code = llvm.ObjectFileRef.from_data(_object_code(origin, write, machine))
            engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
            engine.add_object_file(code)
            engine.finalize_object()
            _engines[origin] = engine
        return int(_engines[origin].get_function_address(name))


@cache
def _host() -> tuple[str, str]:
    """The CPU and its features. QKANC_CPU names another, such as `x86-64`."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if cpu := os.environ.get("QKANC_CPU"):
        return cpu, ""
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def _target_machine() -> Any:
    cpu, features = _host()
    target = llvm.Target.from_default_triple()
    return target.create_target_machine(cpu=cpu, features=features, opt=2, jit=True)


def _object_code(origin: str, write: Callable[[], str], machine: Any) -> bytes:
    key = repr((origin, _host(), machine.triple, llvmlite.__version__)).encode()
    path = cache_folder() / "kernels" / f"{_digest(key).hex()}.o"
    with suppress(OSError):
        stored = path.read_bytes()
        code = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] == _digest(key + code):  # damaged code would crash the process
            return code
    with progress.task("Compiling a kernel"):
        code = _optimised(write(), machine)
    with suppress(OSError, QkancError):  # the cache only saves time
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with replacing(path) as file:
            file.write(_digest(key + code) + code)
    return code


def _optimised(source: str, machine: Any) -> bytes:
    module = llvm.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    # The emitters vectorise and unroll where it pays.
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=_DIGEST_BYTES).digest()
