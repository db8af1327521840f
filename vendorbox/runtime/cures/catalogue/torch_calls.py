"""Cures for calls that torch no longer accepts."""

from __future__ import annotations

import re
from typing import Iterator

from vendorbox.runtime.cures.cure import BY_CONSENT, BY_FIX, EXACT, Cure, Detector
from vendorbox.runtime.cures.edits import GLOBAL_NAME, Edit, call_instead, pass_receiver_through, pass_through, point_to
from vendorbox.runtime.cures.expressions import attributes, calls, method_calls, primary_end, subclasses_of
from vendorbox.runtime.cures.gone_names import GoneNames
from vendorbox.runtime.cures.source import SourceText

_REFUSED_LOAD = r"[Ww]eights.only|torch-load-"
_READS_FIRST = re.compile(r"((?:\.cpu\(\))?)\[0\](?!\s*[-+*/]?=[^=])")
_FUNCTION = ("torch.autograd.Function", "torch.autograd.function.Function")
_SAMPLER = ("torch.utils.data.Sampler", "torch.utils.data.sampler.Sampler")
_VARIABLE = ("torch.autograd.Variable", "torch.autograd.variable.Variable")
_ALGEBRA = GoneNames(
    {f"torch.{name}": f"algebra.{name}" for name in ("symeig", "eig", "solve", "gesv", "potrf", "matrix_rank")}
)
_FOURIER = GoneNames({f"torch.{name}": f"fourier.{name}" for name in ("rfft", "irfft", "ifft")})


def _load_with(replacement: str) -> Detector:
    def detect(source: SourceText) -> Iterator[Edit]:
        for call in calls(source, "torch.load", "torch.serialization.load"):
            if not any(each.keyword == "weights_only" for each in call.arguments):
                yield call_instead(f"checkpoints.{replacement}", call)

    return detect


def _first_of_a_scalar(source: SourceText) -> Iterator[Edit]:
    if "[0]" not in source.code:
        return
    for owner, end in attributes(source, "data"):
        found = _READS_FIRST.match(source.code, end)
        if found:
            is_loss = re.search(r"loss|err|cost|\.(sum|mean|norm)\(\)", source.code[owner.start : owner.end], re.I)
            yield from pass_through("tensors.indexable", owner.start, found.end(1), bool(is_loss))


def _view_as_a_shape(source: SourceText) -> Iterator[Edit]:
    """Edits each `.view` that takes sizes. NumPy's `view`, and torch's with a dtype, take none."""
    transposes = "topk" in source.words and ".t()" in source.code  # the much-copied `accuracy`
    for call in method_calls(source, "view"):
        sizes = [each.code for each in call.positional]
        if "-1" in sizes or len(sizes) > 1:
            receiver = source.code[call.start : call.receiver_end]
            certain = re.search(r"\.(t|transpose|permute)\([^()]*\)$", receiver) or (transposes and "[:" in receiver)
            yield from pass_receiver_through("tensors.viewable", call, bool(certain))


def _one_minus_a_mask(source: SourceText) -> Iterator[Edit]:
    for found in re.finditer(r"(?:[(\[,=]|\breturn)\s*(1\s*-)(?=\s*[^\W\d]|\s*\()", source.code):
        end = primary_end(source, found.end())
        if end > found.end() and not re.compile(r"\s*[*/%@(\[]").match(source.code, end):
            yield Edit(*found.span(1), f"{GLOBAL_NAME}.tensors.complement(", certain=False)
            yield Edit(end, end, ")", certain=False)


def _real_spectrogram(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, "torch.stft", "torch.istft"):
        if call.lacks("return_complex", 9):
            yield call_instead(call.name.replace("torch", "fourier"), call, call.name == "torch.stft")


def _old_fourier(source: SourceText) -> Iterator[Edit]:
    yield from _FOURIER(source)
    for call in calls(source, "torch.fft"):  # now a module
        yield call_instead("fourier.fft", call)._replace(name="module")


def _old_algebra(source: SourceText) -> Iterator[Edit]:
    yield from _ALGEBRA(source)
    for call in method_calls(source, "symeig"):
        if source.reference_ending_at(call.name_end) is None:
            yield from pass_receiver_through("algebra.with_symeig", call)


def _function_with_state(source: SourceText) -> Iterator[Edit]:
    for base, body in subclasses_of(source, *_FUNCTION):
        if re.search(r"def forward\(\s*self\b", body) and not re.search(r"@staticmethod\s+def forward\(", body):
            yield point_to("autograd.Function", base.start, base.end)


def _type_is_variable(source: SourceText) -> Iterator[Edit]:
    if "Variable" not in source.words:
        return
    for found in re.finditer(r"(?<![\w.])type(?=\()", source.code):
        end = primary_end(source, found.start())
        compared = re.compile(r"\s*(?:==|!=|is not|is)\s*[\w.]+").match(source.code, end)
        other = compared and source.reference_ending_at(compared.end())
        if other and other.name in _VARIABLE:
            yield point_to("autograd.type_of", *found.span())


def _module_backend(source: SourceText) -> Iterator[Edit]:
    for owner, end in attributes(source, "_backend"):
        if re.match(r"\.(Embedding|Linear)\b", source.code[end : end + 11]):
            yield point_to("autograd.backend", owner.start, end)


def _all_buffers(source: SourceText) -> Iterator[Edit]:
    if "def _all_buffers" in source.code:
        return
    for call in method_calls(source, "_all_buffers"):
        if not call.arguments:
            yield Edit(call.name_end - len("_all_buffers"), call.name_end, "buffers", name="_all_buffers")


def _sampler_with_a_source(source: SourceText) -> Iterator[Edit]:
    for base, body in subclasses_of(source, *_SAMPLER):
        if re.search(r"super\([^()]*\)\.__init__\(\s*[^\s)]", body):
            yield point_to("loaders.Sampler", base.start, base.end)
    if "Sampler" not in source.words:
        return
    for call in calls(source, *(f"{name}.__init__" for name in _SAMPLER)):
        yield call_instead("loaders.Sampler.__init__", call)


def _next_as_a_method(source: SourceText) -> Iterator[Edit]:
    for call in method_calls(source, "next"):
        receiver = source.code[call.start : call.receiver_end]
        if not call.arguments and receiver != "self" and not receiver.startswith("super("):
            is_iterator = receiver.startswith("iter(") or f"{receiver} = iter(" in source.code
            yield from pass_receiver_through("loaders.with_next", call, is_iterator)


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
    ),
    Cure(
        "view-reshape",
        "`.view` of a result that is no longer contiguous, as `.reshape`",
        "torch 1.7",
        EXACT,
        _view_as_a_shape,
        "view size is not compatible",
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
    ),
)
