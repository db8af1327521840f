"""Compiler flags: what is kept of a repo's, and what this torch and the target's cards need."""

from __future__ import annotations

import glob
import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from typing import Any

from vendorbox.runtime import layout
from vendorbox.runtime.abi import package_folder
from vendorbox.runtime.native.extension import Extension
from vendorbox.runtime.native.toolchain import HEADERS, Toolchain

# The target picks the cards and the host compiler. A binary is shared, so it cannot be tuned to this processor.
_WITH_A_VALUE = "-gencode|--generate-code|-arch|--gpu-architecture|-code|--gpu-code|-ccbin|--compiler-bindir"
_ALONE = r"-c|-Werror(=.*)?|-pedantic-errors|-m(arch|tune|cpu)=native|-D_GLIBCXX_USE_CXX11_ABI=.*"
_NO_HALF = ("HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS")


def rewrite(flags: Iterable[str], *, for_torch: bool, for_nvcc: bool = False) -> list[str]:
    """A repo's flags, less those that belong to its authors' machine. torch picks the C++ standard."""
    with_a_value = [_WITH_A_VALUE]
    if for_torch:
        with_a_value.append("--?std")
    if for_nvcc:
        with_a_value.append("--?Werror")
    words = _words(flags)
    kept = []
    for word in words:
        if re.fullmatch("|".join(with_a_value), word.partition("=")[0]):
            if "=" not in word:
                next(words, None)
        elif word.partition("=")[0] in ("-Xcompiler", "--compiler-options"):
            given = (word.partition("=")[2] or next(words, "")).strip("'\"")
            for_host = ",".join(rewrite(given.split(","), for_torch=for_torch))
            if for_host:
                kept.append(f"-Xcompiler={for_host}")
        elif not re.fullmatch(_ALONE, word):
            kept.append(word)
    return kept


def _words(flags: Iterable[str]) -> Iterator[str]:
    """The flags, one to a string. Some scripts put several flags in one string, which a shell once split."""
    for flag in filter(None, flags):
        is_several = re.match(r"\s*-[^DILU]\S*\s", flag) or " -" in flag
        yield from shlex.split(flag) if is_several else [flag.strip()]


def gencode(architectures: list[str]) -> list[str]:
    """nvcc's flags for machine code for each card, and for PTX of the newest, which a later card can run too."""
    numbers = sorted({int(each.replace(".", "")) for each in architectures})
    flags = [f"-gencode=arch=compute_{each},code=sm_{each}" for each in numbers]
    return flags + [f"-gencode=arch=compute_{each},code=compute_{each}" for each in numbers[-1:]]


class CommandLines:
    """The command lines for one extension, less their outputs."""

    def __init__(self, extension: Extension, toolchain: Toolchain, is_gcc: bool) -> None:
        self._extension = extension
        self._toolchain = toolchain
        self._is_gcc = is_gcc
        self._torch = package_folder("torch") if extension.uses_torch else None
        self._numpy = package_folder("numpy")
        self._with_cuda = bool(toolchain.cuda_home)
        self._wheels = f"{glob.escape(os.path.dirname(self._torch))}/nvidia/*" if self._torch else os.devnull

    def compile(self, source: str) -> list[str]:
        """The command that compiles one C, C++ or CUDA source."""
        extension = self._extension
        toolchain = self._toolchain
        for_torch = self._torch is not None
        host = ["-fPIC", "-fwrapv"]
        if self._is_gcc:  # or statics of the same name in two boxes' extensions would be one object
            host.append("-fno-gnu-unique")
        if source.endswith(".c"):
            own = rewrite(extension.flags, for_torch=any("++" in flag for flag in extension.flags))
            common = [*host, "-O3", "-DNDEBUG", *self._includes(), *self._variables("CPPFLAGS", "CFLAGS")]
            return [*toolchain.cc, *common, *own, "-c", source]
        common = ["-O3", "-DNDEBUG", *self._includes()]
        if for_torch:
            common += self._torch_flags()
        if source.endswith(".cu"):
            common += ["-ccbin", toolchain.cxx[-1], f"-Xcompiler={','.join(host)}", "--expt-relaxed-constexpr"]
            if for_torch:
                common += [f"-D__CUDA_NO_{name}__" for name in _NO_HALF]
            own = rewrite(extension.nvcc_flags, for_torch=for_torch, for_nvcc=True)
            return [toolchain.nvcc, *common, *gencode(toolchain.architectures), *own, "-c", source]
        common += [*host, "-Wno-deprecated-declarations"]
        own = [*self._variables("CPPFLAGS", "CFLAGS", "CXXFLAGS"), *extension.flags]
        return [*toolchain.cxx, *common, *rewrite(own, for_torch=for_torch), "-c", source]

    def link(self, objects: list[str]) -> list[str]:
        """The command that links the objects into a shared library."""
        extension = self._extension
        shared = ["-undefined", "dynamic_lookup"] if sys.platform == "darwin" else ["-Wl,--as-needed"]
        own = list(_words(extension.link_flags))
        if "-fopenmp" in _words(extension.flags):
            own.append("-fopenmp")
        wanted = ["torch_python", "torch", "torch_cpu", "c10"] if self._torch else []
        if self._with_cuda:
            wanted.append("cudart")
            if self._torch:
                wanted += ["torch_cuda", "c10_cuda", "cublas"]
        libraries = [self._library(flag[2:]) or flag if flag.startswith("-l") else flag for flag in own]
        libraries += filter(None, map(self._library, wanted))
        inputs = [*objects, *extension.objects, *libraries]
        return [*self._toolchain.cxx, "-shared", *shared, *inputs, *self._variables("LDFLAGS")]

    def _library(self, name: str) -> str | None:
        """A library's file, since wheels lack the unversioned names that -l looks for."""
        folders = [f"{glob.escape(self._torch)}/lib"] if self._torch else []
        if self._with_cuda:
            toolkit = self._toolchain.cuda_folders("lib64", "lib", "lib64/stubs", "lib/stubs")
            folders += [f"{self._wheels}/lib", *map(glob.escape, toolkit)]
        patterns = (f"{folder}/lib{name}{suffix}" for folder in folders for suffix in (".so*", ".dylib"))
        return next((file for pattern in patterns for file in sorted(glob.glob(pattern))), None)

    def _includes(self) -> list[str]:
        """The flags for folders of headers.

        The environment's are system folders: they stay out of dependency files, and the key stands for them.
        """
        system = [sysconfig.get_path("include"), sysconfig.get_path("platinclude")]
        if self._numpy:
            system += [HEADERS, *glob.glob(f"{glob.escape(self._numpy)}/*core/include")]
        if self._torch:
            inner = ("", "/torch/csrc/api/include", "/TH", "/THC")
            system += [HEADERS, f"{HEADERS}/TH", f"{HEADERS}/THC", *(f"{self._torch}/include{end}" for end in inner)]
        if self._with_cuda:
            system += self._toolchain.cuda_folders("include", "include/cccl")
            system += sorted(glob.glob(f"{self._wheels}/include"))
        covered = [os.path.realpath(each) for each in (self._torch, self._numpy, *system) if each]
        own = []
        for folder in self._extension.include:
            real = os.path.realpath(os.path.join(self._extension.folder, folder))
            if os.path.isdir(real) and not any(layout.is_inside(real, each) for each in covered):
                own.append(folder)
        # As a system folder, /usr/include would come before the C++ library's own, and break it.
        folders = [each for each in dict.fromkeys(system) if os.path.isdir(each) and each != "/usr/include"]
        return [*(f"-I{folder}" for folder in own), *(word for folder in folders for word in ("-isystem", folder))]

    def _torch_flags(self) -> list[str]:
        import torch

        core: Any = torch._C
        name = self._extension.module.rpartition(".")[2]
        flags = [f"-std=c++{_standard(str(self._torch))}", "-DTORCH_API_INCLUDE_EXTENSION_H"]
        flags += [f"-D_GLIBCXX_USE_CXX11_ABI={int(core._GLIBCXX_USE_CXX11_ABI)}", f"-DTORCH_EXTENSION_NAME={name}"]
        for part in ("COMPILER_TYPE", "STDLIB", "BUILD_ABI"):  # or torch's own classes would be strangers to it
            value = getattr(core, f"_PYBIND11_{part}", None)
            if value is not None:
                flags.append(f'-DPYBIND11_{part}="{value}"')
        if self._with_cuda:
            flags.append("-DVENDORBOX_WITH_CUDA")
        return flags

    def _variables(self, *names: str) -> list[str]:
        env = {**os.environ, **self._extension.env}
        return [word for name in names for word in shlex.split(env.get(name, ""))]


def _standard(torch: str) -> int:
    """The newest C++ standard that torch's own build helper asks for."""
    with open(os.path.join(torch, "utils", "cpp_extension.py"), encoding="utf-8") as file:
        return max(14, *map(int, re.findall(r"std=c\+\+(\d\d)", file.read())))
