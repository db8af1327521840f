"""torchaudio's files as its soundfile back end read and wrote them. A release that has back ends serves itself."""

from __future__ import annotations

import importlib
import os
import re
from typing import Any, NamedTuple

import torch

from vendorbox.runtime.errors import BoxError

torchaudio: Any = importlib.import_module("torchaudio")
soundfile: Any = importlib.import_module("soundfile")

_STORED_AS = {"PCM_16": "int16", "PCM_32": "int32", "FLOAT": "float32", "DOUBLE": "float64"}
_BITS = {"FLOAT": 32, "DOUBLE": 64, "ULAW": 8, "ALAW": 8}
_ENCODINGS = {"PCM_U8": "PCM_U", "FLOAT": "PCM_F", "DOUBLE": "PCM_F", "MPEG_LAYER_III": "MP3"}
# From `encoding` and `bits_per_sample`, either of which may be left out, to soundfile's subtype.
_WAV_SUBTYPES: dict[Any, str] = {
    **{(encoding, bits): f"PCM_{bits}" for encoding in (None, "PCM_S") for bits in (16, 24, 32)},
    **{(encoding, bits): encoding for encoding in ("ULAW", "ALAW") for bits in (None, 8)},
    **dict.fromkeys([(None, 8), ("PCM_U", 8), ("PCM_U", None)], "PCM_U8"),
    **dict.fromkeys([("PCM_F", 32), ("PCM_F", None)], "FLOAT"),
    ("PCM_F", 64): "DOUBLE",
    ("PCM_S", None): "PCM_32",
}
_FLAC_SUBTYPES = {None: "PCM_16", 8: "PCM_S8", 16: "PCM_16", 24: "PCM_24"}


class AudioMetaData(NamedTuple):
    """What `info` gives."""

    sample_rate: int
    num_frames: int
    num_channels: int
    bits_per_sample: int
    encoding: str


def list_audio_backends() -> list[str]:
    """The one back end that there is."""
    return [get_audio_backend()]


def get_audio_backend() -> str:
    """The back end in use."""
    return "soundfile"


def set_audio_backend(backend: str | None) -> None:
    """Does nothing, as since torchaudio 2.1."""


def info(uri: Any = None, format: str | None = None, *, filepath: Any = None, **_: object) -> AudioMetaData:
    """The rate, size and encoding of a file."""
    with soundfile.SoundFile(filepath or uri) as file:
        width = re.fullmatch(r"(?:PCM|ALAC)_[SU]?(\d+)", file.subtype)
        bits = int(width[1]) if width else _BITS.get(file.subtype, 0)
        encoding = _ENCODINGS.get(file.subtype, "PCM_S" if file.subtype.startswith("PCM") else file.subtype)
        return AudioMetaData(
            file.samplerate, file.frames, file.channels, bits, "FLAC" if file.format == "FLAC" else encoding
        )


def load(
    uri: Any = None,
    frame_offset: int = 0,
    num_frames: int = -1,
    normalize: bool = True,
    channels_first: bool = True,
    format: str | None = None,
    buffer_size: int = 4096,
    backend: str | None = None,
    *,
    filepath: Any = None,
) -> tuple[torch.Tensor, int]:
    """A file's samples, and their rate. A format that soundfile does not know goes to torchaudio."""
    uri = filepath or uri
    start = uri.tell() if hasattr(uri, "tell") else None
    try:
        file = soundfile.SoundFile(uri)
    except RuntimeError:
        if start is not None:
            uri.seek(start)
        elif "://" not in str(uri) and not os.path.isfile(uri):
            raise
        return torchaudio.load(uri, frame_offset, num_frames, normalize, channels_first)  # type: ignore[no-any-return]
    with file:
        is_raw = not normalize and file.format in ("WAV", "WAVEX")
        file.seek(min(frame_offset, file.frames))
        kind = _STORED_AS.get(file.subtype, "int32") if is_raw else "float32"
        samples = torch.from_numpy(file.read(num_frames, kind, always_2d=True))
        if is_raw and file.subtype == "PCM_U8":
            samples = ((samples >> 24) + 128).to(torch.uint8)
        return samples.t().contiguous() if channels_first else samples, file.samplerate


def save(
    uri: Any = None,
    src: Any = None,
    sample_rate: int = 0,
    channels_first: bool = True,
    format: str | None = None,
    encoding: str | None = None,
    bits_per_sample: int | None = None,
    buffer_size: int = 4096,
    backend: str | None = None,
    compression: object = None,
    *,
    filepath: Any = None,
) -> None:
    """Writes samples. A format that soundfile does not know, or a `compression`, goes to torchaudio."""
    uri = filepath or uri
    kind = (format or str(getattr(uri, "name", uri)).rpartition(".")[2]).upper().replace("VORBIS", "OGG")
    if kind not in soundfile.available_formats() or (compression is not None and kind not in ("WAV", "FLAC")):
        torchaudio.save(uri, src, sample_rate, channels_first, compression=compression)
        return
    samples = (src.t() if channels_first else src).detach().cpu()
    subtype = _subtype(kind, str(samples.dtype).rpartition(".")[2], encoding, bits_per_sample)
    if samples.dtype == torch.uint8:
        samples = (samples.to(torch.int16) - 128) * 256
    if not samples.is_floating_point() and subtype in ("FLOAT", "DOUBLE"):
        samples = samples.double() / -torch.iinfo(samples.dtype).min
    soundfile.write(uri, samples.numpy(), sample_rate, subtype, format=kind)


def _subtype(kind: str, dtype: str, encoding: str | None, bits: int | None) -> str | None:
    if kind == "WAV" and (encoding or bits):
        subtype = _WAV_SUBTYPES.get((encoding, bits))
    elif kind == "WAV":
        subtype = {"uint8": "PCM_U8", **{stored: name for name, stored in _STORED_AS.items()}}.get(dtype)
    elif kind == "FLAC":
        subtype = _FLAC_SUBTYPES.get(bits)
    else:
        subtype = None if encoding or bits else soundfile.default_subtype(kind)
    if subtype is None:
        raise BoxError(
            f"the cure `torchaudio-backends` cannot write {dtype} as {kind} with {encoding} and {bits} bits",
            hint="leave out `encoding` and `bits_per_sample`, and give float32 samples",
        )
    return str(subtype)


if hasattr(torchaudio, "info"):
    _OWN = ("load", "save", "info", "list_audio_backends", "get_audio_backend", "set_audio_backend", "AudioMetaData")
    globals().update({name: getattr(torchaudio, name) for name in _OWN if hasattr(torchaudio, name)})
