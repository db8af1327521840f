"""Cures for operators that were built with `torch.utils.ffi`, which no torch since 1.0 can build or load.

Their Python wrappers were copied from repo to repo, so a name and its parameters tell which operator a file wraps.
"""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple

from vendorbox.runtime.cures.cure import APPROXIMATE, EXACT, STUB, Cure, Detector
from vendorbox.runtime.cures.edits import Repair, rebind, replace
from vendorbox.runtime.cures.syntax.calls import call_of, method_of
from vendorbox.runtime.cures.syntax.nodes import GLOBAL_NAME
from vendorbox.runtime.cures.syntax.source import Source

_CANNOT_LOAD = r"torch\.utils\.ffi|\b_ext\b"


class _Wrapper(NamedTuple):
    name: str
    parameters: int  # of the function, or of the class's constructor
    c_function: str  # one that it calls
    replacement: str

    def is_in(self, source: Source) -> bool:
        definition = source.tree.top_level(self.name) if source.attributes(self.c_function) else None
        if isinstance(definition, ast.ClassDef):
            constructor = method_of(definition, "__init__")
            return constructor is not None and len(constructor.args.args) == self.parameters + 1  # with `self`
        return definition is not None and len(definition.args.args) == self.parameters


_NMS = (_Wrapper("nms_gpu", 2, "nms_cuda", "nms_of_sorted"), _Wrapper("pth_nms", 2, "gpu_nms", "nms"))
_ROI_ALIGN = (
    _Wrapper("RoIAlignFunction", 4, "roi_align_forward_cuda", "RoIAlign"),
    _Wrapper("RoIAlignFunction", 3, "roi_align_forward_cuda", "RoIAlignAtCorners"),
    _Wrapper("CropAndResizeFunction", 3, "crop_and_resize_forward", "CropAndResize"),
)
_ROI_POOL = (_Wrapper("RoIPoolFunction", 3, "roi_pooling_forward_cuda", "RoIPool"),)


def _cffi_imports(source: Source) -> Iterator[ast.ImportFrom]:
    """The imports of modules that cffi put into `_ext`. A later extension of that name holds the functions itself."""
    if "_ext" not in source.words:
        return
    for statement in source.tree.all(ast.ImportFrom):
        if (statement.module or "").rpartition(".")[2] == "_ext":
            mentions = (name for each in statement.names for name in source.scopes.reads[each.asname or each.name])
            users = (source.tree.parents[name] for name in mentions)
            if any(isinstance(user, ast.Attribute) and call_of(source, user) for user in users):
                yield statement


def _unbuilt(source: Source, statement: ast.ImportFrom, certain: bool = True) -> Repair:
    stubs = (f"{each.asname or each.name} = {GLOBAL_NAME}.cffi.Unbuilt({each.name!r})" for each in statement.names)
    return Repair(statement, [replace(source, statement, "; ".join(stubs))], certain)


def _replacing(wrappers: tuple[_Wrapper, ...]) -> Detector:
    def detect(source: Source) -> Iterator[Repair]:
        imports = list(_cffi_imports(source))
        for wrapper in wrappers:
            if imports and wrapper.is_in(source):
                yield from (_unbuilt(source, statement) for statement in imports)
                # The whole wrapper goes, since most refuse the CPU in Python.
                yield rebind(source, wrapper.name, f"operators.{wrapper.replacement}")

    return detect


def _any_other(source: Source) -> Iterator[Repair]:
    for statement in _cffi_imports(source):
        has_replacement = any(each.is_in(source) for each in (*_NMS, *_ROI_ALIGN, *_ROI_POOL))
        is_of_that_time = bool(source.scopes.reads["Function"] or source.attributes("Function"))
        if not source.is_guarded(statement):
            is_static = bool(source.scopes.reads["staticmethod"])
            yield _unbuilt(source, statement, is_of_that_time and not is_static and not has_replacement)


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
