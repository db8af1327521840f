"""Cures for operators that were built with `torch.utils.ffi`, which no torch since 1.0 can build or load.

Their Python wrappers were copied from repo to repo, so a name and its parameters tell which operator a file wraps.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from vendorbox.runtime.cures.cure import APPROXIMATE, EXACT, STUB, Cure, Detector
from vendorbox.runtime.cures.edits import GLOBAL_NAME, Edit, rebind
from vendorbox.runtime.cures.expressions import arguments_at
from vendorbox.runtime.cures.source import Import, SourceText

_CANNOT_LOAD = r"torch\.utils\.ffi|\b_ext\b"


class _Wrapper(NamedTuple):
    name: str
    parameters: int  # of the function, or of the class's constructor
    c_function: str  # one that it calls
    replacement: str

    def is_in(self, source: SourceText) -> bool:
        found = self.c_function in source.words and re.search(rf"^(def|class) {self.name}\b", source.code, re.M)
        if not found:
            return False
        is_class = found[1] == "class"
        opening = re.search(r"def __init__ *\(" if is_class else r"\(", source.block(found.start()))
        arguments = arguments_at(source, found.start() + opening.end() - 1)[0] if opening else []
        expected = self.parameters + 1 if is_class else self.parameters  # with `self`
        return len(arguments) == expected


_NMS = (_Wrapper("nms_gpu", 2, "nms_cuda", "nms_of_sorted"), _Wrapper("pth_nms", 2, "gpu_nms", "nms"))
_ROI_ALIGN = (
    _Wrapper("RoIAlignFunction", 4, "roi_align_forward_cuda", "RoIAlign"),
    _Wrapper("RoIAlignFunction", 3, "roi_align_forward_cuda", "RoIAlignAtCorners"),
    _Wrapper("CropAndResizeFunction", 3, "crop_and_resize_forward", "CropAndResize"),
)
_ROI_POOL = (_Wrapper("RoIPoolFunction", 3, "roi_pooling_forward_cuda", "RoIPool"),)


def _cffi_imports(source: SourceText) -> Iterator[Import]:
    """The imports of modules that cffi put into `_ext`. A later extension of that name holds the functions itself."""
    if "_ext" not in source.words:
        return
    for statement in source.imports:
        bound = "|".join(re.escape(alias or name) for name, alias in statement.names)
        if re.search(r"(^|\.)_ext$", statement.module or "") and re.search(rf"(?<![\w.])({bound})\.\w+\(", source.code):
            yield statement


def _unbuilt(statement: Import, certain: bool = True) -> Edit:
    stubs = (f"{alias or name} = {GLOBAL_NAME}.cffi.Unbuilt({name!r})" for name, alias in statement.names)
    return Edit(statement.start, statement.end, "; ".join(stubs), certain)


def _replacing(wrappers: tuple[_Wrapper, ...]) -> Detector:
    def detect(source: SourceText) -> Iterator[Edit]:
        imports = list(_cffi_imports(source))
        for wrapper in wrappers:
            if imports and wrapper.is_in(source):
                yield from map(_unbuilt, imports)
                # The whole wrapper goes, since most refuse the CPU in Python.
                yield rebind(source, wrapper.name, f"operators.{wrapper.replacement}")

    return detect


def _any_other(source: SourceText) -> Iterator[Edit]:
    for statement in _cffi_imports(source):
        has_replacement = any(each.is_in(source) for each in (*_NMS, *_ROI_ALIGN, *_ROI_POOL))
        is_of_that_time = "Function" in source.words and "staticmethod" not in source.words
        if not source.is_guarded(statement.start):
            yield _unbuilt(statement, is_of_that_time and not has_replacement)


CURES = (
    Cure(
        "cffi-nms",
        "`nms_gpu` and `pth_nms`, [over torchvision](#cffi-operators)",
        "torch 1.0",
        EXACT,
        _replacing(_NMS),
        _CANNOT_LOAD,
        requires=("torchvision",),
    ),
    Cure(
        "cffi-roi-align",
        "Both kinds of `RoIAlignFunction`, and `CropAndResizeFunction`",
        "torch 1.0",
        EXACT,
        _replacing(_ROI_ALIGN),
        _CANNOT_LOAD,
        requires=("torchvision",),
    ),
    Cure(
        "cffi-roi-pool",
        "`RoIPoolFunction`, as it was on a GPU",
        "torch 1.0",
        APPROXIMATE,
        _replacing(_ROI_POOL),
        _CANNOT_LOAD,
        requires=("torchvision",),
    ),
    Cure(
        "cffi-stubs",
        "Any other cffi operator imports, and raises when used",
        "torch 1.0",
        STUB,
        _any_other,
        _CANNOT_LOAD,
    ),
)
