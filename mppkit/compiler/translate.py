"""From a Python function to optimised machine code, or to a short message that says why not."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core import event, types

import mppkit.compiler.intrinsics  # noqa: F401  (it registers them with numba)
from mppkit.compiler.bundle import Layout
from mppkit.compiler.explain import Failures, place
from mppkit.compiler.lowering import forget_users_functions, jitted, numba_type
from mppkit.compiler.vector_math import add_vector_math, calling_vector_math
from mppkit.errors import CompileError

_ADDRESS = "numba.dynamic.globals"  # how numba names an address that holds in this process only
_CALL = re.compile(r'call [^@\n]*@"?([^"( ]+)')
_REFUSED = [  # what the machine code calls, what the source calls it, and the cause
    ("_random_state", "random", "draws unseeded random numbers: use move.uniform() or .normal()"),
    (r"numba_gil_ensure", "print|objmode", "cannot print or call Python in the chain: try it on its own"),
]


def translate(
    function: Callable, layouts: list[Layout], machine: llvm.TargetMachine, label: str
) -> tuple[bytes, bool]:
    """An object file whose one symbol is `entry`, and whether another process could use it."""
    module = _as_llvm(function, layouts, label)
    if "NRT_MemInfo_alloc" in str(module):
        # An array expression asks at each element whether to broadcast. LLVM takes that question out of
        # a loop only while the loop is small, and so before our exp and log are in it.
        _optimise(module, machine, vectorises=False, counts_references=True)
    vectorises = getattr(function, "vectorises", False)
    if vectorises:
        module = llvm.parse_assembly(calling_vector_math(str(module)))
        add_vector_math(module)
    _optimise(module, machine, vectorises)

    called = " ".join(value.name for value in module.functions)
    for call, names, cause in _REFUSED:
        if re.search(call, called):
            raise CompileError(f"{label} {cause}{place(function, names)}")
    portable = not any(value.name.startswith(_ADDRESS) for value in module.global_variables)
    return machine.emit_object(module), portable


def _as_llvm(function: Callable, layouts: list[Layout], label: str) -> llvm.ModuleRef:
    """numba's unoptimised IR of a function, renamed to `entry`, and of all that it calls."""
    failures = Failures()
    forget_users_functions()
    arguments = tuple(numba_type(layout) for layout in layouts)
    try:
        with event.install_listener("numba:compile", failures):
            dispatcher = jitted(function)
            dispatcher.compile(types.float64(*arguments))
    except Exception as error:  # numba lets errors of any class through
        cause = str(error)
        with contextlib.suppress(Exception):  # the explanation reads numba's internals, which may change
            cause = failures.explain(function, error)
        raise CompileError(f"{label} cannot be compiled: {cause}") from None
    compiled: Any = dispatcher.overloads[arguments]  # numba's stubs lack its fields
    module = compiled.library.linked(_plain_loops)
    module.get_function(compiled.fndesc.llvm_func_name).name = "entry"
    return module


def _optimise(
    module: llvm.ModuleRef, machine: llvm.TargetMachine, vectorises: bool, counts_references: bool = False
) -> None:
    # With everything else private, LLVM inlines freely and no two entries can clash over a name.
    for value in [*module.functions, *module.global_variables]:
        if value.name != "entry" and not value.is_declaration and not value.name.startswith(_ADDRESS):
            value.linkage = "private"
    _inline_single_calls(module)
    if vectorises:
        _inline_formulas(module)
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = vectorises
    options.loop_unrolling = False
    options.loop_interleaving = False
    options.inlining_threshold = 1000
    passes = llvm.create_pass_builder(machine, options)
    manager = passes.getModulePassManager()
    if counts_references:
        manager.add_refprune_pass()
    manager.run(module, passes)


def _inline_single_calls(module: llvm.ModuleRef) -> None:
    """Inline the functions that have one caller.

    LLVM would too, but only after optimising them at each level of the calls, which is half its time.
    """
    calls = Counter(_CALL.findall(str(module)))
    for function in module.functions:
        if _can_be_inlined(function) and calls[function.name] == 1:
            function.add_function_attribute("alwaysinline")


def _can_be_inlined(function: llvm.ValueRef) -> bool:
    return not (function.is_declaration or b"noinline" in b"".join(function.attributes))


def _inline_formulas(module: llvm.ModuleRef) -> None:
    """Inline the functions that reach no loop. A loop that still called one would not be vectorised."""
    texts = {function.name: str(function) for function in module.functions if not function.is_declaration}
    callees = {name: set(_CALL.findall(text)) for name, text in texts.items()}
    looping: set[str] = set()
    more = {name for name, text in texts.items() if _jumps_back(text)}
    while more:
        looping |= more
        more = {name for name in texts.keys() - looping if callees[name] & looping}
    for function in module.functions:
        if _can_be_inlined(function) and function.name not in looping:
            function.add_function_attribute("alwaysinline")


def _jumps_back(text: str) -> bool:
    """Whether a function's IR has a loop. numba names each block after its place in the bytecode."""
    block = 0
    for label, target in re.findall(r"(?m)^B(\d+)[.:]|label %B(\d+)\b", text):
        if label:
            block = int(label)
        elif int(target) < block:
            return True
    return False


def _plain_loops(text: str) -> str:
    """Keep LLVM from turning loops into calls of memset and the like. Most of ours run only a few times."""
    attributes = r'\1 "no-builtin-memset" "no-builtin-memcpy" "no-builtin-memmove" {'
    return re.sub(r"(?m)^(define [^!\n]*)[ \n]\{$", attributes, text)
