"""One extension module to build, whether a setup.py, the manifest or a call at import has described it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from vendorbox.runtime.errors import VendorboxError

_CUDA_HEADER = re.compile(r"ATen/cuda/|c10/cuda/|THC/|cuda\w*\.h|cublas")
_COMPUTES = re.compile(r"\bAT_DISPATCH_|[.>]accessor<|\bparallel_for\b|#\s*pragma omp")  # which glue never does
_REGISTERS = re.compile(r"\b(TORCH_LIBRARY|RegisterOperators)")
_BINDING = re.compile(r"\b(PYBIND11_MODULE|PyMODINIT_FUNC|TORCH_LIBRARY)\b")


@dataclass
class Extension:
    """The sources and flags of one extension module, and where its binary goes."""

    module: str
    folder: str  # compilers run in it, and relative paths start from it
    sources: list[str]
    include: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    nvcc_flags: list[str] = field(default_factory=list)
    link_flags: list[str] = field(default_factory=list)
    cython_flags: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)  # built elsewhere, and linked in
    uses_torch: bool = True
    root: str = ""  # the folder that its name starts from
    place: str = ""  # its file, less the suffix
    env: dict[str, str] = field(default_factory=dict)
    lacks_kernels: bool = False  # calls into its CUDA sources are to raise
    is_needed: bool = True  # if it does not build, neither does the box

    @property
    def has_cuda(self) -> bool:
        """Whether any source is for nvcc."""
        return any(source.endswith(".cu") for source in self.sources)

    @property
    def is_library(self) -> bool:
        """Whether it is a library of operators that torch registers, loaded by its path and never imported."""
        texts = [self.read(source) for source in self.sources if source not in self.missing_sources()]
        return any(map(_REGISTERS.search, texts)) and not any("PYBIND11_MODULE" in text for text in texts)

    def linked_files(self) -> list[str]:
        """Objects and libraries that the repo brings, or names."""
        folders = [flag[2:] for flag in self.link_flags if flag.startswith("-L")]
        names = [f"lib{flag[2:]}{end}" for flag in self.link_flags if flag.startswith("-l") for end in (".a", ".so")]
        named = [*self.objects, *self.link_flags, *(os.path.join(folder, name) for folder in folders for name in names)]
        return list(filter(os.path.isfile, (os.path.join(self.folder, each) for each in named)))

    def read(self, source: str) -> str:
        """The text of a source or a header, whatever its encoding."""
        with open(os.path.join(self.folder, source), encoding="latin-1") as file:
            return file.read()

    def missing_sources(self) -> list[str]:
        """The sources that are named and are not there."""
        return [source for source in self.sources if not os.path.isfile(os.path.join(self.folder, source))]

    def cpu_part(self) -> Extension | None:
        """The part that builds without CUDA, or None if only glue is left.

        It is told by the sources, since some scripts call everything a CUDAExtension.
        """
        kept = [source for source in self.sources if not self._needs_cuda(source)]
        if kept == self.sources:
            return self
        texts = [self.read(source) for source in kept]
        has_cpu_code = any("cpu" in source.lower() for source in kept) or any(map(_COMPUTES.search, texts))
        has_cpu_code |= any(
            re.search(r"\bfor\s*\(", text) and not re.search("cuda|gpu", name) for name, text in zip(kept, texts)
        )
        if not has_cpu_code or not any(map(_BINDING.search, texts)):
            return None
        flags = [flag for flag in self.flags if not re.match(r"-D\w*(WITH|USE|HAVE|ENABLE)_(CUDA|GPU)", flag)]
        link_flags = [flag for flag in self.link_flags if not re.match("-l(cu|nv|.*_cuda)", flag)]
        return replace(self, sources=kept, flags=flags, link_flags=link_flags, lacks_kernels=True)

    def _needs_cuda(self, source: str, seen: tuple[str, ...] = ()) -> bool:
        if source.endswith(".cu") or "cpu" in os.path.basename(source).lower():
            return source.endswith(".cu")
        for header in _always_included(self.read(source)):
            places = (os.path.join(folder, header) for folder in (os.path.dirname(source), *self.include))
            own = next((place for place in places if os.path.isfile(os.path.join(self.folder, place))), None)
            if own and header not in seen:
                if self._needs_cuda(own, (*seen, header)):
                    return True
            elif _CUDA_HEADER.match(header):
                return True
        return False


def _always_included(text: str) -> Iterator[str]:
    """The headers that a source includes, but for those in an #if on CUDA."""
    conditions: list[bool] = []
    for directive, rest in re.findall(r"(?m)^[ \t]*#[ \t]*(if|endif|include)(.*)", text):
        if directive == "if":
            conditions.append(bool(re.search("CUDA|GPU", rest)) and not re.fullmatch(r"ndef\s+\w+_(CU)?H\w*\s*", rest))
        elif directive == "endif":
            del conditions[-1:]
        elif not any(conditions):
            yield from re.findall(r'[<"](.+?)[>"]', rest)[:1]


class BuildFailure(VendorboxError, RuntimeError):
    """A step of a build has failed.

    It is a RuntimeError, as torch raises, for repos that fall back to Python when a build at import fails.
    """

    def __init__(self, doing: str, output: str) -> None:
        super().__init__(f"{doing} failed:\n{output}")
        self.doing = doing
        self.output = output
