"""Attention over tensors of (batch, length, heads, width), which is how both libraries lay them out."""

from __future__ import annotations

from typing import NoReturn

import torch
from torch import Tensor
from torch.nn import functional

from vendorbox.runtime.errors import BoxError

_HAS_SDPA_WITH_SCALE = tuple(int(part) for part in torch.__version__.split(".")[:2]) >= (2, 1)


def refuse(what: str) -> NoReturn:
    """Raises for something that only the real library can do."""
    raise BoxError(
        f"the cure `attention-sdpa` cannot serve {what}",
        hint="run the box on a GPU with the real library, or choose another attention in its options",
    )


def band(rows: int, columns: int, left: int, right: int, shift: int, device: object) -> Tensor:
    """Where query `i` may see the keys from `left` before `i + shift` to `right` after it. Below 0 is no limit."""
    allowed = torch.ones(rows, columns, dtype=torch.bool, device=device)
    allowed = allowed.tril(shift + right) if right >= 0 else allowed
    return allowed.triu(shift - left) if left >= 0 else allowed


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: float = 0.0,
    scale: float | None = None,
    *,
    window: tuple[int, int] = (-1, -1),
    shift: int = 0,
    bias: Tensor | None = None,
    softcap: float = 0.0,
) -> Tensor:
    """The result, laid out like `q`. `window` and `shift` are those of `band`. A query that sees no key gets zeros."""
    heads, shared = q.shape[2], k.shape[2]
    if heads % shared:
        raise ValueError(f"{heads} heads of queries cannot be grouped over {shared} heads of keys")
    if heads != shared:
        k, v = (each.repeat_interleave(heads // shared, dim=2) for each in (k, v))
    q, k, v = (each.transpose(1, 2) for each in (q, k, v))
    uses_sdpa = _HAS_SDPA_WITH_SCALE and not softcap and k.shape[2] > 0
    is_causal = uses_sdpa and window == (-1, 0) and shift == 0 and bias is None  # that needs no mask in memory
    if window != (-1, -1) and not is_causal:
        allowed = band(q.shape[2], k.shape[2], *window, shift, q.device)
        bias = torch.where(allowed, q.new_zeros(()) if bias is None else bias, q.new_full((), float("-inf")))
    is_blind = None
    if bias is not None:
        is_blind = (bias == float("-inf")).all(-1, keepdim=True)
        bias = bias.masked_fill(is_blind, 0).to(q.dtype)
    if uses_sdpa:
        result = functional.scaled_dot_product_attention(q, k, v, bias, dropout, is_causal, scale=scale)
    else:
        scores = q @ k.transpose(2, 3) * (q.shape[3] ** -0.5 if scale is None else scale)
        scores = softcap * torch.tanh(scores / softcap) if softcap else scores
        result = functional.dropout((scores if bias is None else scores + bias).softmax(-1), dropout) @ v
    result = result if is_blind is None else result.masked_fill(is_blind, 0)
    return result.transpose(1, 2).contiguous()
