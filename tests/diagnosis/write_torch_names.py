"""Prints vendorbox/diagnosis/torch-names.toml. Run it with a Python that has torch and torchvision."""

import pkgutil
import textwrap
from pydoc import locate
from types import ModuleType

import torch
import torchvision

OWNERS = """
torch torch.Tensor torch.amp torch.ao torch.autograd torch.backends torch.backends.cuda torch.backends.cudnn
torch.compiler torch.cuda torch.cuda.amp torch.distributed torch.distributed.algorithms torch.distributed.fsdp
torch.distributed.tensor torch.distributions torch.fft torch.func torch.fx torch.hub torch.jit torch.library
torch.linalg torch.nn torch.nn.attention torch.nn.functional torch.nn.init torch.nn.modules.activation
torch.nn.modules.linear torch.nn.parameter torch.nn.utils torch.nn.utils.parametrizations torch.optim
torch.optim.lr_scheduler torch.serialization torch.special torch.utils torch.utils._pytree torch.utils.data
torchvision torchvision.io torchvision.models torchvision.ops torchvision.transforms torchvision.transforms.functional
"""


def names_in(owner):
    """Its submodules, and its public names less the foreign modules that it imports and the in-place variants."""
    submodules = {found.name for found in pkgutil.iter_modules(getattr(owner, "__path__", []))}
    public = (name for name in dir(owner) if not name.startswith("_") and not name.endswith("_"))
    return sorted(submodules | {name for name in public if not isinstance(vars(owner).get(name), ModuleType)})


if __name__ == "__main__":
    versions = (library.__version__.partition("+")[0] for library in (torch, torchvision))
    print("# What torch {} and torchvision {} have, by module.".format(*versions))
    print("# Written by tests/diagnosis/write_torch_names.py.\n\n[names]")
    for dotted in OWNERS.split():
        print(f'"{dotted}" = """', *textwrap.wrap(" ".join(names_in(locate(dotted))), 120), '"""', sep="\n")
