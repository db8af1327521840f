"""What the name, the place and the text of a network say of its role."""

import re

from vendorbox.survey.ranking.definitions import Definition

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_AUXILIARY = re.compile(
    r"loss|criterion|entropy|discriminator|\b(lpips|perceptual|metrics?|augment\w*|ema|moving average|data parallel)\b"
    r"|\b(critic|sampler|scheduler|transforms?|camera|tokenizer|hungarian matcher)$"
)
_AUXILIARY_PLACE = re.compile(
    r"(?i)(^|[/_])(loss(es)?|criteri(on|a)|metrics?|lpips\w*|fid|discriminators?|ema|augment\w*|transforms)[/.]"
    r"|(^|/)(tests?|test_\w+|third_?party|3rdparty|extern(als?)?|vendor(ed)?|deps|submodules|sync_batchnorm)[/.]"
)
_ASIDE = re.compile(r"(?i)(^|/)(logs?|outputs?|backups?|legacy|deprecated|old|archive|examples?|demos?|build)/")
# Known classifiers that, with their heads cut off, only serve to compare pictures.
_FEATURE_EXTRACTOR = re.compile(r"(?i)inception|vgg|alexnet|squeezenet")
_BLOCK = re.compile(
    r"(?i)(block|layer|norm|head|attention|attn|conv(olution)?|bottleneck|embed(ding|der)?s?|encodings?|pool(ing)?"
    r"|drop(out|path)?|mlp|ffn|feedforward|linear|(up|down)sample|activation|cell|unit|\bstem|neck)(\d\w*|_\w+)?$|^_"
)
_HALF = re.compile(r"(?i)(?<!auto)(en|de)coder\d*$")
_TRAINS = re.compile(r"optimizer|\boptim\b|backward\(|training_step")


def is_auxiliary(network: Definition) -> bool:
    """Whether it is a loss, a discriminator, an average of weights, a metric's network, or somebody else's code."""
    if is_auxiliary_name(network.name, network.module.path):
        return True
    return _FEATURE_EXTRACTOR.match(network.name) is not None and "Linear(" not in network.code


def is_auxiliary_name(name: str, path: str) -> bool:
    """Whether a network's name or its file alone says so."""
    return bool(_AUXILIARY.search(" ".join(_WORD.findall(name)).lower()) or _AUXILIARY_PLACE.search(path))


def is_named_as_block(network: Definition) -> bool:
    """Whether its name is that of a layer."""
    return is_block_name(network.name)


def is_block_name(name: str) -> bool:
    """Whether a name is that of a layer."""
    return _BLOCK.search(name) is not None


def is_named_as_half(network: Definition) -> bool:
    """Whether it is called an encoder or a decoder, which may be a model and more often is a part of one."""
    return is_half_name(network.name)


def is_half_name(name: str) -> bool:
    """Whether a name is that of an encoder or a decoder."""
    return _HALF.search(name) is not None


def lies_aside(network: Definition) -> bool:
    """Whether it is in an example, or in a copy that a run or a rewrite left behind."""
    return _ASIDE.search(network.module.path) is not None


def runs_training(network: Definition) -> bool:
    """Whether it has to do with an optimizer."""
    return _TRAINS.search(network.code) is not None
