"""Machine code for this CPU, which XLA calls directly, with no Python in between.

The code of a kernel is made once in a process and stays, as XLA cannot forget a handler.
"""

import ctypes
import hashlib
import os
import threading
from functools import cache
from typing import Any

import jax
import llvmlite.binding as llvm

from jcmab.compiler.assembly import ALIGNMENT
from jcmab.compiler.emit import Function, Target

# Offsets in bytes into the structures of XLA's `ffi/api/c_api.h`, whose layout is stable.
_EXTENSION, _ARGUMENTS, _RESULTS = 8, 72, 112  # XLA_FFI_CallFrame
_DATA, _DIMENSIONS = 24, 40  # XLA_FFI_Buffer
_KIND, _METADATA = 8, 24  # XLA_FFI_Metadata_Extension
_MAJOR, _MINOR, _TRAITS, _STATE_TYPE = 24, 28, 32, 40  # XLA_FFI_Metadata

_lock = threading.Lock()
_registered: set[str] = set()


@cache
def _features() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    # The flag that keeps XLA from wider vectors holds for kernels too.
    if "--xla_cpu_max_isa=AVX2" in os.environ.get("XLA_FLAGS", ""):
        features.update(
            {name: False for name in features if name.startswith(("avx512", "avx10", "evex"))}
        )
    return features


def native_lanes() -> int:
    """How many runs fill a vector register of this CPU."""
    return 16 if _features().get("avx512f") else 8 if _features().get("avx2") else 4


def target(lanes: int) -> Target:
    """How to play `lanes` runs at a time. A lone run fills the vectors with its rows."""
    return Target(lanes, rows=native_lanes() if lanes == 1 else 1, spans=8)


def _machine() -> Any:
    features, target = _features().flatten(), llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(llvm.get_host_cpu_name(), features, opt=2, jit=True)


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


def _field(name: str, type: str, base: str, offset: int) -> str:
    address = f"{name}.at = getelementptr i8, ptr {base}, i64 {offset}"
    return f"{address}\n{name} = load {type}, ptr {name}.at"


def _handler(name: str, function: Function, lanes: int, num_inputs: int) -> str:
    """The entry that XLA calls: with a query for its version, or to play all groups of runs.

    The last input has the runs on its first axis, and the last result is the scratch memory.
    """
    answers = {_MAJOR: "i32 0", _MINOR: "i32 3", _TRAITS: "i32 0", _STATE_TYPE: "i64 0"}
    lines = [
        f"define ptr @{name}(ptr %frame) #0 {{",
        _field("%extension", "ptr", "%frame", _EXTENSION),
        "%is_plain = icmp eq ptr %extension, null",
        "br i1 %is_plain, label %call, label %extended",
        "extended:",
        _field("%kind", "i32", "%extension", _KIND),
        "%is_query = icmp eq i32 %kind, 1",
        "br i1 %is_query, label %query, label %call",
        "query:",
        _field("%metadata", "ptr", "%extension", _METADATA),
        *(f"%at{n} = getelementptr i8, ptr %metadata, i64 {n}" for n in answers),
        *(f"store {answer}, ptr %at{n}" for n, answer in answers.items()),
        "ret ptr null",
        "call:",
        _field("%arguments", "ptr", "%frame", _ARGUMENTS),
        _field("%results", "ptr", "%frame", _RESULTS),
    ]
    for n in range(function.num_buffers + 1):
        side, place = ("%arguments", n) if n < num_inputs else ("%results", n - num_inputs)
        lines.append(_field(f"%buffer{n}", "ptr", side, 8 * place))
        lines.append(_field(f"%data{n}", "ptr", f"%buffer{n}", _DATA))
    buffers = "".join(f", ptr %data{n}" for n in range(function.num_buffers))
    lines += [
        _field("%dimensions", "ptr", f"%buffer{num_inputs - 1}", _DIMENSIONS),
        "%runs = load i64, ptr %dimensions",
        f"%address = ptrtoint ptr %data{function.num_buffers} to i64",
        "%negated = sub i64 0, %address",
        f"%gap = and i64 %negated, {ALIGNMENT - 1}",
        f"%scratch = getelementptr i8, ptr %data{function.num_buffers}, i64 %gap",
        "br label %test",
        "test:",
        "%first = phi i64 [0, %call], [%next, %group]",
        "%more = icmp slt i64 %first, %runs",
        "br i1 %more, label %group, label %end",
        "group:",
        f"call void @play(ptr %scratch, i64 %first, i64 %runs{buffers})",
        f"%next = add i64 %first, {lanes}",
        "br label %test",
        "end:",
        "ret ptr null",
        "}",
        'attributes #0 = { nounwind "probe-stack"="inline-asm" "prefer-vector-width"="512" }',
    ]
    return "\n".join(lines)


def register(function: Function, lanes: int, num_inputs: int) -> str:
    """The name under which XLA finds the machine code: a digest, so that it may be cached."""
    text = function.text + _handler("handler", function, lanes, num_inputs)
    name = f"jcmab_{hashlib.sha256(text.encode()).hexdigest()[:32]}"
    with _lock:
        if name not in _registered:
            context = llvm.create_context()
            with llvm.parse_assembly(text.replace("@handler(", f"@{name}("), context) as module:
                module.verify()
                code = _machine().emit_object(module)
            _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
            _engine().finalize_object()
            handler = ctypes.CFUNCTYPE(ctypes.c_void_p)(_engine().get_function_address(name))
            jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
            _registered.add(name)
    return name
