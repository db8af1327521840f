"""What the libraries' release notes say and no comparison can show. The rows are checked against real releases."""

WINDOWS = """barthann bartlett blackman blackmanharris bohman boxcar chebwin cosine exponential flattop gaussian hamming
hann kaiser nuttall parzen triang tukey"""
HUB_ERRORS = """BadRequestError EntryNotFoundError GatedRepoError HfHubHTTPError LocalEntryNotFoundError
RepositoryNotFoundError RevisionNotFoundError hf_raise_for_status"""
RENAMED = {
    **{f"numpy.{name}": f"builtins.{name}" for name in ("bool", "int", "float", "complex", "object", "str")},
    **{f"numpy.{name}": "numpy.inf" for name in ("Inf", "Infinity", "infty", "PINF")},
    **{f"numpy.{name}": "numpy.nan" for name in ("NaN", "NAN")},
    "numpy.long": "builtins.int",
    "numpy.longfloat": "numpy.longdouble",  # `float128` is the same object, but only on some machines
    **{f"numpy.{name}": "numpy.clongdouble" for name in ("clongfloat", "longcomplex")},
    "numpy.unicode": "builtins.str",
    "numpy.warnings": "warnings",
    "numpy.math": "math",
    "numpy.product": "numpy.prod",
    "numpy.cumproduct": "numpy.cumprod",
    "numpy.round_": "numpy.round",
    "numpy.alltrue": "numpy.all",
    "numpy.sometrue": "numpy.any",
    "numpy.trapz": "numpy.trapezoid",
    "numpy.typeDict": "numpy.sctypeDict",
    "numpy.row_stack": "numpy.vstack",
    "numpy.RankWarning": "numpy.exceptions.RankWarning",
    "numpy.testing.utils": "numpy.testing",
    "numpy.lib.pad": "numpy.pad",
    **{f"scipy.misc.{name}": f"scipy.special.{name}" for name in ("comb", "logsumexp", "factorial", "factorial2")},
    **{f"scipy.signal.{name}": f"scipy.signal.windows.{name}" for name in WINDOWS.split()},
    "scipy.signal.hanning": "scipy.signal.windows.hann",
    "scipy.integrate.trapz": "scipy.integrate.trapezoid",
    "scipy.integrate.cumtrapz": "scipy.integrate.cumulative_trapezoid",
    **{
        f"PIL.Image.{old}": f"PIL.Image.{new}"
        for old, new in (("ANTIALIAS", "LANCZOS"), ("LINEAR", "BILINEAR"), ("CUBIC", "BICUBIC"))
    },
    **{f"{module}.PILLOW_VERSION": "PIL.__version__" for module in ("PIL", "PIL.Image")},
    **{
        f"torchvision.{module}.{old}": f"torchvision.transforms.{new}"
        for module in ("transforms", "transforms.transforms")
        for old, new in (("Scale", "Resize"), ("RandomSizedCrop", "RandomResizedCrop"))
    },
    "torchvision.models.utils.load_state_dict_from_url": "torch.hub.load_state_dict_from_url",
    "torchvision.transforms.functional.scale": "torchvision.transforms.functional.resize",
    **{
        f"torch.{module}._download_url_to_file": "torch.hub.download_url_to_file"
        for module in ("hub", "utils.model_zoo")
    },
    **{
        f"torch.utils.data.{module}.T_co": f"torch.utils.data.{module}._T_co"
        for module in ("dataloader", "dataset", "distributed", "sampler")
    },
    **{
        f"torch.cuda.amp.grad_scaler.{name}": f"torch.amp.grad_scaler.{name}"
        for name in ("_MultiDeviceReplicator", "_refresh_per_optimizer_state")
    },
    "torch.nn.utils._stateless": "torch.nn.utils.stateless",
    "torch.optim.optimizer.params_t": "torch.optim.optimizer.ParamsT",
    "torch.tensor.Tensor": "torch.Tensor",
    "torch.utils.model_zoo.urlparse": "urllib.parse.urlparse",
    "torch.utils.model_zoo.HASH_REGEX": "torch.hub.HASH_REGEX",
    "torch._utils._accumulate": "itertools.accumulate",
    **{
        f"pytorch_lightning.{module}.LightningLoggerBase": "pytorch_lightning.loggers.Logger"
        for module in ("loggers", "loggers.base")
    },
    "pytorch_lightning.utilities.distributed.rank_zero_warn": "pytorch_lightning.utilities.rank_zero_warn",
    "transformers.deepspeed": "transformers.integrations.deepspeed",
    **{f"huggingface_hub.utils._errors.{name}": f"huggingface_hub.utils.{name}" for name in HUB_ERRORS.split()},
    **{f"skimage.feature.grey{name}": f"skimage.feature.gray{name}" for name in ("comatrix", "coprops")},
    "skimage.color.grey2rgb": "skimage.color.gray2rgb",
    "skimage.measure.compare_mse": "skimage.metrics.mean_squared_error",
    "skimage.measure.compare_psnr": "skimage.metrics.peak_signal_noise_ratio",
    **{f"mmcv.{name}": f"mmengine.{name}" for name in ("dump", "load", "list_from_file", "dict_from_file")},
    "pandas.datetime": "datetime.datetime",
    "pandas.io.json.json_normalize": "pandas.json_normalize",
    "pandas.np": "numpy",
    "pandas.util.testing": "pandas.testing",
    "networkx.from_numpy_matrix": "networkx.from_numpy_array",
    "networkx.from_scipy_sparse_matrix": "networkx.from_scipy_sparse_array",
    "matplotlib.cm.get_cmap": "matplotlib.pyplot.get_cmap",
    **{
        f"sre_{old}": f"re._{new}"
        for old, new in (("compile", "compiler"), ("constants", "constants"), ("parse", "parser"))
    },
    **{f"typing.io.{name}": f"typing.{name}" for name in ("IO", "BinaryIO", "TextIO")},
    **{f"typing.re.{name}": f"typing.{name}" for name in ("Match", "Pattern")},
    "pipes": "shlex",  # for `quote`. Its other names are missing there, and raise
    "time.clock": "time.process_time",
    "base64.encodestring": "base64.encodebytes",
    "base64.decodestring": "base64.decodebytes",
    "configparser.SafeConfigParser": "configparser.ConfigParser",
}
