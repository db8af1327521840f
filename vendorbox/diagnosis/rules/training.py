"""Failures of the data, the model and the workers."""

from vendorbox.diagnosis.rules.rule import Rule, any_of
from vendorbox.runtime.checks.protocol import WRITE_REFUSAL

_KERNEL_ASSERTED = r"device-side assert|CUDA error|cuda runtime error|(?:CUDNN|CUBLAS)_STATUS|cuDNN|cublas"
_ON_GPU = r"(?:torch\.cuda\.\w+|CUDA\w+Type|MPS\w+Type)"
_ON_CPU = r"(?:torch\.[A-Z]\w+Tensor|CPU\w+Type)"
_BETWEEN_TYPES = r"[)'\]]{0,2} (?:and (?:weight|bias) type \(|but (?:found|got) (?:type )?(?:Variable\[)?)"
_DTYPE = any_of(r"Float Double Half Long Int Short Byte Char Bool BFloat16 Complex\w+")
_PYTHON_DTYPE = r"(?:c10::\w+|torch\.\w+|float|double|long(?: int)?|int|__int64|unsigned char)"
_WORKERS = (
    r"multiprocessing/|ForkingPickler|popen_spawn|reduction\.(?:py|dump)|data/dataloader\.py|DataLoader|num_workers"
    r"|\bspawn\b|concurrent/futures/process"
)
_NOT_FINITE = r"(?i:nan|inf(?:inite|inity)?|non-?finite|not finite)(?![\w-])"
# "inf" is also the name of a norm, so in a sentence it needs a verb.
_VERB = r"\b(?:is|was|became|contains|[Ff]ound|[Gg]ot|[Dd]etected) -?"
_SAID_NOT_FINITE = rf"(?:(?<![\w/.-])(?![Ii]nf\b)|{_VERB}){_NOT_FINITE}"
# The name of a loss that is reported, as against the best so far, or the scale of mixed precision.
_LOSS = r"(?<![Bb]est[_ ])(?<![Mm]in[_ ])(?<![Bb]est[_ ]val[_ ])(?:[Ll]oss|LOSS)(?![_ ]scal)[\w/]{0,30}"
_IS = r"[':= (\[]{1,5}(?:tensor\(\[?)?"
_FINITE_LOSS = rf"{_LOSS}{_IS}-?\d|\d/\d+ [\d.]+G \d"

RULES = (
    Rule(cause="write-refused", wordings=(WRITE_REFUSAL,)),
    Rule(
        cause="shm-exhausted",
        wordings=(
            "insufficient shared memory",
            "workers are out of shared memory",
            r"DataLoader worker \S+ \S+ is killed by signal: Bus error",
            r"unable to (?:write to|resize) file </torch_",
            r"unable to allocate shared memory",
            r"unable to (?:mmap \d+ bytes from file|open shared memory object) </torch_.*No space left",
            r"/dev/shm.*No space left on device",
            r"No space left on device: '/(?:dev/shm|psm_)",
            "Error while creating shared memory segment",
            r"shm\S*:\d+ NCCL WARN Call to posix_fallocate failed",
        ),
        explains=r"DataLoader worker|NCCL|nccl|Empty|SIGBUS|Connection|EOFError",
    ),
    Rule(
        cause="shm-exhausted",
        wordings=("No space left on device",),
        site="SemLock|synchronize\\.py|_share_f|_new_shared|shared_memory",
    ),
    Rule(
        cause="unpicklable-spawn",
        wordings=(
            r"Can't (?:pickle|get local object) ",
            r"can(?:'t|not) (?:pickle|serialize) '?[\w.]+'? objects?",
            r"objects (?:containing pointers )?cannot be pickled",
            "cannot be converted to a Python object for pickling|no default __reduce__ due to",
            r"Pickling of .*is not (?:supported|enabled)",
            r"Can't get attribute '\w+' on <module '__(?:mp_)?main__'",
        ),
        near=_WORKERS,
        unless=r"torch/serialization\.py|/copy\.py",  # saving or copying a model, wherever that runs
    ),
    Rule(
        cause="unpicklable-spawn",
        wordings=(r"Can't (?:pickle local object|get local object|pickle <function <lambda>)",),
        unless=r"torch/serialization\.py|/copy\.py|torch\.save\(|pickle\.dumps?\(",
    ),
    Rule(
        cause="label-out-of-range",
        wordings=(
            r"Assertion '.*(?:\bt|target\w*) < (?:n_classes|nclass|dim)",
            r"Target -?\d+ is out of bounds",
            "Class values must be (?:smaller than num_classes|non-negative)",
            "target'? (?:is )?out of range",
            "all elements of target should be between 0 and 1",
            "Assertion 'target_val >= zero",
        ),
        explains=_KERNEL_ASSERTED,
    ),
    Rule(  # any index can be out of range; it is a label where a loss or a class table is looked up
        cause="label-out-of-range",
        wordings=(
            r"Assertion '.*(?:index out of bounds|srcIndex < srcSelectDimSize)",
            "index out of range in self",
            r"index -?\d+ is out of bounds for dimension",
            "Invalid index in (?:scatter|gather)",
        ),
        near=r"one_?hot|(?:scatter_?|gather)\(.*(?:label|target)|(?:label|class)_emb",
        explains=_KERNEL_ASSERTED,
    ),
    Rule(
        cause="device-mismatch",
        wordings=(
            "found at least two devices",
            "(?:are|arguments) located on different GPUs",
            r"Expected object of (?:backend|device type) \w+ but got (?:backend|device type)",
            r"xpected (?:device|backend) ([\w:]+) (?:and dtype \w+ )?but got (?:device |backend |(?=cpu|cuda))(?!\1 )",
            r"to have the same device as tensor for",
            rf"{_ON_GPU}{_BETWEEN_TYPES}{_ON_CPU}",
            rf"{_ON_CPU}{_BETWEEN_TYPES}{_ON_GPU}",
            "indices should be either on cpu or on the same device",
            r"module must have its parameters and buffers on device",
            r"(?:must be|should be|are not|to be) (?:on|at) (?:the )?same (?:device|GPU)",
            r"is on CPU, but expected (?:it|them) to be on GPU",
            r"is not on the expected device",
            r"Unhandled FakeTensor Device Propagation",
            "Input, output and indices must be on the current device",
            r"Expected a '\w+' device type for generator but found",
            r"Placeholder storage has not been allocated on MPS",
            r"Attempted to set the storage of a tensor on device",
        ),
    ),
    Rule(
        cause="dtype-mismatch",
        wordings=(
            r"xpected (?:object of )?scalar type \S+(?: int)? but (?:got|found)",
            rf"(?:{_ON_GPU}|{_ON_CPU}){_BETWEEN_TYPES}(?:{_ON_GPU}|{_ON_CPU})",
            r"Input type \(.*\) and (?:weight|bias) type \(.*\) should be the same",
            r"(?:must|to|should) (?:have|share) (?:the )?same (?:dtype|datatype|scalar type)",
            r"to have the same type as tensor for",
            rf"Found dtype {_DTYPE} but expected",
            rf"xpected (?:device \S+ and )?dtype {_PYTHON_DTYPE}.*but got",
            rf"xpected (?:(?:device|backend) \S+ and )?dtype {_DTYPE}.*but got",
            r"to have (?:one of the following )?scalar types?\b",
            r"expected target dtype to be",
            r"xpected (?:an? )?floating[ -]point (?:or complex )?(?:type|tensor|dtype)",
            r"(?:should|must) be (?:an? |either an? )?(?:float|floating[ -]point)(?: or complex)? (?:tensor|d?type)",
            r"only supports? (?:floating[ -]point|boolean masks|fp16 and bf16)",
            r"only (?:bool and floating types|implemented on integer and Boolean)",
            "Type promoting not supported",
            rf"' not implemented for '(?:torch\.(?:cuda\.)?)?{_DTYPE}",
            r"result type \w+ can't be cast to the desired output type",
            "tensors used as indices must be",
            r"Expected (?:dtype .*for index|\w+\.dtype to be equal to)",
            "requires the source and destination dtypes match",
            "one_hot is only applicable to index tensor",
            r"input dtype \S+ does not match weight dtype",
            rf"input must have the type {_PYTHON_DTYPE}, got type",
            "mixed dtype \\(CPU\\)",
            "Can only calculate the mean of floating types",
            "nly Tensors of floating point (?:and complex )?dtype can require gradients",
            "expected condition to be a boolean tensor",
            "Got unsupported ScalarType",
        ),
    ),
    Rule(  # the program noticed, and stopped
        cause="non-finite-loss",
        wordings=(
            r"returned nan values in its \d+\w\w output",
            "Training (?:has )?diverged",
            r"for gradients from 'parameters' is non-finite",
            r"Minimum loss scale reached|Current loss scale already at minimum",
            r"(?:FloatingPoint|Value|Runtime|Assertion)Error: (?:Found |Detected |Encountered )?(?:NaN|nan|Nan)\b",
            rf"(?:Error|Exception): .*(?:[Ll]oss|[Gg]radient).*{_SAID_NOT_FINITE}",
            rf"(?:Error|Exception): .*{_SAID_NOT_FINITE}.*(?:[Ll]oss|[Gg]radient)",
        ),
        unless=r"No inf checks were recorded",
    ),
    Rule(cause="non-finite-loss", wordings=(r"^AssertionError$",), site=r"assert .*is(?:nan|finite|inf)\(.*(?:loss)"),
    Rule(
        cause="non-finite-loss",
        wordings=(rf"oss (?:is|was|became) -?{_NOT_FINITE}.*(?i:stopping|ending|abort|exit|terminat)",),
        explains="ChildFailed|ProcessExited|CalledProcess|NCCL|Connection",
        grave=True,
        until="[Rr]esuming|[Rr]estarting",
    ),
    Rule(  # it only says so, and a later finite loss may show that the step was skipped
        cause="non-finite-loss",
        wordings=(
            rf"{_LOSS}{_IS}-?(?i:nan|inf)(?![\w-])",
            rf"{_LOSS} (?:is|was|became|becomes|went|turned|has become|diverged to|value is|contains) -?{_NOT_FINITE}",
            r"\b(?i:(?:nan|non-?finite|infinite)(?: (?:or inf|values?|detected|found|in|the|training)){0,5} loss)",
            r"(?:NaN|nan)(?: or |/)[Ii]nf (?:detected |found |encountered )?(?:in )?(?:the )?loss",
            r"NaN or Inf found in input tensor",
            r"/\d+ [\d.]+G (?:[\d.]+ ){0,4}nan ",  # a row of YOLO's table
        ),
        site=r"\A(?![^|]{0,200}\b0%\|)(?!.*(?i:best|improved))",  # a bar shows nan before the first step
        explains=rf"\b{_NOT_FINITE}|input_val >= zero|between 0 and 1|invalid (?:numeric|values)|device-side"
        r"|ChildFailed|ProcessExited|Interrupt|CalledProcess|^AssertionError",
        grave=True,
        until=_FINITE_LOSS,
    ),
)
