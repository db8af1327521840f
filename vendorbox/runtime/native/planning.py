"""From a box's `build` to the extensions that this target gets, and those that it does not."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from vendorbox.runtime import trees
from vendorbox.runtime.abi import abi_of
from vendorbox.runtime.errors import VendorboxError
from vendorbox.runtime.native import cython
from vendorbox.runtime.native.absent import DEFERRED, NEEDS_GPU, SKIPPED
from vendorbox.runtime.native.extension import BuildFailure, Extension
from vendorbox.runtime.native.forking import in_child
from vendorbox.runtime.native.placing import Places
from vendorbox.runtime.native.setup_script import record_extensions
from vendorbox.runtime.native.toolchain import Toolchain


class BuildPlan:
    """The extensions of one box: those to build, and those left out, each with the reason."""

    def __init__(self, top: str, roots: list[str], toolchain: Toolchain, scratch: str, log: str) -> None:
        self._top = top
        self._toolchain = toolchain
        self._scratch = scratch
        self._log = log
        self._roots = [os.path.normpath(os.path.join(top, root)) for root in roots]
        self._places = Places(top, self._roots)
        self.extensions: list[Extension] = []
        self.left_out: list[tuple[Extension, str]] = []
        self.warnings: list[str] = []
        self.has_cuda = False  # whether or not it is built

    def add_setup(
        self, setup: str, args: list[str], env: dict[str, str], skip: list[str], needed: list[str] | None = None
    ) -> None:
        """Adds the extensions that a setup.py declares. Without `needed`, the box needs them all."""
        declared = partial(self._declared, setup, args, env)
        for_gpu: list[Extension] = []
        if self._toolchain.cuda_home:
            found = declared(self._toolchain)
        else:
            found, for_gpu = self._declared_without_gpu(declared)
        if not found:
            self.warnings.append(
                f"{setup} declares no extension. If it needs an option or a variable for that, "
                "give it `args` or `env` in the box's `build`"
            )
        for name in set(skip).difference(each.module for each in (*found, *for_gpu)):
            self.warnings.append(f"{setup} has no extension {name} to skip")
        for name in needed or ():
            if found and not any(_is_named(each, name) for each in (*found, *for_gpu)):
                self.warnings.append(f"{setup} has no extension {name}, which `needed` names")
        for extension, why_not in (*((each, None) for each in found), *((each, NEEDS_GPU) for each in for_gpu)):
            self.has_cuda |= extension.has_cuda and extension.module not in skip
            extension.is_needed = needed is None or any(_is_named(extension, name) for name in needed)
            self._add(extension, SKIPPED if extension.module in skip else why_not)

    def add_deferred(
        self, box: str, for_gpu: bool, setup: str, args: list[str], env: dict[str, str], **_: object
    ) -> None:
        """Leaves out the extensions that a setup.py declares, so that the box imports as if it had them."""
        try:
            found, added_for_gpu = self._declared_without_gpu(partial(self._declared, setup, args, env))
        except BuildFailure as failure:
            said = failure.output.strip().rpartition("\n")[2]
            self.warnings.append(f"its extensions are not known, since {setup} fails: {said}")
            return
        for extension in (*found, *added_for_gpu):
            can_be_built = for_gpu or (extension in found and (extension.missing_sources() or extension.cpu_part()))
            self._add(extension, f"{DEFERRED}, in box `{box}`" if can_be_built else NEEDS_GPU)

    def _declared(self, setup: str, args: list[str], env: dict[str, str], toolchain: Toolchain) -> list[Extension]:
        script = os.path.normpath(os.path.join(self._top, setup))
        work = partial(record_extensions, script, args, env, toolchain)
        found = in_child(lambda: [asdict(each) for each in work()], f"running {setup}", self._log)
        return [Extension(**each) for each in found]

    def _declared_without_gpu(
        self, declared: Callable[[Toolchain], list[Extension]]
    ) -> tuple[list[Extension], list[Extension]]:
        """What a script declares for a CPU, and what it adds for a GPU, whose import can then say why it is absent."""
        try:
            plain = declared(replace(self._toolchain, cuda_home=None))
        except BuildFailure:  # many insist on CUDA
            return declared(self._pretended_toolkit()), []
        try:
            pretended = declared(self._pretended_toolkit())
        except BuildFailure:
            return plain, []
        return (plain, pretended) if plain else (pretended, [])

    def _pretended_toolkit(self) -> Toolchain:
        toolchain = Toolchain(os.path.join(self._scratch, "cuda"), ["8.0"])
        for name in ("bin", "include", "lib64"):
            os.makedirs(os.path.join(self._scratch, "cuda", name), exist_ok=True)
        version = abi_of()["cuda"] or "12.0"
        with open(toolchain.nvcc, "w") as nvcc:
            nvcc.write(f"#!/bin/sh\necho 'Cuda compilation tools, release {version}, V{version}.0'\n")
        os.chmod(toolchain.nvcc, 0o755)
        return toolchain

    def add_listed(self, module: str, **keys: Any) -> None:
        """Adds an extension whose sources the manifest lists."""
        with_cuda = self._toolchain.cuda_home is not None
        self.has_cuda |= bool(keys["cuda_sources"]) or any(
            each.endswith(".cu") for each in self._matching(keys["sources"], module)
        )
        sources = list(self._matching([*keys["sources"], *(keys["cuda_sources"] if with_cuda else ())], module))
        cuda_flags = keys["cuda_flags"] if with_cuda else []
        macros, cuda_macros = (
            [flag for flag in each if flag[:2] in ("-D", "-U")] for each in (keys["flags"], cuda_flags)
        )
        extension = Extension(
            module,
            self._top,
            sources,
            keys["include"],
            flags=[*keys["flags"], *cuda_macros],
            nvcc_flags=[*macros, *cuda_flags],
            link_flags=[
                *(flag for flag in keys["flags"] if flag.startswith(("-L", "-Wl,"))),
                *(f"-l{name}" for name in keys["libraries"]),
            ],
            root=self._roots[0],
            place=os.path.join(self._roots[0], *module.split(".")),
        )
        self._add(replace(extension, uses_torch=_includes_torch(extension)), None if sources else NEEDS_GPU)

    def _matching(self, patterns: list[str], module: str) -> Iterator[str]:
        for pattern in patterns:
            paths = sorted(glob.glob(os.path.join(glob.escape(self._top), pattern), recursive=True))
            if not paths:
                hint = "`sources` start from the box's top folder"
                raise VendorboxError(f"no file matches {pattern}, a source of {module}", hint=hint)
            yield from (os.path.relpath(path, self._top) for path in paths)

    def _add(self, extension: Extension, why_not: str | None) -> None:
        extension = replace(extension, sources=list(dict.fromkeys(extension.sources)))
        extension = cython.with_pyx(self._places.by_name(extension))
        if any(each.place == extension.place for each in (*self.extensions, *(absent for absent, _ in self.left_out))):
            return
        missing = extension.missing_sources()
        if not why_not and missing:
            why_not = f"the box lacks its source {missing[0]}"
            # Releases often leave out a .pyx.
            if extension.is_needed and not all(source.endswith(".pyx") for source in missing):
                hint = "if it belongs to a git submodule, add the box from git; or name the module in `skip`"
                raise VendorboxError(f"{extension.module} cannot be built: {why_not}", hint=hint)
            self.warnings.append(f"{extension.module} is left out: {why_not}")
        part = None
        if not why_not:
            part = extension if self._toolchain.cuda_home else extension.cpu_part()
        if part:
            self.extensions.append(part)
        else:
            self.left_out.append((extension, why_not or NEEDS_GPU))

    def follow_imports(self) -> None:
        """Moves each extension to where the box imports it from. It comes last, so that none takes another's place."""
        taken = {each.place for each in (*self.extensions, *(absent for absent, _ in self.left_out))}

        def moved(extension: Extension) -> Extension:
            extension = self._places.by_imports(extension, taken)
            taken.add(extension.place)
            return extension

        self.extensions = [moved(each) for each in self.extensions]
        self.left_out = [(moved(each), why) for each, why in self.left_out]


def _is_named(extension: Extension, name: str) -> bool:
    """Whether a name in `needed` is the extension's whole name or the end of it."""
    return f".{extension.module}".endswith(f".{name}")


def _includes_torch(extension: Extension) -> bool:
    folders = {os.path.dirname(source) for source in extension.sources}.union(extension.include)
    patterns = (os.path.join(glob.escape(extension.folder), glob.escape(folder), "*") for folder in folders)
    headers = [path for pattern in patterns for path in glob.glob(pattern) if path.endswith(trees.HEADER_SUFFIXES)]
    wanted = re.compile(r'#\s*include\s*[<"]((torch|ATen|c10|THC?|pybind11)/|THC?\.h)')
    return any(wanted.search(extension.read(file)) for file in (*extension.sources, *headers))
