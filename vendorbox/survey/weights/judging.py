"""Whether an address leads to weights, and not to data, a paper or a demo."""

import re
from urllib.parse import unquote, urlsplit

from vendorbox.runtime.pinned.addresses import hub_address, is_on_drive
from vendorbox.sources.archives import SUFFIXES
from vendorbox.sources.hosts.share_links import is_on_dropbox
from vendorbox.survey.weights.links import Link

WEIGHT_SUFFIXES = (
    *(".pth", ".pt", ".ckpt", ".safetensors", ".pth.tar", ".pt.tar", ".ckpt.tar", ".pyth", ".th", ".t7"),
    *(".onnx", ".caffemodel", ".weights", ".pdparams", ".gguf"),
)
_EITHER_SUFFIXES = (".pkl", ".pickle", ".npz", ".bin", ".h5", ".model", ".dat", *SUFFIXES[:-1])
_TRAINED_ON = re.compile(r"trained (?:on|with)\b[^.|]{0,60}", re.IGNORECASE)  # a data set, which is not what is linked
_WORDS = re.compile(
    r"(?<![a-z])(?:(?P<weights>pre-?_?train\w*|weights?|checkpoints?|ckpts?|trained|models?|networks?|pth)"
    r"|data(?:sets?|bases?)?|benchmarks?|images|annotations?|videos?|results|predictions|samples|logs?|features"
    r"|licen[cs]e|agreements?|papers?\b|slides|poster|supplementary|demo|colab|splits?|stats|statistics)(?![a-z])",
    re.IGNORECASE,
)


def is_weights(link: Link) -> bool:
    """A checkpoint's suffix decides. For an archive or a share link, the nearest words that say anything do."""
    if re.search(r"[{}$]|%[sd(]|\.\.\.", link.url):  # the code fills it in
        return False
    path = unquote(urlsplit(link.url).path)
    address = hub_address(link.url)
    if address and (address.kind != "model" or address.repo.startswith(("docs/", "papers/", "blog/", "collections/"))):
        return path.endswith(WEIGHT_SUFFIXES)
    if path.endswith(WEIGHT_SUFFIXES) or (link.saved_as or "").endswith(WEIGHT_SUFFIXES):
        return True
    name = path.rpartition("/")[2]
    is_shared = (is_on_drive(link.url) and "docs." not in link.url[:15]) or is_on_dropbox(link.url)
    is_opaque = (is_shared and "." not in name) or (address and "." not in address.path) or "/uc?" in link.url
    if not (is_opaque or path.endswith(_EITHER_SUFFIXES)):
        return False
    for words in (name, link.saved_as or "", "" if is_opaque else path, *link.around):
        if said := list(_WORDS.finditer(_TRAINED_ON.sub("trained", words))):
            return said[-1]["weights"] is not None
    return False
