"""Linear algebra from before `torch.linalg`, with the old defaults and layouts. TorchScript can compile it."""

from functools import partial
from typing import Any, NamedTuple, Optional

import torch
from torch import Tensor

from vendorbox.runtime.cures.replacements.scripting import with_methods


class Eigen(NamedTuple):
    """What `symeig` and `eig` returned."""

    eigenvalues: Tensor
    eigenvectors: Tensor


class Solution(NamedTuple):
    """What `solve` returned."""

    solution: Tensor
    LU: Tensor


def symeig(input: Tensor, eigenvectors: bool = False, upper: bool = True) -> Eigen:
    """`torch.symeig`, which read the upper triangle unless told otherwise."""
    values, vectors = torch.linalg.eigh(input, UPLO="U" if upper else "L")
    return Eigen(values, vectors if eigenvectors else input.new_empty(0))


def with_symeig(value: Any) -> Any:
    """The receiver of `.symeig()`: for a tensor, something that has the method."""
    return with_methods(symeig=partial(symeig, value)) if isinstance(value, Tensor) else value


def eig(input: Tensor, eigenvectors: bool = False) -> Eigen:
    """`torch.eig`, which gave complex results as pairs of real numbers."""
    values, vectors = torch.linalg.eig(input)
    # A conjugate pair had the real part of its vector in its first column, and the imaginary part in its second.
    packed = torch.where(torch.imag(values) < 0, -torch.imag(vectors), torch.real(vectors))
    return Eigen(torch.view_as_real(values), packed if eigenvectors else input.new_empty(0))


def solve(input: Tensor, A: Tensor) -> Solution:
    """`torch.solve`, which took the right-hand side first, and gave the LU factors too."""
    return Solution(torch.linalg.solve(A, input), torch.linalg.lu_factor(A)[0])


gesv = solve


def potrf(a: Tensor, upper: bool = True) -> Tensor:
    """`torch.potrf`: the Cholesky factor, the upper one unless told otherwise."""
    return torch.linalg.cholesky(a, upper=upper)


def matrix_rank(input: Tensor, tol: Optional[float] = None, symmetric: bool = False) -> Tensor:
    """`torch.matrix_rank`, whose tolerance was absolute."""
    return torch.linalg.matrix_rank(input, atol=tol, hermitian=symmetric)
