"""numba's compiler, cut down to produce LLVM IR for code that manages no memory."""

import copy
import operator
from collections.abc import Callable
from types import CodeType
from typing import Any

import llvmlite.binding as llvm
from numba.core import cgutils, ir, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.ir_utils import find_const, guard
from numba.core.typed_passes import NopythonTypeInference

from mppkit.compiler.sources import has_unsigned_indices, is_ours

# Passes for features that our own functions do not use.
_IDLE = "WithLifting", "InlineInlinables", "LiteralUnroll", "NopythonRewrites", "RewriteDynamicRaises"


class _IrOnly(JITCodeLibrary):
    """Keeps a function's IR as text: `translate` links, optimises and generates code once for an entry."""

    def __init__(self, codegen: Any, name: str) -> None:
        codegen = copy.copy(codegen)
        codegen.set_env = lambda name, environment: None
        super().__init__(codegen, name)
        self._texts: list[str] = []

    def add_ir_module(self, module: Any) -> None:
        self._texts.append(cgutils.normalize_ir_text(str(module)))

    def finalize(self) -> None:
        self._finalized = True

    def linked(self, edit: Callable[[str], str] = str) -> Any:
        """One module with all that this function calls, each piece of whose text is first edited."""
        module, libraries = self._final_module.clone(), [self]
        for library in libraries:
            called = library._linking_libraries if isinstance(library, _IrOnly) else ()
            libraries += [other for other in dict.fromkeys(called) if other not in libraries]
        # numba's own come last: their functions are taken only if something calls them by then.
        for library in sorted(libraries, key=lambda library: not isinstance(library, _IrOnly)):
            for text in getattr(library, "_texts", None) or [str(library._get_module_for_linking())]:
                module.link_in(llvm.parse_assembly(edit(text)))
        return module

    def _get_module_for_linking(self) -> Any:
        """For one of numba's own functions that is passed one of ours."""
        module = self.linked()
        for function in module.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "weak_odr"
        return module


def _multiply_out_squares(function: Any) -> None:
    """numba computes `x ** 2` in a loop, and we do not unroll loops."""
    for block in function.blocks.values():
        for expression in block.find_exprs("binop"):
            if expression.fn is operator.pow and repr(guard(find_const, function, expression.rhs)) == "2":
                expression.fn, expression.rhs = operator.mul, expression.lhs
                expression.static_rhs = expression.static_lhs


def _unsign_indices(signatures: Any) -> None:
    """The engine never counts from an array's end, and allowing for that is a tenth of its instructions."""
    for node, signature in list(signatures.items()):
        if isinstance(node, ir.SetItem) or (isinstance(node, ir.Expr) and node.op == "getitem"):
            array, index, *value = signature.args
            members = index.types if isinstance(index, types.BaseTuple) else (index,)  # type: ignore[attr-defined]
            if isinstance(array, types.Array) and all(isinstance(k, types.Integer) for k in members):
                index = types.UniTuple(types.uint64, len(members)) if members != (index,) else types.uint64
                del signatures[node]
                signatures[node] = signature.replace(args=(array, index, *value))


@register_pass(mutates_CFG=True, analysis_only=False)
class _InferWithViews(NopythonTypeInference):
    """Lets a function return an array. Every array here is a view of memory that Python keeps alive."""

    _name = "mppkit_type_inference"

    def run_pass(self, state: Any) -> bool:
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


class _Pipeline(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        self.state.library = _IrOnly(self.state.targetctx.codegen(), "mppkit")
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        swap = {NopythonTypeInference: _InferWithViews}
        function = self.state.func_id.func
        makes_functions = any(isinstance(value, CodeType) for value in function.__code__.co_consts)
        idle = _IDLE + ("InlineClosureLikes",) * (not makes_functions) if is_ours(function) else ()
        passes = [(stage, label) for stage, label in pipeline.passes if stage.__name__ not in idle]
        pipeline.passes = [(swap.get(stage, stage), label) for stage, label in passes]
        pipeline.finalize()
        return [pipeline]


OPTIONS = {
    "pipeline_class": _Pipeline,
    "_nrt": False,  # without numba's runtime, no references are counted, and nothing can allocate
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
