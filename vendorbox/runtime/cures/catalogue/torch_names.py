"""Cures for names that torch and torchvision have dropped."""

from __future__ import annotations

from vendorbox.runtime.cures.cure import EXACT, Cure
from vendorbox.runtime.cures.gone_names import GoneNames, GoneNamesInTable

_JIT_NAMES = (
    *("script", "script_method", "interface", "trace", "trace_module", "load", "save"),
    *("fork", "wait", "freeze", "optimize_for_inference"),
)
_LOADER_NAMES = ("numpy_type_map", "_use_shared_memory", "string_classes", "int_classes", "container_abcs")
_MODEL_FAMILIES = (
    *("alexnet", "densenet", "efficientnet", "googlenet", "inception", "mobilenet", "mobilenetv2", "mobilenetv3"),
    *("regnet", "resnet", "shufflenetv2", "squeezenet", "vgg"),
)

CURES = (
    Cure(
        "torch-six",
        "`torch._six`, torch's helpers for Python 2",
        "torch 2.0; some of its names in 1.9",
        EXACT,
        GoneNames({"torch._six": "torch_six"}),
    ),
    Cure(
        "torch-jit-script",
        "`torch.jit.script`, `trace` and the other ways into TorchScript",
        "torch 2.16",
        EXACT,
        GoneNames({f"torch.jit.{name}": f"torch_jit.{name}" for name in _JIT_NAMES}),
    ),
    Cure(
        "dataloader-names",
        "`numpy_type_map` and what else a copied `default_collate` imports",
        "torch 1.1",
        EXACT,
        GoneNames({f"torch.utils.data.dataloader.{name}": f"loaders.{name}" for name in _LOADER_NAMES}),
    ),
    Cure(
        "torch-moved",
        "`torch.hub._download_url_to_file` and other [moved names](#moved-names) of torch",
        "torch 1.1 on",
        EXACT,
        GoneNamesInTable("torch"),
    ),
    Cure(
        "model-urls",
        "torchvision's `model_urls`, with the weights of their time",
        "torchvision 0.15",
        EXACT,
        GoneNames({f"torchvision.models.{family}.model_urls": f"vision.{family}_urls" for family in _MODEL_FAMILIES}),
    ),
    Cure(
        "torchvision-moved",
        "`transforms.Scale`, `functional_tensor` and other [moved names](#moved-names) of torchvision",
        "torchvision 0.11 on",
        EXACT,
        GoneNamesInTable("torchvision"),
    ),
)
