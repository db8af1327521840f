"""`cpp_extension.load` and `load_inline` in a box's code, with the headers, flags and cache of `sync`."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ExtensionFileLoader, ModuleSpec
from importlib.util import module_from_spec
from typing import TYPE_CHECKING, Any

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.native.absent import NEEDS_GPU, stand_in_module
from vendorbox.runtime.native.compiling import Compiler
from vendorbox.runtime.native.extension import Extension
from vendorbox.runtime.native.store import Store, writable_cache
from vendorbox.runtime.native.toolchain import Toolchain, version_of

if TYPE_CHECKING:
    from vendorbox.runtime.boxes import Box


def load_for_box(
    box: Box,
    name_for_entry: Callable[[str], str],
    original: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    """Builds and loads what a box's call of torch's `_jit_compile`, which is `original`, asks for.

    `name_for_entry` gives the name under which a module of the box's goes into `sys.modules`.
    """
    given = inspect.signature(original).bind(*arguments, **options).arguments  # which differs by torch release
    if given.get("is_standalone") or given.get("with_sycl"):
        return original(*arguments, **options)
    whole = _describe(given, box)
    toolchain = _toolchain(box) if given["with_cuda"] or whole.cpu_part() is not whole else Toolchain()
    extension = whole if toolchain.cuda_home else whole.cpu_part()
    if extension is None:
        return stand_in_module(whole.module, NEEDS_GPU)

    def tell(text: str) -> None:
        print(f"vendorbox: box `{box.name}`: {text}", file=sys.stderr, flush=True)

    store = Store(writable_cache(_cache_folder()))
    log = os.path.join(store.notes, f"{box.name}+{extension.module}.log")
    (library,) = Compiler(box.name, extension.folder, toolchain, store, log, tell).build([extension])
    if not given["is_python_module"]:
        import_module("torch").ops.load_library(library)
        return library
    name = name_for_entry(extension.module)  # some repos import it by name afterwards
    loader = ExtensionFileLoader(name, library)
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, loader, origin=library))
    loader.exec_module(module)
    module.__file__ = library
    return module


def _describe(given: dict[str, Any], box: Box) -> Extension:
    def located(path: Any) -> str:
        """A path that the box gave, made absolute. Its authors started Python in the repo."""
        in_box = os.path.join(box.folder, path)
        return str(os.path.realpath(in_box if os.path.exists(in_box) else path))

    sources = given["sources"]
    sources = [located(each) for each in ([sources] if isinstance(sources, (str, os.PathLike)) else sources)]
    # `load_inline` has written its sources into torch's own build folder.
    top = box.folder if layout.is_inside(sources[0], box.folder) else os.path.dirname(sources[0])
    flags = list(given["extra_cflags"] or ())
    return Extension(
        given["name"],
        top,
        [os.path.relpath(each, top) for each in sources],
        [located(each) for each in given["extra_include_paths"] or ()],
        flags,
        nvcc_flags=list(given["extra_cuda_cflags"] or ()),
        link_flags=list(given["extra_ldflags"] or ()),
    )


def _toolchain(box: Box) -> Toolchain:
    """The toolchain that `sync` provided for the target. Otherwise this machine's, for its cards."""
    extensions = box.overlay and box.overlay.extensions
    provided = extensions and extensions.cuda_toolkit()
    if provided:
        cuda_home, architectures = provided
        if os.path.isdir(cuda_home):
            return Toolchain(cuda_home, architectures)
    torch: Any = import_module("torch")
    if not torch.cuda.is_available():
        return Toolchain()
    cards = {torch.cuda.get_device_capability(number) for number in range(torch.cuda.device_count())}
    toolchain = Toolchain(
        import_module("torch.utils.cpp_extension").CUDA_HOME, [f"{major}.{minor}" for major, minor in sorted(cards)]
    )
    release = os.path.exists(toolchain.nvcc) and re.search(r"release (\d+)", version_of([toolchain.nvcc]))
    if not release or release[1] != torch.version.cuda.partition(".")[0]:
        raise BoxError(
            f"box `{box.name}` compiles CUDA when it is imported, and there is no nvcc for CUDA {torch.version.cuda}",
            hint=f"add {{ at-import = true }} to boxes.{box.name}.build, and `vendorbox sync` provides one",
            cause="nvcc-version-mismatch" if release else "nvcc-missing",
        )
    return toolchain


def _cache_folder() -> str:
    """The tool's cache folder, worked out without platformdirs."""
    usual = "~/Library/Caches" if sys.platform == "darwin" else os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return os.path.abspath(os.path.expanduser(os.environ.get("VENDORBOX_CACHE_DIR") or f"{usual}/vendorbox"))
