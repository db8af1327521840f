"""Files that torch.load will not read."""

from vendorbox.diagnosis.rules.rule import Rule

_LOADING = r"torch/serialization\.py|torch\.(?:jit\.)?load\(|_weights_only_unpickler|load_state_dict_from_url|load_url"
# The restricted unpickler gives the byte that it stopped at. These are opcodes of real pickles; all else is text or
# an archive.
_REAL_OPCODE = r"(?:12[89]|1[345]\d|66|67|71|73|76)\b"
_NO_PICKLE = rf"Unsupported operand (?!{_REAL_OPCODE})\d+"

RULES = (
    Rule(
        cause="torch-too-old-for-source",
        wordings=(
            "maximum supported version for reading is",
            "PyTorch installation may be too old",
            "kMaxSupportedFileFormatVersion",
            r"is a zip archive \(did you mean to use torch\.jit\.load",
            r"Can't get attribute '_rebuild_\w+' on <module 'torch",
            r"has no attribute '_rebuild_(?:tensor|parameter|from_type|device_tensor)",
        ),
    ),
    Rule(
        cause="checkpoint-corrupt",
        wordings=(
            _NO_PICKLE,
            r"invalid load key, '",
            "PytorchStreamReader failed reading (?:zip archive|file)",
            "failed finding central directory",
            r"unexpected EOF(?:, expected \d+ more bytes)?\. The file might be corrupted",
            "Invalid magic number; corrupt file",
            "storage has wrong (?:byte )?size",
            "pickle data was truncated",
            r"Error while deserializing header: (?:Header|MetadataIncomplete|InvalidHeader|header|incomplete|invalid)",
            r"invalid hash value \(expected",
            "cloned a repository without having git-lfs installed",
            r"is an? (?:[Gg]it[ -])?LFS pointer",
        ),
    ),
    Rule(  # errors that mean this only under torch.load
        cause="checkpoint-corrupt",
        wordings=(
            "EOFError",
            "could not find MARK",
            "unpickling stack underflow",
            "filename 'storages' not found",
            "File is not a zip file",
            r"ReadError: ",
            r"OSError: \[Errno 22\] Invalid argument$",
        ),
        near=_LOADING,
        unless=r"multiprocessing/(?:spawn|connection)\.py', line \d+, in (?:_main|_?recv)\w*\n(?:.+\n)?EOFError",
    ),
    Rule(
        cause="weights-only-load",
        wordings=(
            "Weights only load failed",
            "Unsupported (?:global: GLOBAL|class) ",
            "was not an allowed global by default",
            "WeightsUnpickler error: ",
            "Cannot use '+weights_only=True'+ with",
        ),
        unless=_NO_PICKLE,
    ),
)
