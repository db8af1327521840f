"""The card, its driver, and builds that do not suit them."""

from vendorbox.diagnosis.rules.rule import Rule

_GPU_CALL_FAILS = (
    r"CUDA (?:error|call)|cuda runtime error|(?:CUDNN|CUBLAS)_STATUS|cublas runtime|cuDNN|unable to find an engine"
)
_NO_GPU_SEEN = r"CUDA|GPU|NCCL|[Cc]uda (?:runtime|is)|gpu backend"

RULES = (
    Rule(
        cause="gpu-arch-unsupported",
        wordings=(
            "no kernel image is available",
            "(?:cudaError|CUDA_ERROR_)(?:NoKernelImageForDevice|NO_BINARY_FOR_GPU)",
            "invalid device function",
            "Unsupported gpu architecture",
            r"Unknown CUDA arch \(",
            r"Value '(?:sm|compute)_\w+' is not defined for option",
            "invalid value for --gpu-architecture",
            "(?:CUBLAS|CUDNN)_STATUS_ARCH_MISMATCH",
            r"only supports (?:Ampere|Turing|Hopper) GPUs",
            r"requires device with capability [<>=]+ \([\d,\s]+\) but your GPU has",
            r"hipErrorNoBinaryForGpu|rocBLAS error: Cannot read .*TensileLibrary",
            "too old to be supported by the triton GPU compiler",
            r"requires \.target sm_\d+ or higher",
        ),
        explains=_GPU_CALL_FAILS,
    ),
    Rule(
        cause="gpu-arch-unsupported",
        wordings=(
            r"capability sm_\d+ is not compatible with the current PyTorch",
            r"Found GPU ?\d.*which is of (?:cuda|compute) capability",
            "no longer supports this GPU because it is too old",
            r"requires CUDA_VERSION >= \d+",
        ),
        explains=_GPU_CALL_FAILS,
        grave=True,
    ),
    Rule(
        cause="driver-too-old",
        wordings=(
            "NVIDIA driver on your system is too old",
            "driver version is insufficient for CUDA runtime",
            "(?:cudaError|CUDA_ERROR_)(?:InsufficientDriver|INSUFFICIENT_DRIVER|UNSUPPORTED_PTX_VERSION)",
            "PTX was compiled with an unsupported toolchain",
            "API call is not supported in the installed CUDA driver",
            "forward compatibility was attempted on non supported HW",
            r"unsatisfied condition: cuda>=",
            r"built for NVIDIA Driver Release \S+ or later",
        ),
        explains=_NO_GPU_SEEN,
        grave=True,
    ),
    Rule(
        cause="cpu-only-torch",
        wordings=(
            "orch (?:is |was )?not compiled with CUDA",
            "PyTorch is not linked with support for cuda",
            "PyTorch was compiled without CUDA",
            "Cannot initialize CUDA without ATen_cuda library",
            r"type torch\.cuda\.\w+ not available",
            r"Could not run 'aten::empty[\w.]*' with arguments from the 'CUDA' backend",
        ),
    ),
    Rule(  # the same words come from a CUDA build with no GPU, so the log must name the build
        cause="cpu-only-torch",
        wordings=(
            "Attempting to deserialize object on a CUDA device",
            "Invalid CUDA '.*requested",
            "No supported gpu backend found",
            "Distributed package doesn't have NCCL",
            r"CUDA (?:is )?(?:not available|unavailable)",
        ),
        near=r"\d\+cpu\b",
    ),
    Rule(
        cause="extension-cpu-only",
        wordings=(
            r"[Nn]ot (?:been )?(?:compiled|built) with (?:GPU|CUDA|cuda|gpu)",
            r"(?:compiled|built) without (?:GPU|CUDA|cuda|gpu)",
            r"implementation for device cuda\S* not found",
            r"Could not run '(?!aten|quantized)\w+::[\w.]+' with arguments from the 'CUDA' backend",
            r"was(?:n't| not) buil[dt] with CUDA support",
            r"compiled with CPU_ONLY|CPU_ONLY build",
        ),
        explains=r"_cpu\S*\.so: undefined symbol",
    ),
    Rule(cause=None, wordings=("DefaultCPUAllocator",)),  # the host's memory
    Rule(
        cause="out-of-memory",
        wordings=(
            r"(?:CUDA|[Cc]uda|HIP|XPU|MPS|GPU)\b.{0,30}?out of memory",
            r"error=2 : out of memory",
            r"torch\.(?:cuda\.)?OutOfMemoryError",
            r"OutOfMemoryError: (?:Allocation on device|Out of memory allocating)",
            "(?:CUBLAS|CUDNN|CUSOLVER|CUSPARSE|CUFFT)_(?:STATUS_)?ALLOC_FAILED",
            "CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation",
        ),
    ),
)
