"""Compiled modules that do not load, or do not fit their neighbours."""

from vendorbox.diagnosis.names import MISSING, is_in_recent_torch
from vendorbox.diagnosis.rules.rule import Rule

_NO_SYMBOL = "(?:undefined symbol:|[Ss]ymbol not found:|symbol not found in flat namespace) '?"
# Mangled and plain names from torch's namespaces.
_TORCH_SYMBOL = (
    r"(?:_?_Z(?:T[ISV]|N8pybind116detail11type_casterI)?NK?(?:2at|3c10|5torch|6caffe2)"
    r"|(?:at|c10|torch|caffe2)::|_?THP?[A-Z]|_?aoti_torch|_?torch_)"
)
_NO_LIBRARY = "cannot open shared object file"
_PART_OF_OLDER_TORCH = r"lib(?:(?:torch_cuda_(?:cu|cpp)|caffe2(?:_gpu)?)\.so|(?:ATen|torch)\.so\.1)"
_TORCHVISION_BINARY = r"torchvision/(?:_C|image)\S*"

RULES = (
    Rule(  # TensorFlow, which tensorboard loads, looks for libraries that it does not need
        cause=None,
        wordings=("Could not (?:load dynamic|dlopen) library",),
    ),
    Rule(
        cause="numpy-abi-mismatch",
        wordings=(
            r"numpy\.\w+ size changed, may indicate binary incompatibility\. Expected",
            r"numpy\.\w+ has the wrong size",
            r"compiled against (?:NumPy |C-)?A[BP]I version",
            r"numpy\._?core\.(?:multiarray|umath|_multiarray_umath) failed to import",
            "_ARRAY_API not found",
            "Numpy is not available",
            r"No module named 'numpy\._core",
            r"Could not infer dtype of numpy\.(?:float|u?int)",
            r"expected np\.ndarray \(got numpy\.ndarray\)",
        ),
        unless=r"No module named 'numpy'|RuntimeWarning: numpy",
    ),
    Rule(
        cause="numpy-abi-mismatch",
        wordings=(r"compiled using NumPy 1\.x cannot be run in", "Failed to initialize NumPy: (?!No module)"),
        explains="(?i:numpy)|_ARRAY_API|initialization failed|Unable to create tensor",
        grave=True,
    ),
    Rule(
        cause="missing-package",
        wordings=("Failed to initialize NumPy: No module",),
        explains="Numpy is not available",
    ),
    Rule(
        cause="torchvision-mismatch",
        wordings=(
            r"operator torchvision::\w+ does not exist",
            "No such operator (?:torchvision|image)::",
            "'_OpNamespace' '(?:torchvision|image)' object has no attribute",
            r"Couldn't load custom C\+\+ ops",
            "PyTorch and torchvision were compiled with different",
            "Could not run 'torchvision::\\w+' with arguments from the 'CUDA",
            "partially initialized module 'torchvision' (?:from \\S+ )?has no attribute 'extension'",
            rf"{_TORCHVISION_BINARY}: undefined symbol",
            r"torchvision\S* (?:\S+ )?(?:requires|depends on|has requirement) torch==.*(?:but you|incompatible)",
            r"torchvision==\S+ is incompatible with torch==",
        ),
        unless="^Successfully installed",
    ),
    Rule(  # torchvision's own code asks for something that belongs to another torch
        cause="torchvision-mismatch",
        wordings=MISSING,
        name=is_in_recent_torch,
        site=r"-packages/torchvision/",
    ),
    Rule(
        cause="torchvision-mismatch",
        wordings=(_NO_LIBRARY, "DLL load failed"),
        site=r"-packages/torchvision/.*\n.*import _C",
    ),
    Rule(
        cause="python-abi-mismatch",
        wordings=(
            rf"{_NO_SYMBOL}_{{0,2}}Py[A-Z_]",
            "Python version mismatch: module was compiled for",
            r"dynamic module does not define (?:module export|init) function",
            r"Module use of python\d+\.dll conflicts",
            r"libpython\d[\w.]+: cannot open shared object",
            r"compiled module files exist, but seem incompatible",
            "bad magic number in '",
        ),
    ),
    Rule(
        cause="python-abi-mismatch",
        wordings=(r"compile ?time (?:Python )?version \S+ of module \S+ does not match runtime version",),
        explains="SystemError|ImportError",
    ),
    Rule(  # the library is torch's own, and loads with it
        cause=None,
        wordings=(rf"libtorch\w*\.so: undefined symbol: (?!{_TORCH_SYMBOL})",),
    ),
    Rule(
        cause="torch-abi-mismatch",
        wordings=(
            _NO_SYMBOL + _TORCH_SYMBOL,
            rf"{_PART_OF_OLDER_TORCH}: {_NO_LIBRARY}",
            r"DLL load failed.*(?:specified procedure could not be found|找不到指定的程序)",
            r"PyTorch and torch\w+ were compiled with different CUDA",
            r"Expected PyTorch version \S+ but found version",
            r"(?:was|were) (?:built|compiled) (?:for|with|against):? (?:a different (?:version of )?)(?:Py)?[Tt]orch",
        ),
        explains=r"_C\b|_ext\b|_cuda\b|_OpNamespace|No such operator",
        unless="Failed to load image Python extension",
    ),
    Rule(cause=None, wordings=(_NO_LIBRARY,), site=r"torch_extensions/"),  # an earlier build failed, and left nothing
    Rule(
        cause="missing-shared-library",
        wordings=(
            _NO_LIBRARY,
            "无法打开共享对象文件",
            "Library not loaded: ",
            r"DLL load failed.*(?:specified module could not be found|找不到指定的模块)",
            r"\[WinError 126\]",
            r"Could not find module '.*\(or one of its dependencies\)",
            r"Could not (?:locate|load library) \S+\.dll",
            r"version '(?:GLIBCXX|CXXABI)_[\d.]+' not found",
            r"lib\S+\.so\S* not found in the system path",
            r"Unable to load any of \{lib",
            "cannot load MPI library",
            "sndfile library not found",
            r"Unable to load (?:EGL|OpenGL) library",
        ),
    ),
)
