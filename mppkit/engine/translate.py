"""From a Python function to optimised machine code, or to a short message that says why not."""

import re
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from numba.core import types
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from mppkit.engine.bundle import Layout
from mppkit.engine.lowering import jitted, numba_type
from mppkit.errors import CompileError

_ADDRESS = "numba.dynamic.globals"  # how numba names an address that holds in this process only


def translate(function: FunctionType, layouts: list[Layout], machine: Any, label: str) -> tuple[bytes, bool]:
    """An object file whose one symbol is `entry`, and whether another process could use it."""
    dispatcher = jitted(function)
    arguments = tuple(numba_type(layout) for layout in layouts)
    try:
        dispatcher.compile(types.float64(*arguments))
    except (NumbaError, UnsupportedBytecodeError) as error:
        raise CompileError(f"{label} cannot be compiled: {_explain(str(error))}") from None
    compiled = dispatcher.overloads[arguments]
    text = compiled.library.get_llvm_str()
    if re.search(r"numba_get_\w+_random_state", text):
        raise CompileError(f"{label} draws unseeded random numbers: use move.uniform() or move.normal()")

    # With everything else private, LLVM inlines freely and no two entries can clash over a name.
    # Its loops run a few times each, so vectors, unrolling and calls to memset only slow them down.
    plain_loops = r'\1 "no-builtin-memset" "no-builtin-memcpy" "no-builtin-memmove" {'
    module = llvm.parse_assembly(re.sub(r"(?m)^(define [^!\n]*) \{$", plain_loops, text))
    for value in [*module.functions, *module.global_variables]:
        if value.name == compiled.fndesc.llvm_func_name:
            value.name = "entry"
        elif not value.is_declaration and not value.name.startswith(_ADDRESS):
            value.linkage = "private"
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.loop_unrolling = False
    options.inlining_threshold = 1000
    passes = llvm.create_pass_builder(machine, options)
    passes.getModulePassManager().run(module, passes)
    portable = not any(value.name.startswith(_ADDRESS) for value in module.global_variables)
    return machine.emit_object(module), portable


def _explain(report: str) -> str:
    """The cause in one of numba's long reports, and the first line of the user's code that it names."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", report)
    if "NRT required" in report:
        cause = "compiled code cannot create arrays or lists; use tuples, or pass an array as a parameter"
    elif field := re.search(r"Field '(\w+)' was not found in record with fields (\(.*?\))", report):
        cause = f"the object has no '{field[1]}', only {field[2]}"
    else:
        lines = [line.strip() for line in report.splitlines()]
        cause = next(line for line in lines if line and not line.startswith("Failed in"))[:200]
    places = re.findall(r'File "([^"]+)", line (\d+):(?:\n.*){0,3}\n(.*)\n\s*\^', report)
    theirs = [place for place in places if not re.search(r"[\\/](numba|mppkit[\\/]engine)[\\/]", place[0])]
    if not theirs:
        return cause
    file, line, source = theirs[0]
    return f"{cause} ({file}, line {line}: {source.strip()})"
