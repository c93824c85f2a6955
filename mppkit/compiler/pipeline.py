"""numba's compiler, cut down to produce LLVM IR for code that manages no memory."""

import copy
import operator
from collections.abc import Callable
from types import CodeType

import llvmlite.binding as llvm
from llvmlite.ir import Module
from numba.core import cgutils, ir, types
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler import CompilerBase, DefaultPassBuilder, StateDict
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.ir_utils import find_const, guard
from numba.core.typed_passes import NopythonTypeInference
from numba.core.typing import Signature

from mppkit.compiler.sources import has_unsigned_indices, is_ours

# Passes for features that our own functions do not use.
_IDLE = "WithLifting", "InlineInlinables", "LiteralUnroll", "NopythonRewrites", "RewriteDynamicRaises"


class _IrOnly(JITCodeLibrary):
    """Keeps a function's IR as text: `translate` links, optimises and generates code once for an entry."""

    def __init__(self, codegen: JITCPUCodegen, name: str) -> None:
        codegen = copy.copy(codegen)
        vars(codegen)["set_env"] = lambda name, environment: None  # there is no machine code to tell
        super().__init__(codegen, name)
        self._texts: list[str] = []

    def add_ir_module(self, module: Module) -> None:
        self._texts.append(cgutils.normalize_ir_text(str(module)))

    def finalize(self) -> None:
        self._finalized = True

    def linked(self, edit: Callable[[str], str] = str) -> llvm.ModuleRef:
        """One module with all that this function calls, each piece of whose text is first edited."""
        libraries = self._with_callees()
        texts = [text for library in libraries if isinstance(library, _IrOnly) for text in library._texts]
        # numba's own come last: their functions are taken only if something calls them by then.
        for library in libraries:
            if not isinstance(library, _IrOnly):
                texts.append(str(library._get_module_for_linking()))
        module = self._final_module.clone()
        for text in texts:
            module.link_in(llvm.parse_assembly(edit(text)))
        return module

    def _with_callees(self) -> list[JITCodeLibrary]:
        """This library and all that it calls, breadth first."""
        libraries: list[JITCodeLibrary] = [self]
        for library in libraries:  # the list grows as it is read
            if isinstance(library, _IrOnly):
                for callee in library._linking_libraries:
                    if callee not in libraries:
                        libraries.append(callee)
        return libraries

    def _get_module_for_linking(self) -> llvm.ModuleRef:
        """numba calls this when one of its own functions is passed one of ours."""
        module = self.linked()
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "weak_odr"
        return module


def _multiply_out_squares(function: ir.FunctionIR) -> None:
    """Turn `x ** 2` into `x * x`. numba computes it in a loop, and we do not unroll loops."""
    for block in function.blocks.values():
        for expression in block.find_exprs("binop"):
            if expression.fn is operator.pow and repr(guard(find_const, function, expression.rhs)) == "2":
                expression.fn = operator.mul
                expression.rhs = expression.lhs
                expression.static_rhs = expression.static_lhs


def _unsign_indices(signatures: dict[ir.Inst, Signature]) -> None:
    """Make array indices unsigned. Allowing for negative ones is a tenth of the engine's instructions."""
    for node, signature in list(signatures.items()):
        is_indexing = isinstance(node, ir.SetItem) or (isinstance(node, ir.Expr) and node.op == "getitem")
        if not is_indexing:
            continue
        array, index, *value = signature.args
        is_tuple = isinstance(index, types.BaseTuple)
        members = index.types if is_tuple else (index,)
        if isinstance(array, types.Array) and all(isinstance(member, types.Integer) for member in members):
            unsigned = types.UniTuple(types.uint64, len(members)) if is_tuple else types.uint64
            del signatures[node]  # numba's dictionary refuses to overwrite a key
            signatures[node] = signature.replace(args=(array, unsigned, *value))


@register_pass(mutates_CFG=True, analysis_only=False)
class _InferWithViews(NopythonTypeInference):
    """Lets a function return an array. Every array here is a view of memory that Python keeps alive."""

    _name = "mppkit_type_inference"

    def run_pass(self, state: StateDict) -> bool:
        _multiply_out_squares(state.func_ir)
        context = state.targetctx
        state.targetctx = context.subtarget(enable_nrt=True)
        try:
            super().run_pass(state)
        finally:
            state.targetctx = context
        if has_unsigned_indices(state.func_id.func):
            _unsign_indices(state.calltypes)
        return True


def _idle_passes(function: Callable) -> list[str]:
    """The names of the passes that would find nothing to do in a function."""
    if not is_ours(function):
        return []
    makes_functions = any(isinstance(value, CodeType) for value in function.__code__.co_consts)
    return [*_IDLE] if makes_functions else [*_IDLE, "InlineClosureLikes"]


class _Pipeline(CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        self.state.library = _IrOnly(self.state.targetctx.codegen(), "mppkit")
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        idle = _idle_passes(self.state.func_id.func)
        pipeline.passes = [
            (_InferWithViews if stage is NopythonTypeInference else stage, label)
            for stage, label in pipeline.passes
            if stage.__name__ not in idle
        ]
        pipeline.finalize()
        return [pipeline]


OPTIONS = {
    "pipeline_class": _Pipeline,
    "_nrt": False,  # without numba's runtime, no references are counted, and nothing can allocate
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
