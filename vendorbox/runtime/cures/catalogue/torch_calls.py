"""Cures for calls that torch no longer accepts."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from vendorbox.runtime.cures.catalogue.views import view_as_a_shape
from vendorbox.runtime.cures.cure import BY_CONSENT, BY_FIX, EXACT, Cure, Detector, showing
from vendorbox.runtime.cures.edits import (
    Repair,
    call_on_operands,
    pass_receiver_through,
    pass_through,
    point_to,
    replace,
)
from vendorbox.runtime.cures.gone_names import GoneNames
from vendorbox.runtime.cures.syntax.calls import (
    argument,
    call_of,
    calls,
    has_arguments,
    lacks,
    method_calls,
    method_of,
    subclasses_of,
)
from vendorbox.runtime.cures.syntax.nodes import (
    GLOBAL_NAME,
    NO_LITERAL,
    index_of,
    is_number,
    is_read,
    is_super,
    last_word,
    literal,
)
from vendorbox.runtime.cures.syntax.source import Source

_REFUSED_LOAD = r"[Ww]eights.only|torch-load-"
_NAMES_A_LOSS = re.compile(r"loss|err|cost|\.(sum|mean|norm)\(\)", re.I)
_FUNCTION = ("torch.autograd.Function", "torch.autograd.function.Function")
_GPU_COUNT = "_specify_ddp_gpu_num"
_SAMPLER = ("torch.utils.data.Sampler", "torch.utils.data.sampler.Sampler")
_VARIABLE = ("torch.autograd.Variable", "torch.autograd.variable.Variable")
_ALGEBRA = GoneNames(
    {f"torch.{name}": f"algebra.{name}" for name in ("symeig", "eig", "solve", "gesv", "potrf", "matrix_rank")}
)
_FOURIER = GoneNames({f"torch.{name}": f"fourier.{name}" for name in ("rfft", "irfft", "ifft")})


def _load_with(replacement: str) -> Detector:
    def detect(source: Source) -> Iterator[Repair]:
        for call, reference in calls(source, "torch.load", "torch.serialization.load"):
            if not argument(call, "weights_only"):
                yield point_to(source, reference, f"checkpoints.{replacement}")

    return detect


def _first_of_a_scalar(source: Source) -> Iterator[Repair]:
    parents = source.tree.parents if "data" in source.words else {}
    for data in source.attributes("data"):
        indexed: ast.AST = data
        if last_word(parents[data]) == "cpu":
            indexed = call_of(source, parents[data]) or data
        first = parents[indexed]
        is_indexed = isinstance(first, ast.Subscript) and first.value is indexed and is_number(index_of(first), 0)
        if is_indexed and is_read(first):
            is_loss = _NAMES_A_LOSS.search(source.tree.text_of(data.value)) is not None
            yield pass_through(source, indexed, "tensors.indexable", is_loss)


def _one_minus_a_mask(source: Source) -> Iterator[Repair]:
    if "1" not in source.words:
        return
    for operation in source.tree.all(ast.BinOp):
        if isinstance(operation.op, ast.Sub) and is_number(operation.left, 1):
            right = operation.right
            is_arithmetic = isinstance(right, ast.BinOp) and not isinstance(right.op, (ast.BitAnd, ast.BitOr))
            if literal(right) is NO_LITERAL and not is_arithmetic:
                yield call_on_operands(source, operation, "arithmetic.subtract", certain=False)


def _real_spectrogram(source: Source) -> Iterator[Repair]:
    for call, reference in calls(source, "torch.stft", "torch.istft"):
        if lacks(call, "return_complex", 9):
            replacement = reference.name.replace("torch", "fourier")
            yield point_to(source, reference, replacement, reference.name == "torch.stft")


def _old_fourier(source: Source) -> Iterator[Repair]:
    yield from _FOURIER(source)
    for _, reference in calls(source, "torch.fft"):  # now a module
        yield point_to(source, reference, "fourier.fft")._replace(name="module")


def _old_algebra(source: Source) -> Iterator[Repair]:
    yield from _ALGEBRA(source)
    for _, method in method_calls(source, "symeig"):
        if not source.meanings.is_from(method, "torch"):
            yield pass_receiver_through(source, method, "algebra.with_symeig")


def _may_have_a_function_with_state(source: Source) -> bool:
    if "Function" not in source.words:
        return False
    forwards = re.findall(r"(@staticmethod\s+)?def\s+forward\b", source.glance)
    return not all(forwards)


def _function_with_state(source: Source) -> Iterator[Repair]:
    for definition, base in subclasses_of(source, *_FUNCTION):
        forward = method_of(definition, "forward")
        if not forward or {"staticmethod", "classmethod"} & {last_word(each) for each in forward.decorator_list}:
            continue
        if method_of(definition, "__init__") or [each.arg for each in forward.args.args[:1]] == ["self"]:
            yield point_to(source, base, "autograd.Function")


def _type_is_variable(source: Source) -> Iterator[Repair]:
    if "type" not in source.words:
        return
    for reference in source.references(*_VARIABLE):
        comparison = source.tree.parents[reference.node]
        if isinstance(comparison, ast.Compare):
            for other in (comparison.left, *comparison.comparators):
                if isinstance(other, ast.Call) and source.meanings.is_builtin(other.func, "type"):
                    yield Repair(other.func, [replace(source, other.func, f"{GLOBAL_NAME}.autograd.type_of")])


def _module_backend(source: Source) -> Iterator[Repair]:
    for backend in source.attributes("_backend"):
        function = source.tree.parents[backend]
        if isinstance(function, ast.Attribute) and function.attr in ("Embedding", "Linear"):
            yield pass_receiver_through(source, backend, "autograd.with_backend")


def _all_buffers(source: Source) -> Iterator[Repair]:
    for call, method in method_calls(source, "_all_buffers"):
        if not has_arguments(call) and not source.scopes.bindings_of("_all_buffers"):
            yield pass_receiver_through(source, method, "autograd.with_all_buffers")._replace(name="_all_buffers")


def _gpus_of_sync_norm(source: Source) -> Iterator[Repair]:
    for _, method in method_calls(source, _GPU_COUNT):
        yield pass_receiver_through(source, method, "autograd.with_gpu_count")._replace(name=_GPU_COUNT)


def _sampler_with_a_source(source: Source) -> Iterator[Repair]:
    for definition, base in subclasses_of(source, *_SAMPLER):
        passing_on = (call for call, method in method_calls(source, "__init__") if is_super(method.value))
        if any(has_arguments(call) and definition in source.tree.ancestors(call) for call in passing_on):
            yield point_to(source, base, "loaders.Sampler")
    if "Sampler" not in source.words:
        return
    for _, reference in calls(source, *(f"{name}.__init__" for name in _SAMPLER)):
        yield point_to(source, reference, "loaders.Sampler.__init__")


def _next_as_a_method(source: Source) -> Iterator[Repair]:
    for call, method in method_calls(source, "next"):
        receiver = source.tree.text_of(method.value)
        if not has_arguments(call) and receiver != "self" and not is_super(method.value):
            is_iterator = last_word(method.value) == "iter" or receiver in _given_iterators(source)
            yield pass_receiver_through(source, method, "loaders.with_next", is_iterator)


def _given_iterators(source: Source) -> set[str]:
    """The text of each target that the file assigns `iter(…)` to."""
    assignments = (each for each in source.tree.all(ast.Assign) if last_word(each.value) == "iter")
    return {source.tree.text_of(target) for each in assignments for target in each.targets}


CURES = (
    Cure(
        "torch-load-any",
        "`torch.load` of anything. **The file can run any code**",
        "torch 2.6",
        EXACT,
        _load_with("load_anything"),
        _REFUSED_LOAD,
        BY_CONSENT,
    ),
    Cure(
        "torch-load-objects",
        "`torch.load` of [settings, modules and the box's own classes](#checkpoints) too",
        "torch 2.6",
        EXACT,
        _load_with("load_objects"),
        _REFUSED_LOAD,
        BY_FIX,
    ),
    Cure(
        "torch-load-tensors",
        "`torch.load` of [tensors and arrays alone](#checkpoints), in any format",
        "torch 2.6; the format from before 1.6 in 2.16",
        EXACT,
        _load_with("load_tensors"),
        _REFUSED_LOAD,
        BY_FIX,
    ),
    Cure(
        "scalar-index",
        "`loss.data[0]`, for a tensor with no dimensions",
        "torch 1.0",
        EXACT,
        _first_of_a_scalar,
        "0-dim tensor",
        sign=showing(r"\.data(\.cpu\(\))?\s*\[\s*0", words=["data"]),
    ),
    Cure(
        "view-reshape",
        "`.view` of a result that is no longer contiguous, as `.reshape`, [where a copy will do](#views)",
        "torch 1.7",
        EXACT,
        view_as_a_shape,
        "view size is not compatible",
        sign=showing(r"\.(t|transpose|permute)\([^()]*\)[\s\\]*\.view\(", r"\]\.view\(", words=["view"]),
    ),
    Cure(
        "mask-complement",
        "`1 - mask`, for a mask that is now of bools",
        "torch 1.2",
        EXACT,
        _one_minus_a_mask,
        "Subtraction, the `-` operator, with",
        BY_FIX,
    ),
    Cure(
        "stft-real",
        "`torch.stft` and `istft` with pairs of real numbers",
        "torch 2.0",
        EXACT,
        _real_spectrogram,
        "return_complex|istft requires a complex",
    ),
    Cure("torch-fft", "`torch.rfft`, `irfft`, `fft` and `ifft` as functions", "torch 1.8", EXACT, _old_fourier),
    Cure(
        "torch-algebra",
        "`torch.symeig`, `eig`, `solve`, `gesv`, `potrf` and `matrix_rank`",
        "torch 1.2 to 2.0",
        EXACT,
        _old_algebra,
        "is now removed|symeig|gesv|potrf|'(eig|solve|matrix_rank)'",
    ),
    Cure(
        "autograd-instance",
        "Calling an instance of an `autograd.Function`",
        "torch 1.5",
        EXACT,
        _function_with_state,
        "Legacy autograd function",
        sign=_may_have_a_function_with_state,
    ),
    Cure(
        "variable-type",
        "`type(x) == Variable`, for a tensor",
        "torch 0.4",
        EXACT,
        _type_is_variable,
        "0-d tensor|RecursionError",
    ),
    Cure(
        "module-backend",
        "`Module._backend.Embedding` and `Linear`",
        "torch 0.4 to 1.3",
        EXACT,
        _module_backend,
        "_backend|NotImplemented",
    ),
    Cure("module-buffers", "`Module._all_buffers()`, as in copies of `replicate`", "torch 1.0", EXACT, _all_buffers),
    Cure(
        "sync-norm-gpus",
        "`SyncBatchNorm._specify_ddp_gpu_num(1)`, which mmcv calls and which is no longer needed",
        "torch 1.9",
        EXACT,
        _gpus_of_sync_norm,
    ),
    Cure(
        "sampler-source",
        "`Sampler.__init__(data_source)`",
        "torch 2.10",
        EXACT,
        _sampler_with_a_source,
        r"__init__\(\) (takes|got an unexpected keyword argument 'data_source')",
    ),
    Cure(
        "iterator-next",
        "`.next()` of a loader's iterator",
        "torch 1.13",
        EXACT,
        _next_as_a_method,
        "no attribute 'next'",
        sign=showing(r"\.\s*next\s*\(", words=["next"]),
    ),
)
