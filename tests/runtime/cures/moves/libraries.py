"""Which releases of each library are compared, and which of its modules research code imports."""

from typing import NamedTuple


class Library(NamedTuple):
    distribution: str
    releases: str  # oldest first
    modules: str = ".*"  # a pattern for the modules that count, less the library's own name
    left_out: str = "$^"  # a pattern for modules that are not read, and for old names that get no row
    kin: tuple[str, ...] = ()  # packages that it requires today, to which its names may have gone


# Of transformers' hundreds of models, those that other people's models are built from.
_MODELS = "auto|albert|bart|bert|clip|distilbert|electra|gpt2|llama|roberta|t5|vit|xlm_roberta|xlnet"
_LIGHTNING = r"(callbacks|core|loggers|profilers?|strategies|tuner|utilities)(\.\w+)*|"

LIBRARIES = {
    "transformers": Library(
        "transformers",
        "2.11.0 3.5.1 4.6.1 4.17.0 4.24.0 4.31.0 4.46.3 4.57.1",
        rf"(\w*utils\w*|activations|deepspeed|optimization|trainer\w*|training_args|modeling_outputs|generation\w*"
        rf"|(generation|utils|data)(\.\w+)*|integrations(\.deepspeed|\.integration_utils)?"
        rf"|(models\.({_MODELS})\.)?(modeling|configuration|tokenization)_({_MODELS})|)",
        rf"(?i)\b(tf|flax)|_(tf|flax)|dummy|testing_utils|_ARCHIVE_|DOCSTRING|_pb2|\.doc\.|\.fx\.|\.modular_|pipelines"
        r"|ImageProcessorMixin|\.rescale|continuous_batching|masking_utils|SPIECE|VOCAB_FILES|SEG_ID|SAGEMAKER|SESSION_ID|\.metrics\."
        rf"|^transformers\.(models\.(?!({_MODELS})\.|$)|(modeling|tokenization)_(?!({_MODELS}|outputs)\.|\w*utils))",
    ),
    "diffusers": Library(
        "diffusers",
        "0.10.2 0.14.0 0.18.2 0.21.4 0.25.1 0.27.2 0.31.0 0.35.1",
        r"(\w+|(models|loaders|utils|schedulers)(\.\w+)*|pipelines\.(pipeline_utils|stable_diffusion|controlnet)(\.\w+)*|)",
        r"(?i)flax|onnx|dummy|testing_utils|DOC_STRING|SESSION_ID|modular_|\.preprocess$|single_file_utils|pipelines\.(?!(pipeline_utils|stable_diffusion|controlnet)\.|$)",
    ),
    "huggingface_hub": Library(
        "huggingface-hub",
        "0.4.0 0.10.1 0.16.4 0.23.5 0.25.2 0.36.0 1.0.1",
        r"(constants|errors|file_download|hf_api|hub_mixin|utils(\.\w+)?|)",
        "(?i)xet",
    ),
    "pytorch_lightning": Library(
        "pytorch-lightning",
        "0.9.0 1.0.8 1.2.10 1.4.9 1.5.10 1.6.5 1.7.7 1.8.6 1.9.5 2.0.9 2.2.5",
        _LIGHTNING,
        kin=("lightning_fabric", "lightning_utilities"),
    ),
    "lightning": Library(
        "lightning", "1.9.5 2.0.9 2.2.5", rf"(pytorch|fabric)(\.({_LIGHTNING}))?|", kin=("lightning_utilities",)
    ),
    "torchmetrics": Library("torchmetrics", "0.3.2 0.6.2 0.7.3 0.9.3 0.11.4 1.2.1"),
    "timm": Library(
        "timm", "0.1.30 0.3.2 0.4.12 0.5.4 0.6.13 0.9.16", left_out=r"^timm\.models\.\w+$|parsers|activations_me"
    ),
    "mmcv": Library(
        "mmcv",
        "1.2.7 1.4.8 1.7.2",
        r"(utils(\.(misc|path|progressbar|timer|version_utils))?|fileio(\.\w+)?|cnn(\.utils)?(\.weight_init)?|)",
        r"Init$|initialize|FileClient|Backend|assert_|\.IS_|collect_env|worker_init_fn|register_handler",
        kin=("mmengine",),
    ),
    "gym": Library(
        "gym", "0.10.11 0.15.7 0.17.3 0.23.1 0.25.2", r"(core|error|(spaces|utils|vector|wrappers)(\.\w+)*|)"
    ),
    "pandas": Library(
        "pandas",
        "0.23.4 0.25.3 1.1.5 1.5.3 2.2.3",
        r"(api\.\w+|errors|io\.(common|json|parsers)|core\.common|plotting|tseries\.\w+|)",
    ),
    "skimage": Library("scikit-image", "0.14.5 0.16.2 0.18.3 0.19.3 0.22.0", left_out="PytestTester"),
    "networkx": Library("networkx", "2.2 2.5.1 2.8.8 3.2.1", left_out=r"\.INF$"),
    "matplotlib": Library("matplotlib", "2.2.5 3.1.3 3.4.3 3.7.5", r"\w*", r"\.(axes|tri|pylab|tight_bbox|mathtext)\."),
    "torch": Library(
        "torch",
        "1.13.1 2.1.2 2.3.1 2.8.0 2.14.1",
        r"(hub|_utils|serialization|(amp|autograd|cuda|distributions|nn|optim)(\.\w+)*"
        r"|utils(\.(checkpoint|cpp_extension|model_zoo|data(\.\w+)?))?|distributed(\.\w+)?|)",
        r"HAS_NUMPY|quantized",
    ),
    "numpy": Library("numpy", "1.26.4 2.0.2 2.2.6", r"((char|exceptions|fft|lib|linalg|ma|rec|testing)(\.\w+)?|)"),
}
