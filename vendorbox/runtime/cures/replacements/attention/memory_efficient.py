"""xformers' `memory_efficient_attention`, and the masks that it is usually given."""

from __future__ import annotations

from itertools import accumulate
from types import SimpleNamespace
from typing import Any, Sequence

import torch
from torch import Tensor

from vendorbox.runtime.cures.replacements.attention.plain import attend, band, refuse


class AttentionBias:
    """A mask that is described, and not stored."""

    _is_causal = False
    _ends_together = False  # the last query lines up with the last key, and not the first with the first
    _bias: Tensor | None = None

    def _blocks(self, rows: int, columns: int) -> list[tuple[slice, slice]]:
        return [(slice(0, rows), slice(0, columns))]

    def _band(self, rows: slice, columns: slice) -> tuple[tuple[int, int], int]:
        shift = (columns.stop - columns.start) - (rows.stop - rows.start) if self._ends_together else 0
        return (-1, 0 if self._is_causal else -1), shift

    def to(self, device: object) -> AttentionBias:
        """Itself: it follows the tensors that it is used with."""
        return self

    def materialize(self, shape: Sequence[int], dtype: Any = torch.float32, device: Any = "cpu") -> Tensor:
        """The mask as a tensor to add to the scores."""
        mask = torch.full(tuple(shape[-2:]), float("-inf"), dtype=dtype, device=device)
        for rows, columns in self._blocks(*mask.shape):
            window, shift = self._band(rows, columns)
            block = mask[rows, columns]
            block.masked_fill_(band(block.shape[0], block.shape[1], *window, shift, device), 0)
        return mask.expand(*shape) if self._bias is None else mask.expand(*shape) + self._bias


class LowerTriangularMask(AttentionBias):
    """A query sees the keys up to its own place."""

    _is_causal = True

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def add_bias(self, bias: Tensor) -> LowerTriangularMaskWithTensorBias:
        """The same mask over a tensor that is added to the scores."""
        return LowerTriangularMaskWithTensorBias(bias)


class LowerTriangularMaskWithTensorBias(LowerTriangularMask):
    """A causal mask over a tensor that is added to the scores."""

    def __init__(self, bias: Tensor) -> None:
        self._bias = bias


class LowerTriangularFromBottomRightMask(AttentionBias):
    """A causal mask in which the last query sees every key."""

    _is_causal = _ends_together = True


def _starts(lengths: Sequence[int]) -> Any:
    starts = [0, *accumulate(map(int, lengths))]
    return SimpleNamespace(
        seqstart_py=starts, seqstart=torch.tensor(starts, dtype=torch.int32), max_seqlen=max(map(int, lengths))
    )


def _slices(starts: Any) -> list[slice]:
    return [slice(*pair) for pair in zip(starts.seqstart_py, starts.seqstart_py[1:])]


class BlockDiagonalMask(AttentionBias):
    """Sequences that are joined into one, and see only themselves."""

    def __init__(self, q_seqinfo: Any, k_seqinfo: Any, _batch_sizes: Sequence[int] | None = None) -> None:
        self.q_seqinfo = q_seqinfo
        self.k_seqinfo = k_seqinfo
        self._batch_sizes = _batch_sizes

    @classmethod
    def from_seqlens(
        cls, q_seqlen: Sequence[int], kv_seqlen: Sequence[int] | None = None, *, device: object = None
    ) -> BlockDiagonalMask:
        """The mask for sequences of these lengths."""
        if kv_seqlen is not None and len(kv_seqlen) != len(q_seqlen):
            raise ValueError("there must be as many sequences of keys as of queries")
        return cls(_starts(q_seqlen), _starts(q_seqlen if kv_seqlen is None else kv_seqlen))

    @classmethod
    def from_tensor_list(cls, tensors: Sequence[Tensor]) -> tuple[BlockDiagonalMask, Tensor]:
        """The mask for several batches, and those joined into a batch of one."""
        mask = cls.from_seqlens([each.shape[1] for each in tensors for _ in range(len(each))])
        mask._batch_sizes = [len(each) for each in tensors]
        return mask, torch.cat([each.flatten(0, 1) for each in tensors])[None]

    def split(self, tensor: Tensor) -> list[Tensor]:
        """The batches that were joined."""
        starts = self.q_seqinfo.seqstart_py
        sizes = self._batch_sizes or [1] * (len(starts) - 1)
        return [
            tensor[:, starts[end - size] : starts[end]].reshape(size, -1, *tensor.shape[2:])
            for size, end in zip(sizes, accumulate(sizes))
        ]

    split_queries = split

    def make_causal(self) -> BlockDiagonalCausalMask:
        """The same blocks, each causal."""
        return BlockDiagonalCausalMask(self.q_seqinfo, self.k_seqinfo, self._batch_sizes)

    def make_causal_from_bottomright(self) -> BlockDiagonalCausalFromBottomRightMask:
        """The same blocks, in each of which the last query sees every key."""
        return BlockDiagonalCausalFromBottomRightMask(self.q_seqinfo, self.k_seqinfo, self._batch_sizes)

    def _blocks(self, rows: int, columns: int) -> list[tuple[slice, slice]]:
        if (rows, columns) != (self.q_seqinfo.seqstart_py[-1], self.k_seqinfo.seqstart_py[-1]):
            raise ValueError(f"the mask's blocks do not add up to {rows} queries and {columns} keys")
        return list(zip(_slices(self.q_seqinfo), _slices(self.k_seqinfo)))


class BlockDiagonalCausalMask(BlockDiagonalMask):
    """Joined sequences, each causal."""

    _is_causal = True


class BlockDiagonalCausalFromBottomRightMask(BlockDiagonalMask):
    """Joined sequences, in each of which the last query sees every key."""

    _is_causal = _ends_together = True


def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Any = None,
    p: float = 0.0,
    scale: float | None = None,
    *,
    op: object = None,
    output_dtype: Any = None,
) -> Tensor:
    """Attention over (batch, length, heads, width), or with no axis of heads, or with one of groups before it."""
    heads = tuple(query.shape[2:-1])
    q, k, v = (each.flatten(2, -2) if heads else each[:, :, None] for each in (query, key, value))
    if isinstance(attn_bias, AttentionBias) and attn_bias._bias is None:
        parts = []
        for rows, columns in attn_bias._blocks(q.shape[1], k.shape[1]):
            window, shift = attn_bias._band(rows, columns)
            parts.append(attend(q[:, rows], k[:, columns], v[:, columns], p, scale, window=window, shift=shift))
        result = torch.cat(parts, dim=1)
    else:
        result = attend(q, k, v, p, scale, bias=_as_tensor(attn_bias, q, k, heads))
    return result.view(*query.shape[:-1], value.shape[-1]).to(output_dtype or result.dtype)


def _as_tensor(bias: Any, q: Tensor, k: Tensor, heads: tuple[int, ...]) -> Tensor | None:
    if bias is None:
        return None
    shape = (q.shape[0], *heads, q.shape[1], k.shape[1])
    if hasattr(bias, "materialize"):  # the real library's masks too
        bias = bias.materialize(shape, dtype=q.dtype, device=q.device)
    elif not (isinstance(bias, Tensor) and bias.is_floating_point()):
        refuse(f"xformers with an `attn_bias` of {getattr(bias, 'dtype', type(bias).__name__)}")
    elif bias.dim() == len(("batch and heads", "queries", "keys")) and heads and len(bias) == q.shape[0] * q.shape[2]:
        bias = bias.reshape(shape)  # as early releases took it
    elif bias.dim() != len(shape):
        raise ValueError(f"`attn_bias` must have the shape {shape}, and has {tuple(bias.shape)}")
    return bias.expand(shape).reshape(q.shape[0], q.shape[2], *shape[-2:])


def unbind(x: Tensor, dim: int) -> tuple[Tensor, ...]:
    """`torch.unbind`, for which xformers only has a faster backward pass."""
    return tuple(x.unbind(dim))
