"""Fourier transforms from before complex tensors, when the last dimension held a real and an imaginary part.

TorchScript can compile all of these.
"""

from typing import List, Optional

import torch
from torch import Tensor


def _last(count: int) -> List[int]:
    return list(range(-count, 0))


def _norm(normalized: bool) -> str:
    return "ortho" if normalized else "backward"


def _complex(pairs: Tensor) -> Tensor:
    return torch.complex(pairs[..., 0], pairs[..., 1])


def fft(input: Tensor, signal_ndim: int, normalized: bool = False) -> Tensor:
    """`torch.fft` as a function: from complex to complex, over the last `signal_ndim` dimensions."""
    return torch.view_as_real(torch.fft.fftn(_complex(input), dim=_last(signal_ndim), norm=_norm(normalized)))


def ifft(input: Tensor, signal_ndim: int, normalized: bool = False) -> Tensor:
    """`torch.ifft`, the inverse of `fft`."""
    return torch.view_as_real(torch.fft.ifftn(_complex(input), dim=_last(signal_ndim), norm=_norm(normalized)))


def rfft(input: Tensor, signal_ndim: int, normalized: bool = False, onesided: bool = True) -> Tensor:
    """`torch.rfft`: from real to complex, with half of the last dimension if `onesided`."""
    if onesided:
        return torch.view_as_real(torch.fft.rfftn(input, dim=_last(signal_ndim), norm=_norm(normalized)))
    return torch.view_as_real(torch.fft.fftn(input, dim=_last(signal_ndim), norm=_norm(normalized)).resolve_conj())


def irfft(
    input: Tensor,
    signal_ndim: int,
    normalized: bool = False,
    onesided: bool = True,
    signal_sizes: Optional[List[int]] = None,
) -> Tensor:
    """`torch.irfft`, the inverse of `rfft`."""
    spectrum = _complex(input)
    sizes = list(spectrum.shape[-signal_ndim:])
    if signal_sizes is not None and len(signal_sizes) > 0:
        sizes = list(signal_sizes)
    elif onesided:
        sizes[-1] = 2 * (sizes[-1] - 1)
    return torch.fft.irfftn(spectrum, s=sizes, dim=_last(signal_ndim), norm=_norm(normalized))


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: Optional[int] = None,
    win_length: Optional[int] = None,
    window: Optional[Tensor] = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: Optional[bool] = None,
) -> Tensor:
    """`torch.stft`, which gave pairs of real numbers for a real signal."""
    spectrum = torch.stft(input, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided, True)
    return spectrum if input.is_complex() else torch.view_as_real(spectrum)


def istft(
    input: Tensor,
    n_fft: int,
    hop_length: Optional[int] = None,
    win_length: Optional[int] = None,
    window: Optional[Tensor] = None,
    center: bool = True,
    normalized: bool = False,
    onesided: Optional[bool] = None,
    length: Optional[int] = None,
) -> Tensor:
    """`torch.istft`, which took pairs of real numbers too."""
    spectrum = input if input.is_complex() else _complex(input)
    return torch.istft(spectrum, n_fft, hop_length, win_length, window, center, normalized, onesided, length)
