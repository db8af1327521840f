"""A value for an argument of which only the name is known."""

from __future__ import annotations

import re
from typing import Any

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.finding.descriptions import NONE

_WEIGHTS = re.compile(
    r"pre_?train|^(load_|init_)?(weights?|ckpt|checkpoint)(_(path|file|url|name))?$|^(resume|download)$"
)
_OPTIONS = re.compile(r"(model_?)?(args|opts?|options|cfgs?|configs?|conf|hparams|hps|hp|h|params|settings)")
_COUNT = r"(^|_)(n|num|nb|no|number)_?"
# The first pattern that a name has decides.
_BY_NAME: tuple[tuple[str, Any], ...] = (
    (r"device", protocol.DEVICE_MARK),
    (r"^(is|use|with|no|has|do|return)_|^(bias|cuda|verbose|debug|training)$|pre_?train", False),
    (r"path|_dir$|file|ckpt|checkpoint|logger|writer|_fn$", NONE),
    (r"pad|(_idx|_index|_id|rank|seed)$", 0),
    (rf"vocab|tokens?$|n_?(words|items|users|symbols|ent)|{_COUNT}embeddings", 100),
    (rf"class|{_COUNT}(labels|tasks?|categor)", 10),
    (r"drop|prob$|rate$|momentum|^p$|alpha|beta", 0.1),
    (r"^(in|input|img|image|out|output)_?(ch|nc|planes|colors)|^n_?(channels|colors)$|^nc$", 3),
    (r"(img|image|crop|sample)_?(size|res|dim)|resolution|^(height|size)$", 64),
    (r"patch", 8),
    (r"kernel", 3),
    (r"stride|dilation|groups", 1),
    (r"heads?$", 4),
    (r"layers?$|depths?$|blocks?$|scale|factor|ratio", 2),
    (r"len(gth)?$|block_size|max_seq|ctx$|positions?$", 40),
    (r"mels?$|mel_(bins|channels)", 80),
    (r"^act(ivation)?$", "relu"),
    (r"dim|hid|size|feat|channel|width|emb|state$|^d_|^n[gd]f$|^nz$|units|filters", 32),
    (_COUNT, 4),
)


def guess_argument(name: str) -> Any:
    """The likeliest small value for an argument. None if the name tells nothing."""
    return next((value for pattern, value in _BY_NAME if re.search(pattern, name.lower())), None)


def asks_for_weights(name: str) -> bool:
    """Whether an argument of this name makes a model load weights."""
    return _WEIGHTS.search(name.lower()) is not None


def holds_options(name: str) -> bool:
    """Whether an argument of this name is a whole set of options."""
    return _OPTIONS.fullmatch(name.lower()) is not None
