"""One extension module to build, whether a setup.py, the manifest or a call at import has described it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field, replace

from vendorbox.runtime.errors import VendorboxError

_CUDA_HEADER = re.compile(r'^\s*#\s*include\s*[<"](ATen/cuda/|c10/cuda/|THC/|cuda\w*\.h|cublas)', re.MULTILINE)
_BINDING = re.compile(r"\b(PYBIND11_MODULE|PyMODINIT_FUNC|TORCH_LIBRARY)\b")


@dataclass
class Extension:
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

    @property
    def has_cuda(self) -> bool:
        return any(source.endswith(".cu") for source in self.sources)

    def read(self, source: str) -> str:
        with open(os.path.join(self.folder, source), encoding="latin-1") as file:
            return file.read()

    def missing_sources(self) -> list[str]:
        return [source for source in self.sources if not os.path.isfile(os.path.join(self.folder, source))]

    def cpu_part(self) -> Extension | None:
        """Told by its sources, since some scripts call everything a CUDAExtension. None if only glue is left."""
        kept = [source for source in self.sources if not self._needs_cuda(source)]
        if kept == self.sources:
            return self
        names = [source.lower() for source in kept]
        own_code = [name for name in names if not re.search("cuda|gpu", os.path.basename(name))]
        has_cpu_code = any("cpu" in name for name in names) or len(own_code) > 1
        if not has_cpu_code or not any(_BINDING.search(self.read(source)) for source in kept):
            return None
        flags = [flag for flag in self.flags if not re.match(r"-D\w*(WITH|USE|HAVE|ENABLE)_(CUDA|GPU)", flag)]
        link_flags = [flag for flag in self.link_flags if not re.match("-l(cu|nv|.*_cuda)", flag)]
        return replace(self, sources=kept, flags=flags, link_flags=link_flags, lacks_kernels=True)

    def _needs_cuda(self, source: str) -> bool:
        if source.endswith(".cu"):
            return True
        if "cpu" in os.path.basename(source).lower():
            return False
        text = self.read(source)
        found = _CUDA_HEADER.search(text)
        before = text[: found.start()] if found else ""
        return bool(found) and len(re.findall(r"#\s*if", before)) == len(re.findall(r"#\s*endif", before))


class BuildFailure(VendorboxError, RuntimeError):
    """A RuntimeError, as torch raises, for repos that fall back to Python when a build at import fails."""

    def __init__(self, doing: str, output: str) -> None:
        super().__init__(f"{doing} failed:\n{output}")
        self.doing, self.output = doing, output
