"""Names that are not there: gone, yet to come, never built, never installed, or hidden by a namesake."""

from vendorbox.diagnosis import dropped, names
from vendorbox.diagnosis.names import MISSING, NO_ATTRIBUTE, NO_MODULE, NO_NAME
from vendorbox.diagnosis.rules.rule import Rule, any_of

_KEYWORD = "(?:got an unexpected keyword argument|unexpected keyword argument:?) '"
_NEWER_KEYWORDS = any_of(
    "persistent_workers prefetch_factor pin_memory_device label_smoothing norm_first rounding_mode antialias"
    " recompute_scale_factor set_to_none use_reentrant error_if_nonfinite weights_only _use_new_zipfile_serialization"
    " return_complex memory_format average_attn_weights enable_gqa capturable foreach persistent as_tuple"
    " gradient_as_bucket_view static_graph find_unused_parameters zero_infinity enforce_sorted align_corners"
)
_NEEDS = "(?:[Rr]equires?|[Nn]eeds?)"
_TORCH = r"(?:[Pp]y)?[Tt]orch"

RULES = (
    Rule(cause="removed-python-api", wordings=MISSING, name=names.was_removed),
    Rule(
        cause="removed-python-api",
        wordings=(
            "invalid index of a 0-dim tensor",
            "Legacy autograd function with non-static forward method",
            r"torch\.utils\.ffi is deprecated",
            r"deprecated since version [\d.]+ and is now removed",
            "TorchScript archives are no longer supported",
            "stft requires the return_complex parameter",
            "istft requires a complex-valued input",
            "view size is not compatible with input tensor's size and stride",
            "Integer division of tensors using div or / is no longer supported",
            "Subtraction, the '-' operator, with (?:a|two) bool tensors? is not supported",
            r"was removed in (?:the )?NumPy \d",
            "was a deprecated alias for the builtin",
            "Unable to avoid copy while creating an array as requested",
            r"Calling np\.sum\(generator\) is deprecated",
            "binary mode of fromstring is removed",
            "The only supported seed types are",
            r"Population must be a sequence\. For dicts or sets",
            r"load\(\) missing 1 required positional argument: 'Loader'",
            r"mel\(\) takes 0 positional arguments",
            r"pad_center\(\) takes 1 positional argument",
            r"(?:LR|Plateau|Restarts)\.__init__\(\) got an unexpected keyword argument 'verbose'",
            r"Sampler\(\) takes no arguments",
            r"DataLoaderIter' object has no attribute 'next'",
            r"DataParallel' object has no attribute '(?:_sync_params|_use_replicated_tensor_module)'",
            "unrecognized arguments: --local-rank",
            r"not allowed on (?:a )?Tensor created from \.data",
            r"_ConvNd\.__init__\(\) missing 1 required positional argument: 'padding_mode'",
            r"'dict_(?:keys|values|items)' object (?:is not subscriptable|does not support indexing)",
            rf"make_grid\(\) {_KEYWORD}range'",
            r"object has no attribute '(?:_backend|iteritems|itervalues|iterkeys|has_key|getchildren|isAlive)'",
            r"'(?:DataFrame|Series)' object has no attribute '(?:append|ix|as_matrix|applymap|get_value|set_value)'",
            r"(?:Font|ImageDraw)' object has no attribute '(?:getsize|textsize)'",
            rf"(?:cuda|to)\(\) {_KEYWORD}async'",
            rf"{_KEYWORD}(?:fillcolor|resample)'",
            "name '(?:xrange|unicode|basestring|raw_input|unichr|long|execfile|reload)' is not defined",
            "Missing parentheses in call to '(?:print|exec)'",
            "inconsistent use of tabs and spaces",
            "multiple exception types must be parenthesized",
            "invalid mode: 'r?U",
        ),
    ),
    Rule(cause="removed-python-api", wordings=("SyntaxError: ",), site=r"\basync ?=|\.async\b|^print '"),
    Rule(cause="removed-python-api", wordings=(f"{_KEYWORD}verbose'",), site="LR|[Ss]cheduler"),
    Rule(cause="removed-python-api", wordings=("'module' object is not callable",), site=r"torch\.fft\("),
    Rule(cause="removed-python-api", wordings=(r"__init__\(\) takes exactly one argument",), site=r"\(data_source\)"),
    Rule(cause="removed-python-api", wordings=("cannot be (?:safely )?interpreted as an integer",), near="linspace"),
    Rule(cause=None, wordings=("module 'torch.distributed' has no attribute '(?:init_process_group|is_initialized)'",)),
    Rule(
        cause="cpu-only-torch", wordings=(r"'torch\._C' has no attribute '_cuda_(?:[gs]etDevice\w*|init|emptyCache)'",)
    ),
    Rule(
        cause="module-shadowed", wordings=(r"; '[\w.]+' is not a package",), unless=r"named '\S+\.py'|'torch\.\w+' is"
    ),
    Rule(cause="module-shadowed", wordings=(r"consider renaming '.*(?:since|if) it has the same name as",)),
    Rule(cause="module-shadowed", wordings=(*NO_NAME, *NO_ATTRIBUTE), name=names.is_namesake_of_library),
    Rule(cause="torch-too-old-for-source", wordings=MISSING, name=names.is_in_recent_torch),
    Rule(
        cause="torch-too-old-for-source",
        wordings=(
            rf"{_KEYWORD}{_NEWER_KEYWORDS}'",
            rf"meshgrid\(\) {_KEYWORD}indexing'",
            rf"load_state_dict\(\) {_KEYWORD}assign'",
            rf"load\(\) {_KEYWORD}mmap'",
            rf"attention\(\) {_KEYWORD}scale'",
            "'(?:weights_only|mmap)' is an invalid keyword argument",
            r"object has no attribute '(?:get_submodule|register_full_backward_hook|get_last_lr|to_empty)'",
            r"Unknown builtin op: aten::",
            rf"{_NEEDS} (?:at least {_TORCH}|{_TORCH} (?:version )?(?:>|at least|of at least))",
            rf"{_NEEDS} {_TORCH}(?:>| (?:version )?v?[\d.]+(?:\+| (?:or|and) (?:new|lat|high|ab|gr)))",
            r"orch ?(?:version )?(?:>=? ?[\d.]+|[\d.]+ or \w+) (?:is )?required",
            r"upgrade (?:your )?(?:[Pp]y)?[Tt]orch to (?:at least|>|version|v?\d)",
            r"orch (?:version )?(?:\S+ )?is too old",
        ),
        unless=r"\bdriver\b",
    ),
    Rule(
        cause="torch-too-old-for-source", wordings=(f"{_KEYWORD}batch_first'",), site="Transformer|MultiheadAttention"
    ),
    Rule(cause="torch-too-old-for-source", wordings=(f"{_KEYWORD}weights'",), near=r"torchvision|models\.\w+\(weights"),
    Rule(cause="extension-not-built", wordings=(*NO_MODULE, *NO_NAME), name=names.is_extension),
    Rule(
        cause="extension-not-built",
        wordings=(
            r"name '(?:_C|_ext|_backend|MSDA|\w+_(?:cuda|ext))' is not defined",
            r"module '(?!torch')[\w.]+' has no attribute '(?:_C|_ext)'",
            r"Please (?:first )?(?:compile|build) .*(?:extension|CUDA op|\bops?\b|operator|kernel|module)",
            r"(?:extension|op|operator|kernel)s? (?:\S+ )?\w{2,4} not (?:been )?(?:built|compiled)(?! with)",
            r"(?:[Rr]un|[Tt]ry) '?python3? setup\.py (?:build|develop|install)",
            r"Failed to load PyTorch C extensions",
        ),
    ),
    Rule(  # the import was caught, and left None
        cause="extension-not-built",
        wordings=("'NoneType' object has no attribute",),
        site=r"\b(?:_C|_ext|\w+_cuda|\w+_ext)\.\w+\(",
    ),
    Rule(cause="removed-python-api", wordings=NO_NAME, name=names.was_once_in_torch),
    Rule(cause="module-shadowed", wordings=MISSING, name=names.is_from_another_project),
    Rule(cause="removed-python-api", wordings=MISSING, dropped=dropped.dropped_name),
    Rule(cause="removed-python-api", wordings=dropped.NO_MEMBER, dropped=dropped.dropped_member),
    Rule(cause="removed-python-api", wordings=dropped.NO_ARGUMENT, dropped=dropped.dropped_argument),
    Rule(cause="removed-python-api", wordings=dropped.SAID_REMOVED, dropped=dropped.dropped_by_its_own_word),
    Rule(cause="missing-package", wordings=NO_MODULE, name=names.is_package),
    Rule(
        cause="missing-package",
        wordings=(
            r"No package metadata was found for",
            r"distribution was not found and is required by",
            r"requires the \S+ (?:library|package|module) but it was not found",
            "requires the following packages that were not found",
            "Missing optional dependency '",
            "Ninja is required to load C",
            "TensorBoard logging requires TensorBoard",
            r"Neither 'tensorboard' nor 'tensorboardX' is available",
            r"(?:Import|ModuleNotFound)Error: .*(?:is not installed|[Pp]lease install|pip install (?!-U|--upgrade))",
        ),
        unless=r"[Uu]pgrade|[Rr]einstall|\bversion\b",
    ),
)
