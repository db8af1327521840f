"""Factorizations from before `torch.linalg`, with their old arguments. TorchScript can compile the functions."""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from vendorbox.runtime.cures.replacements.algebra import eig, solve
from vendorbox.runtime.cures.replacements.scripting import with_methods


class Factors(NamedTuple):
    """What `qr` returned."""

    Q: Tensor
    R: Tensor


class Fit(NamedTuple):
    """What `lstsq` returned."""

    solution: Tensor
    QR: Tensor


def qr(input: Tensor, some: bool = True) -> Factors:
    """`torch.qr`."""
    q, r = torch.linalg.qr(input, mode="reduced" if some else "complete")
    return Factors(q, r)


def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """`torch.cholesky`, which read only the triangle that it gave."""
    if upper:
        return torch.linalg.cholesky(input.transpose(-2, -1).conj()).transpose(-2, -1).conj()
    return torch.linalg.cholesky(input)


def lstsq(input: Tensor, A: Tensor) -> Fit:
    """`torch.lstsq`, which took the right-hand side first. Below the solution stand the parts of the residual."""
    targets = input.unsqueeze(1) if input.dim() == 1 else input
    rows, columns = A.shape[0], A.shape[1]
    if rows < columns:
        q, r = torch.linalg.qr(A.t())
        return Fit(q @ torch.linalg.solve(r.t(), targets), torch.geqrf(A.t())[0].t())
    packed, reflectors = torch.geqrf(A)
    turned = torch.ormqr(packed, reflectors, targets, True, True)
    return Fit(torch.cat([torch.linalg.solve(packed[:columns].triu(), turned[:columns]), turned[columns:]]), packed)


def with_factors(value: Any) -> Any:
    """The receiver of one of these as a method: for a tensor, something that has it."""
    if not isinstance(value, Tensor):
        return value
    functions: Any = (qr, cholesky, lstsq, eig, solve)
    return with_methods(**{each.__name__: partial(each, value) for each in functions})
