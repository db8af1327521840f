"""Failures of compilers and build scripts."""

from vendorbox.diagnosis.rules.rule import Rule, any_of

_VENDORED = any_of(r"third[_-]?[Pp]arty 3rd[_-]?party extern externals? submodules? vendor deps dependencies")
# Header libraries that research code carries as submodules.
_BUNDLED = any_of("glm cutlass cute pybind11 Eigen eigen3? tiny-cuda-nn dlpack dmlc parallel_hashmap nanoflann")
_TOOLKIT_HEADERS = any_of(
    r"cuda cuda_runtime(?:_api)? cuda_fp16 cuda_bf16 cublas(?:_v2|Lt)? cusparse cusolverDn crt/host_\w+ thrust/\w+"
)
_REMOVED_HEADERS = any_of(
    r"THC?/TH\w*\.(?:h|cuh|hpp) THC?(?:UNN|NN)/\S+ THC\w*\.(?:h|cuh) TH\.h ATen/(?:Type|Error|TensorMethods)\.h"
    r" ATen/cuda/CUDA(?:Guard|Stream)\.h ATen/LegacyTHFunctions\w*\.h torch/csrc/utils/auto_gpu\.h"
)
_NEWER_HEADERS = any_of(
    r"torch/(?:extension|library|types)\.h torch/(?:csrc/stable|headeronly)/\S+ c10/\S+\.h ATen/ops/\S+"
    r" ATen/cuda/(?:Atomic\.cuh|CUDAContext\.h|CUDAGeneratorImpl\.h|CUDAGraphsUtils\.cuh)"
    r" ATen/(?:ceil_div|OpMathType)\.h"
)
_REMOVED_NAMES = any_of(
    r"AT_CHECK THC[A-Z_]\w* THCuda\w* TH(?:Float|Double|Long|Int|Byte)(?:Tensor|Blas|Storage)\w* THArgCheck THError"
    r" THTensor THAssert CHECK_(?:EQ|NE|LE|LT|GE|GT) lazyInitCUDA getCurrentCUDAStreamOnDevice RegisterOperators"
)
_NEWER_NAMES = any_of(
    r"TORCH_CHECK\w* TORCH_INTERNAL_ASSERT TORCH_LIBRARY\w* TORCH_WARN\w* C10_CUDA_(?:KERNEL_LAUNCH_)?CHECK"
    r" AT_DISPATCH_(?:CASE\w*|SWITCH|\w+_AND\d?) k?BFloat16 k?Float8_e\w+ (?:Optional)?CUDAGuard IntArrayRef"
    r" (?:const|mutable)_data_ptr gpuAtomicAdd kBool MemoryFormat"
)
_UNDECLARED = (
    "not declared|undeclared|undefined|not a member|no member|not found|not name a type|not been declared|C3861|C2065"
)

RULES = (
    Rule(cause=None, wordings=("nvcc: (?:command )?not found",), near=r"^sys\.platform\b"),  # a report of versions
    Rule(
        cause="nvcc-missing",
        wordings=(
            "CUDA_HOME environment variable is not set",
            r"CUDA_HOME (?:does not exist|is not set|not found|is None|must be set)",
            "CUDA was not found on the system",
            r"nvcc(?:\.exe)?'?: (?:No such file|(?:[Cc]ommand )?not found|没有那个文件|未找到命令)",
            r"No such file or directory: '(?:[^'\n]{0,300}/)?nvcc(?:\.exe)?'",
            r"nvcc(?:\.exe)?' (?:failed: No such file|is not recognized|not found|不是内部)",
            r"nvcc (?:binary |executable |compiler )?(?:could not be|was not|is not|not) (?:located|found|available)",
            r"(?:Could not|Cannot|Failed to|Unable to) (?:find|locate) '?nvcc",
            "command not found: nvcc",
            "No CMAKE_CUDA_COMPILER could be found",
            "CUDA_TOOLKIT_ROOT_DIR not found or specified",
            "Specify CUDA_TOOLKIT_ROOT_DIR",
            "Could NOT find CUDA(?:Toolkit)? ",
            "uses CUDA but I cannot find the CUDA libraries",
            "No CUDA toolset found",
            r"The CUDA \w+ path could not be located",
        ),
        explains="bare_metal_version|CUDA_HOME|'NoneType' and 'str'",
    ),
    Rule(  # a script joins CUDA_HOME, which is None, to a path
        cause="nvcc-missing",
        wordings=(r"for \+: 'NoneType' and 'str'", "PathLike object, not NoneType"),
        near=r"/bin/nvcc|\(CUDA_HOME,",
    ),
    Rule(cause="nvcc-missing", wordings=(rf"[ ']{_TOOLKIT_HEADERS}\.h['?:]",), compiler=True),
    Rule(
        cause="nvcc-version-mismatch",
        wordings=(
            r"detected CUDA version \S+ mismatches",
            "mismatches the version that was used to compile",
            r"version of Cuda that does not match the version used to compile",
            r"CUDA version \S+ does not match the version torch was compiled with",
            r"CUDA compiler and CUDA toolkit headers are incompatible",
            r"FindCUDA says CUDA version is",
            r"(?:nvcc|NVCC|CUDA toolkit).*(?:does not|doesn't) match.*(?:[Tt]orch)",
            r"Value 'c\+\+(?:14|17|20)' is not defined for option 'std'",
            "Unknown option '-*generate-dependencies-with-compile'",
        ),
    ),
    Rule(
        cause="host-compiler-unsupported",
        wordings=(
            r"unsupported (?:GNU|clang|Microsoft Visual Studio|ICC|pgc\+\+) (?:version|configuration)",
            r"gcc versions later than [\d.]+ are not supported",
            r"is (?:greater|less) than the (?:maximum|minimum) required version by CUDA",
            r"version \S+ of the host compiler \S+ is not supported",
            "Host compiler targets unsupported OS",
            "nvcc cannot find a supported version of Microsoft Visual Studio",
            "STL100[012]: Unexpected compiler version",
            "trying to build PyTorch with a too old version of GCC",
            r"unrecognized command.line option '-std=(?:c|gnu)\+\+(?:14|17|20)'",
        ),
    ),
    Rule(  # nvcc cannot read the headers of a newer gcc
        cause="host-compiler-unsupported",
        wordings=(
            r"/include/c\+\+/.*error: parameter packs not expanded",
            r"identifier '(?:_Float(?:16|32|64|128)x?|__builtin_(?:ia32_\w+|is_constant_evaluated))' is undefined",
        ),
    ),
    Rule(cause="removed-cpp-api", wordings=(rf"[ ']{_REMOVED_HEADERS}",), compiler=True),
    Rule(cause="removed-cpp-api", wordings=(rf"'(?:\w+::){{0,3}}{_REMOVED_NAMES}\b",), compiler=True),
    Rule(
        cause="removed-cpp-api",
        wordings=(
            r"DeprecatedTypeProperties.*ScalarType",
            r"'(?:const )?(?:class |struct )?at::(?:Type|Context|DeprecatedTypeProperties)' has no member",
            r"'(?:at::)?Type' (?:in namespace 'at' )?does not name a type",
            "texture is not a template",
            # An old -std flag.
            r"/torch/include/.*(?:_v|optional|variant|string_view)' (?:is not a member of|in namespace) 'std'",
            r"C\+\+(?:14|17|20) (?:or later compatible compiler is required|to compile PyTorch)",
        ),
        compiler=True,
    ),
    Rule(cause="removed-cpp-api", wordings=(r"undefined symbol: (?:THC?[A-Z_]\w*|state)$",), near="_ext/|ffi"),
    Rule(
        cause="torch-too-old-for-source",
        wordings=(rf"[ ']{_NEWER_HEADERS}['?:]",),
        compiler=True,
        near="torch/(?:lib/)?include",
    ),
    Rule(
        cause="torch-too-old-for-source",
        wordings=(rf"'(?:\w+::){{0,3}}{_NEWER_NAMES}'",),
        compiler=True,
        site=f"{_UNDECLARED}|未声明|找不到标识符",
    ),
    Rule(
        cause="submodule-missing",
        wordings=(
            r"does not (?:appear to )?contain (?:a )?CMakeLists\.txt",
            r"add_subdirectory given source .*\s?which is not an existing directory",
        ),
        near=f"add_subdirectory|/{_VENDORED}/",
    ),
    Rule(
        cause="submodule-missing",
        wordings=(
            r"(?:[Rr]un|[Tt]ry|[Uu]se|[Pp]lease|forg[eo]t).*git submodule (?:update|init)",
            r"[Ss]ubmodules? (?:\S+ )?(?:is |are |was |were )?"
            r"(?:missing|empty|not (?:found|available|initiali|checked))",
            r"[Mm]issing (?:git )?submodule",
            r"forg[eo]t.*(?:--recursive|submodule)",
            rf"{_VENDORED}/.*(?:is not installable|does not appear to be a Python project|missing and no known rule)",
            rf"No rule to make target '.*{_VENDORED}/",
            rf"(?:Cannot find source file:|can't (?:copy|open file)) .*{_VENDORED}/",
        ),
    ),
    Rule(
        cause="submodule-missing",
        wordings=(rf": '?(?:\S{{0,200}}/)?(?:{_VENDORED}/|{_BUNDLED}[/.])\S{{0,200}}(?::|' file not)",),
        compiler=True,
        site="No such file|not found|没有那个文件|C1083",
    ),
    Rule(
        cause="submodule-missing",
        wordings=(rf"cannot open source file '(?:{_VENDORED}|{_BUNDLED})/",),
        compiler=True,
    ),
    Rule(  # a build script reads a source that is not there
        cause="submodule-missing",
        wordings=(rf"No such file or directory: '.*{_VENDORED}/.*(?:\.(?:cpp|cc|cu|h|py)|CMakeLists\.txt)'",),
    ),
)
