"""`random_weights`: a model that loads weights as it is built keeps its random ones where those cannot be had."""

from __future__ import annotations

import os
from collections import OrderedDict
from functools import wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Callable

import torch

from vendorbox.runtime.sandbox.hub.pinned import file_for


class NoWeights(OrderedDict):  # type: ignore[type-arg]
    """A checkpoint with nothing in it, under whichever key the code expects its weights."""

    def __missing__(self, key: object) -> NoWeights:
        return self


def do_without_weights(tell: Callable[[str], None]) -> None:
    """Makes torch's downloads, and `torch.load` of a file that is not there, give weights that load as nothing.

    A download that is pinned is served as ever.
    """
    if hasattr(torch.load, "does_without"):
        return
    load, load_state_dict = torch.load, torch.nn.Module.load_state_dict

    def download(url: str) -> NoWeights:
        tell(os.path.basename(str(url).partition("?")[0]))
        return NoWeights()

    def unless_pinned(original: Any) -> Any:
        @wraps(original)
        def load_url(url: str, *args: Any, **kwargs: Any) -> Any:
            return original(url, *args, **kwargs) if file_for(url) else download(url)

        return load_url

    @wraps(load)
    def load_if_there(f: Any, *args: Any, **kwargs: Any) -> Any:
        return (
            download(os.fspath(f))
            if isinstance(f, (str, os.PathLike)) and not os.path.exists(f)
            else load(f, *args, **kwargs)
        )

    @wraps(load_state_dict)
    def load_unless_empty(model: Any, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        return load_state_dict(model, state_dict or model.state_dict(), *args, **kwargs)

    vars(load_if_there)["does_without"] = True
    torch.load = load_if_there
    for module, name in (("torch.hub", "load_state_dict_from_url"), ("torch.utils.model_zoo", "load_url")):
        if find_spec(module):  # the oldest releases have no hub
            setattr(import_module(module), name, unless_pinned(getattr(import_module(module), name, None)))
    torch.nn.Module.load_state_dict = load_unless_empty
