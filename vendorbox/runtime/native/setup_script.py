"""Runs a setup.py for the extensions that it declares, with `setup()` replaced. It ruins the process it runs in."""

from __future__ import annotations

import os
import runpy
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from vendorbox.runtime import layout
from vendorbox.runtime.abi import package_folder
from vendorbox.runtime.native.extension import Extension
from vendorbox.runtime.native.own_command import macro_flag, macros_of_own_command
from vendorbox.runtime.native.toolchain import VARIABLES, Toolchain

# Any other variable of the user's would change the build and not the key. Those go in the manifest.
_KEPT = (
    "PATH",
    "HOME",
    "USER",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "CONDA_PREFIX",
    *VARIABLES,
)


def record_extensions(script: str, arguments: list[str], env: dict[str, str], toolchain: Toolchain) -> list[Extension]:
    """Runs a setup.py, and gives the extensions that it declares.

    With a CUDA home in the toolchain, the script is told that there is a GPU: many skip their kernels otherwise.
    """
    folder = os.path.dirname(script)
    calls: list[dict[str, Any]] = []
    _set_variables(env, toolchain)
    _replace_setup(calls)
    if package_folder("torch"):
        _replace_torch_helpers(toolchain)
    with suppress(ImportError):
        _replace_cythonize()
    before = dict(os.environ)
    os.chdir(folder)
    sys.path.insert(0, folder)
    sys.argv[:] = [os.path.basename(script), "build_ext", "--inplace", *arguments]
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
    # The script may set flags. The compiler that it names was its author's.
    env = {
        **env,
        **{name: value for name, value in os.environ.items() if "FLAGS" in name and value != before.get(name)},
    }
    return [extension for call in calls for extension in _describe_all(call, folder, env)]


def _describe_all(call: dict[str, Any], folder: str, env: dict[str, str]) -> list[Extension]:
    described = [(each.name, _describe(each, call, folder, env)) for each in call.get("ext_modules") or ()]
    macros = macros_of_own_command(call)  # afterwards, since the command may change what was declared
    for name, extension in described:
        added = [flag for flag in macros.get(name, ()) if flag not in extension.flags]
        extension.flags += added
        extension.nvcc_flags += added
    return [extension for _, extension in described]


def _set_variables(env: dict[str, str], toolchain: Toolchain) -> None:
    kept = {name: os.environ[name] for name in _KEPT if name in os.environ}
    os.environ.clear()
    os.environ.update(kept, CUDA_VISIBLE_DEVICES="")
    if toolchain.cuda_home:
        os.environ.update(dict.fromkeys(("CUDA_HOME", "CUDAHOME", "CUDA_PATH"), toolchain.cuda_home), FORCE_CUDA="1")
        os.environ["TORCH_CUDA_ARCH_LIST"] = ";".join(toolchain.architectures)
        os.environ["PATH"] = os.path.dirname(toolchain.nvcc) + os.pathsep + kept.get("PATH", os.defpath)
    os.environ.update(env)


def _replace_setup(calls: list[dict[str, Any]]) -> None:
    setuptools = import_module("setuptools")
    core = import_module("distutils.core")
    for module in (setuptools, core):
        vars(module)["setup"] = lambda **keys: calls.append(keys)
    setuptools.dist.Distribution.fetch_build_eggs = lambda self, requirements: []  # it would download


def _replace_torch_helpers(toolchain: Toolchain) -> None:
    torch: Any = import_module("torch")
    helpers: Any = import_module("torch.utils.cpp_extension")
    has_gpu = toolchain.cuda_home is not None

    def declare(name: str, sources: list[str], *arguments: Any, **keys: Any) -> Any:
        extension = import_module("setuptools").Extension(name, list(map(str, sources)), *arguments, **keys)
        extension.uses_torch = True
        return extension

    helpers.CppExtension = helpers.CUDAExtension = declare
    helpers.CUDA_HOME = toolchain.cuda_home
    torch.cuda.is_available = lambda: has_gpu
    torch.cuda.device_count = lambda: int(has_gpu)
    if has_gpu:
        capability = tuple(map(int, toolchain.architectures[0].split(".")))
        torch.cuda.get_device_capability = lambda device=None: capability
        torch.cuda.current_device = lambda: 0
        torch.version.cuda = torch.version.cuda or "12.0"


def _replace_cythonize() -> None:
    build: Any = import_module("Cython.Build")
    dependencies: Any = import_module("Cython.Build.Dependencies")
    main: Any = import_module("Cython.Compiler.Main")

    def cythonize(modules: Any, *, language: str | None = None, **options: Any) -> list[Any]:
        """Only expands patterns and reads `# distutils:` lines. The build translates."""
        found = []
        context = main.Context.from_options(main.CompilationOptions(main.default_options))
        for each in modules if isinstance(modules, (list, tuple)) else [modules]:
            try:
                found += dependencies.create_extension_list([each], ctx=context, quiet=True, language=language)[0]
            except ValueError:  # its source is missing, which is reported later
                if not isinstance(each, str):
                    found.append(each)
        directives = dict(options.get("compiler_directives") or {})
        if "language_level" in options:
            directives["language_level"] = options["language_level"]
        for each in found:
            each.cython_directives = directives
        return found

    build.cythonize = dependencies.cythonize = cythonize


def _describe(declared: Any, call: dict[str, Any], folder: str, env: dict[str, str]) -> Extension:
    def near(path: object) -> str:
        return os.path.relpath(str(path), folder) if layout.is_inside(str(path), folder) else str(path)

    module = ".".join(filter(None, [call.get("ext_package"), declared.name.replace("/", ".")]))
    macros = [macro_flag((name, value)) for name, value, *_ in declared.define_macros]
    macros += [f"-U{name}" for name in declared.undef_macros]
    given = declared.extra_compile_args
    by_compiler = given if isinstance(given, dict) else {"cxx": given, "nvcc": given}
    host_flags = by_compiler.get("cxx") or by_compiler.get("gcc") or by_compiler.get("g++") or []
    include = [near(each) for each in _flat([declared.include_dirs, call.get("include_dirs") or []])]
    torch = package_folder("torch")
    directives = getattr(declared, "cython_directives", None) or {}
    cython_flags = [f"-X{key}={value}" for key, value in directives.items()]
    if declared.language == "c++" or hasattr(declared, "uses_torch"):
        cython_flags.append("--cplus")
    root, place = _place(module, call.get("package_dir") or {}, folder)
    return Extension(
        module,
        folder,
        [near(each) for each in declared.sources if str(each).endswith((".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx"))],
        include,
        flags=[*macros, *host_flags],
        nvcc_flags=[*macros, *(by_compiler.get("nvcc") or [])],
        link_flags=[
            *(f"-L{near(each)}" for each in declared.library_dirs),
            *(f"-l{each}" for each in declared.libraries),
            *declared.extra_link_args,
        ],
        cython_flags=cython_flags,
        objects=[near(each) for each in declared.extra_objects],
        uses_torch=hasattr(declared, "uses_torch") or any(torch and each.startswith(torch) for each in include),
        root=root,
        place=place,
        env=env,
    )


def _flat(paths: Any) -> list[str]:
    return [each for item in paths for each in _flat(item)] if isinstance(paths, (list, tuple)) else [str(paths)]


def _place(module: str, package_dir: dict[str, str], folder: str) -> tuple[str, str]:
    """The root and the file that `build_ext --inplace` would use."""
    parts = module.split(".")
    root = os.path.normpath(os.path.join(folder, package_dir.get("", "")))
    for length in range(len(parts) - 1, 0, -1):
        if ".".join(parts[:length]) in package_dir:
            package = os.path.normpath(os.path.join(folder, package_dir[".".join(parts[:length])]))
            return os.path.normpath(os.path.join(package, *[".."] * length)), os.path.join(package, *parts[length:])
    return root, os.path.join(root, *parts)
