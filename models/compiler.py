"""numba's compiler, without the work that the kernels do not need.

By itself numba optimises every function, its own `max` and `np.zeros` too, together with all that
the function calls, and makes machine code of that. So it repeats the work at each level of the
calls. Here that is done only for the functions that Python calls.
"""

import gc
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from llvmlite import binding, ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

_WRAPPER = "wrapper"  # the module through which Python calls a function
_FOR_ALLOCATIONS = InlineClosureLikes, NopythonRewrites  # of comprehensions and array expressions


class _Library(JITCodeLibrary):
    """The code of one function. Unless Python calls it, it is only kept for its callers to link."""

    _is_entry = False
    _unlinked: Sequence[JITCodeLibrary] = ()  # all that it calls, each after its callers

    def add_ir_module(self, ir_module: ir.Module) -> None:
        self._is_entry |= ir_module.name == _WRAPPER
        super().add_ir_module(ir_module)

    def _set_compiled_object(self, value: bytes) -> None:
        """It comes from the cache, which has only what Python calls."""
        self._is_entry = True
        super()._set_compiled_object(value)

    def _optimize_functions(self, ll_module: binding.ModuleRef) -> None:
        """Only make it small. It is optimised once it is linked."""
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(ll_module, self._codegen._pass_builder())

    def finalize(self) -> None:
        if self._is_entry:
            super().finalize()
            return
        callees = self._linking_libraries
        below = [it for callee in callees for it in (callee, *getattr(callee, "_unlinked", ()))]
        self._unlinked, self._finalized = list(dict.fromkeys(below[::-1]))[::-1], True

    def _get_module_for_linking(self) -> binding.ModuleRef:
        """With all that it calls. Linking takes only what the module refers to by then."""
        module = super()._get_module_for_linking()
        module = module.clone() if self._unlinked else module
        for library in self._unlinked:
            module.link_in(JITCodeLibrary._get_module_for_linking(library), preserve=True)
        return module

    @property
    def codegen(self) -> Any:
        """Once it is finalised, numba asks only to set a pointer in its machine code."""
        has_none = self._finalized and not self._is_entry
        return SimpleNamespace(set_env=lambda *_: None) if has_none else self._codegen


class _Passes(PassManager):
    def _runPass(self, _: int, compiler_pass: Any, state: Any) -> None:  # noqa: N802
        """numba would first spell out all the arguments' types, for any profiler that listens."""
        compiler_pass.analysis = self._analysis
        compiler_pass.run_pass(state)


class KernelCompiler(Compiler):
    def define_pipelines(self) -> list[PassManager]:
        [usual], passes = super().define_pipelines(), _Passes("kernel")
        idle = () if self.state.flags.nrt else _FOR_ALLOCATIONS
        passes.passes = [it for it in usual.passes if it[0] not in idle]
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        """numba holds its lock meanwhile, so the process's other functions compile as usual."""
        codegen = self.state.targetctx.codegen()
        usual, codegen._library_class = codegen._library_class, _Library
        collects = gc.isenabled()
        gc.disable()  # nearly all that the compiler allocates stays in use until it ends
        try:
            return super().compile_extra(function)
        finally:
            codegen._library_class = usual
            if collects:
                gc.enable()
