"""`attention-sdpa` against attention that is written out one query at a time. It runs on real torch."""

import os

import pytest

from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.runtime.test_api import SHIM, plain_python

pytestmark = pytest.mark.torch

FILES = {
    "uses.py": """
        import flash_attn, os
        import xformers.ops
        from flash_attn import __version__, flash_attn_func, flash_attn_with_kvcache
        from flash_attn.bert_padding import (
            pad_input,
            unpad_input,
        )
        from xformers.ops import fmha, unbind
        try:
            from flash_attn.flash_attn_interface import flash_attn_unpadded_qkvpacked_func as packed
        except ImportError:
            from flash_attn.flash_attn_interface import flash_attn_varlen_qkvpacked_func as packed
    """,
    "newer.py": """
        from flash_attn.bert_padding import unpad_input
        def lengths(x, mask):
            x, places, starts, longest, lengths = unpad_input(x, mask)
            return lengths.tolist()
    """,
    "flagged.py": """
        try:
            import xformers.ops
            HAS_IT = True
        except ImportError:
            HAS_IT = False
        def run(q): return xformers.ops.memory_efficient_attention(q, q, q) if HAS_IT else "own"
    """,
    "asking.py": """
        try:
            from flash_attn import flash_attn_func
        except ImportError:
            flash_attn_func = None
        def run(q): return "own" if flash_attn_func is None else flash_attn_func(q, q, q)
    """,
    "silenced.py": """
        try:
            from flash_attn import flash_attn_func
        except ImportError:
            pass
        def run(q): return flash_attn_func(q, q, q)
    """,
}
REFERENCE = """
    import math, pickle, sys, torch, vendorbox
    torch.manual_seed(0)
    def rand(*shape): return torch.randn(*shape, dtype=torch.float64, requires_grad=True)
    def plain(q, k, v, sees=lambda i, j: True, scale=None, adjust=lambda score, b, h, i, j: score):
        out = torch.zeros(*q.shape[:3], v.shape[3], dtype=q.dtype)
        for b in range(len(q)):
            for h in range(q.shape[2]):
                g = h // (q.shape[2] // k.shape[2])
                for i in range(q.shape[1]):
                    keys = [j for j in range(k.shape[1]) if sees(i, j)]
                    scores = [adjust(q[b, i, h] @ k[b, j, g] * (scale or q.shape[3] ** -0.5), b, h, i, j) for j in keys]
                    if keys:
                        out[b, i, h] = torch.stack(scores).softmax(0) @ v[b, keys, g]
        return out
    def same(found, expected, *inputs):
        assert found.is_contiguous() and found.shape == expected.shape and torch.allclose(found, expected)
        for pair in zip(*(torch.autograd.grad(each.sin().sum(), inputs) for each in (found, expected) if inputs)):
            assert torch.allclose(*pair)
    def raises(kind, work):
        try:
            work()
        except kind:
            return
        raise AssertionError(kind)
    def load(name): return vendorbox.load("b", name)
"""
SERVED = """
    uses = load("uses")
    flash, ops, masks = uses.flash_attn, uses.xformers.ops, uses.fmha.attn_bias
    for rows, columns in ((3, 3), (2, 4), (4, 2)):
        q, k, v = qkv = rand(2, rows, 4, 3), rand(2, columns, 2, 3), rand(2, columns, 2, 3)
        d = columns - rows
        same(uses.flash_attn_func(*qkv, 0.0, 0.3), plain(*qkv, scale=0.3), *qkv)
        same(uses.flash_attn_func(*qkv, causal=True), plain(*qkv, lambda i, j: j <= i + d), *qkv)
        same(uses.flash_attn_func(*qkv, window_size=(1, 2)), plain(*qkv, lambda i, j: -1 <= j - i - d <= 2))
        slopes = torch.rand(4, dtype=torch.float64)
        adjust = lambda score, b, h, i, j: 2 * torch.tanh(score / 2) - slopes[h] * abs(i + d - j)
        found = flash.flash_attn_kvpacked_func(q, torch.stack([k, v], 2), causal=True, softcap=2, alibi_slopes=slopes)
        same(found, plain(*qkv, lambda i, j: j <= i + d, adjust=adjust))
        joined = [each.flatten(0, 1) for each in qkv]
        joined += [torch.arange(3) * rows, torch.arange(3) * columns, rows, columns]
        same(flash.flash_attn_varlen_func(*joined, causal=True), plain(*qkv, lambda i, j: j <= i + d).flatten(0, 1))
        found = flash.flash_attn_interface.flash_attn_unpadded_func(*joined, 0.0, causal=True)
        same(found, plain(*qkv, lambda i, j: j <= i).flatten(0, 1))

        q, k, v = qkv = q, rand(2, columns, 4, 3), rand(2, columns, 4, 5)
        same(ops.memory_efficient_attention(*qkv, ops.LowerTriangularMask()), plain(*qkv, lambda i, j: j <= i), *qkv)
        found = ops.memory_efficient_attention(*qkv, masks.LowerTriangularFromBottomRightMask())
        same(found, plain(*qkv, lambda i, j: j <= i + d))
        bias = rand(2, 4, rows, columns)
        adjust = lambda score, *place: score + bias[place]
        expected = plain(*qkv, scale=0.3, adjust=adjust)
        same(ops.memory_efficient_attention(*(each[:, :, 0] for each in qkv), bias[:, 0], scale=0.3), expected[:, :, 0])
        grouped = [each.unflatten(2, (2, 2)) for each in qkv]
        found = ops.memory_efficient_attention(*grouped, bias.unflatten(1, (2, 2)), 0, 0.3)
        same(found.flatten(2, 3), expected, bias)
        found = ops.memory_efficient_attention(*qkv, ops.LowerTriangularMask().add_bias(bias))
        same(found, plain(*qkv, lambda i, j: j <= i, adjust=adjust))

    x, mask = rand(2, 3, 3, 2, 4), torch.tensor([[1, 1, 0], [1, 1, 1]])
    same(flash.flash_attn_qkvpacked_func(x), plain(*uses.unbind(x, 2)))
    kept, places, starts, longest = uses.unpad_input(x, mask)
    expected = plain(*x.unbind(2), lambda i, j: j <= i) * mask[..., None, None]
    same(uses.pad_input(uses.packed(kept, starts, longest, 0.0, causal=True), places, 2, 3), expected, x)
    assert load("newer").lengths(x, mask) == [2, 3]

    batches = [rand(2, 2, 1, 3), rand(1, 3, 1, 3)]
    blocks, x = uses.fmha.BlockDiagonalMask.from_tensor_list(batches)
    for bias, sees in ((blocks, lambda i, j: True), (blocks.make_causal(), lambda i, j: j <= i)):
        for given in (bias, bias.materialize((1, 1, 7, 7), x.dtype)):
            for found, each in zip(blocks.split(ops.memory_efficient_attention(x, x, x, given)), batches):
                same(found, plain(each, each, each, sees))

    ones = torch.ones(1, 400, 1, 1)
    dropped = uses.flash_attn_func(ones, ones, ones, 0.5)
    assert dropped.std() > 0.01 and abs(dropped.mean() - 1) < 0.02
    raises(vendorbox.BoxError, lambda: uses.flash_attn_func(x, x, x, return_attn_probs=True))
    raises(vendorbox.BoxError, lambda: uses.flash_attn_func(x, x, x, 0.0, None, False, True))
    raises(vendorbox.BoxError, lambda: uses.flash_attn_with_kvcache(x, x, x))
    raises(vendorbox.BoxError, lambda: ops.memory_efficient_attention(x, x, x, torch.ones(1, 1, 7, 7).bool()))
    raises(ValueError, lambda: ops.memory_efficient_attention(x, x, x, blocks.from_seqlens([2, 2])))
    assert not hasattr(ops, "SwiGLU") and pickle.loads(pickle.dumps(uses.flash_attn_func)) is uses.flash_attn_func

    same(load("silenced").run(x), plain(x, x, x))
    print(load("flagged").run(x), load("asking").run(x))
"""
INSTALLED = """
    class OnACard(torch.Tensor):
        is_cuda = True
    x = rand(1, 2, 1, 3)
    same(load("asking").run(x), plain(x, x, x))
    same(load("asking").run(x.as_subclass(OnACard)), plain(x, x, x))
    print(load("asking").run(x.half().as_subclass(OnACard)), load("uses").__version__)
"""
REAL = """
    import torch
    __version__ = "9"
    def flash_attn_func(q, k, v):
        assert q.is_cuda
        if q.dtype != torch.float16:
            raise RuntimeError("FlashAttention only support fp16 and bf16 data type")
        return "real"
"""


@pytest.fixture
def lab(tmp_path):
    write_tree(tmp_path / "lab/b", FILES)
    return write_tree(tmp_path / "lab", {"vendorbox.toml": '[boxes.b]\npath = "b"\ncures = ["attention-sdpa"]\n'})


@pytest.mark.slow
def test_it_is_plain_attention_and_leaves_a_fallback_alone(lab):
    assert plain_python(pythons.torch_python(), lab, "-c", REFERENCE + SERVED) == "own own"


@pytest.mark.slow
def test_an_installed_library_gets_what_it_can_run(lab, tmp_path):
    path = os.pathsep.join([str(write_tree(tmp_path / "site", {"flash_attn/__init__.py": REAL})), SHIM])
    assert plain_python(pythons.torch_python(), lab, "-c", REFERENCE + INSTALLED, PYTHONPATH=path) == "real 9"
