"""flash-attn's functions. The "unpadded" ones are those of release 1, whose causal mask began at the top left."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from vendorbox.runtime.cures.replacements.attention.plain import attend, refuse


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Any = (-1, -1),
    *by_place: Any,
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    **others: Any,
) -> Tensor:
    """Attention over (batch, length, heads, width). The last query lines up with the last key."""
    # Releases differ in what follows `causal` by place.
    _require_unused({"an option by its place": window_size is True or any(map(_is_given, by_place)), **others})
    left, right = window_size or (-1, -1)
    shift = k.shape[1] - q.shape[1]
    bias = None
    if alibi_slopes is not None:
        rows, columns = (torch.arange(each.shape[1], device=q.device) for each in (q, k))
        bias = -alibi_slopes[..., None, None] * (rows[:, None] + shift - columns).abs()
        bias = bias.expand(q.shape[0], *bias.shape[-3:])
    window = (left, 0 if causal else right)
    return attend(q, k, v, dropout_p, softmax_scale, window=window, shift=shift, bias=bias, softcap=softcap)


def _is_given(value: Any) -> bool:
    return isinstance(value, Tensor) or bool(value)


def _require_unused(options: dict[str, Any]) -> None:
    for name in (name for name, value in options.items() if _is_given(value)):
        refuse(f"flash-attn with {name}")


def flash_attn_qkvpacked_func(qkv: Tensor, *arguments: Any, **options: Any) -> Tensor:
    """The same, for (batch, length, 3, heads, width)."""
    return flash_attn_func(*qkv.unbind(2), *arguments, **options)


def flash_attn_kvpacked_func(q: Tensor, kv: Tensor, *arguments: Any, **options: Any) -> Tensor:
    """The same, for keys and values of (batch, length, 2, heads, width)."""
    return flash_attn_func(q, *kv.unbind(2), *arguments, **options)


def _each_sequence(one: Any, q: Tensor, k: Tensor, v: Tensor, starts_q: Tensor, starts_k: Tensor) -> Tensor:
    rows, columns = ([slice(*pair) for pair in zip(at, at[1:])] for at in (starts_q.tolist(), starts_k.tolist()))
    if len(rows) != len(columns):
        raise ValueError("cu_seqlens_q and cu_seqlens_k must have the same length")
    parts = [one(index, q[None, a], k[None, b], v[None, b])[0] for index, (a, b) in enumerate(zip(rows, columns))]
    before, after = (q.new_zeros(n, q.shape[1], v.shape[2]) for n in (int(starts_q[0]), len(q) - int(starts_q[-1])))
    return torch.cat([before, *parts, after])


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    *arguments: Any,
    alibi_slopes: Tensor | None = None,
    **options: Any,
) -> Tensor:
    """Attention within each of several sequences that are joined as (total, heads, width)."""

    def one(index: int, *qkv: Tensor) -> Tensor:
        slopes = alibi_slopes if alibi_slopes is None or alibi_slopes.dim() == 1 else alibi_slopes[index]
        return flash_attn_func(*qkv, *arguments, alibi_slopes=slopes, **options)

    return _each_sequence(one, q, k, v, cu_seqlens_q, cu_seqlens_k)


def flash_attn_unpadded_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    return_attn_probs: bool = False,
    deterministic: bool = False,
    **others: Any,
) -> Tensor:
    """Like `flash_attn_varlen_func`, but the first query lines up with the first key."""
    _require_unused({"return_attn_probs": return_attn_probs, **others})

    def one(index: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return attend(q, k, v, dropout_p, softmax_scale, window=(-1, 0 if causal else -1))

    return _each_sequence(one, q, k, v, cu_seqlens_q, cu_seqlens_k)


def _packed_forms(function: Any) -> tuple[Any, Any]:
    def of_qkv(qkv: Tensor, cu_seqlens: Tensor, max_seqlen: int, *arguments: Any, **options: Any) -> Tensor:
        return function(*qkv.unbind(1), cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *arguments, **options)

    def of_kv(q: Tensor, kv: Tensor, *arguments: Any, **options: Any) -> Tensor:
        return function(q, *kv.unbind(1), *arguments, **options)

    return of_qkv, of_kv


flash_attn_varlen_qkvpacked_func, flash_attn_varlen_kvpacked_func = _packed_forms(flash_attn_varlen_func)
flash_attn_unpadded_qkvpacked_func, flash_attn_unpadded_kvpacked_func = _packed_forms(flash_attn_unpadded_func)


def index_first_axis(input: Tensor, indices: Tensor) -> Tensor:
    """The rows at these places."""
    return input[indices]


def index_put_first_axis(values: Tensor, indices: Tensor, first_axis_dim: int) -> Tensor:
    """So many rows of zeros, with the values at these places."""
    return values.new_zeros(first_axis_dim, *values.shape[1:]).index_put((indices,), values)


def pad_input(hidden_states: Tensor, indices: Tensor, batch: int, seqlen: int) -> Tensor:
    """The inverse of `unpad_input`, with zeros for the padding."""
    return index_put_first_axis(hidden_states, indices, batch * seqlen).view(batch, seqlen, *hidden_states.shape[1:])


def unpad_input(hidden_states: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor, Tensor, int]:
    """The tokens that the mask keeps, their places, where each sequence starts, and the longest length."""
    lengths = attention_mask.sum(-1, dtype=torch.int32)
    indices = attention_mask.flatten().nonzero().flatten()
    starts = torch.cat([lengths.new_zeros(1), lengths.cumsum(0, dtype=torch.int32)])
    return hidden_states.flatten(0, 1)[indices], indices, starts, int(lengths.max())


def unpad_input_with_lengths(
    hidden_states: Tensor, attention_mask: Tensor, unused_mask: Tensor | None = None
) -> tuple[Any, ...]:
    """`unpad_input` as since release 2.7, with the length of each sequence as a fifth result."""
    kept = attention_mask if unused_mask is None else attention_mask + unused_mask
    return (*unpad_input(hidden_states, kept), attention_mask.sum(-1, dtype=torch.int32))
