"""The `build` that a repo's extensions call for."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vendorbox.survey.extensions import DeclaredExtension
from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import folder_of

_NOT_THE_REPOS_OWN = re.compile(r"(^|/)(build|tests?|examples?|docs?|third_?party|3rdparty|externals?|deps)/")
_ASKS_FOR_EXTENSIONS = r"""["'](--[\w-]*(?:cuda|cpp|ext)[\w-]*)["']"""
_VARIABLE = r"""(?:getenv\(|environ(?:\.get\(|\[))\s*["'](\w+)["']"""
_KNOWN_VARIABLES = re.compile(r"CUDA_?(HOME|PATH)|FORCE_CUDA|TORCH_CUDA_ARCH_LIST|MAX_JOBS|PATH|CC|CXX|\w*FLAGS")


class SuggestedBuilds(NamedTuple):
    """The entries for a box's `build`, and remarks on what they leave out."""

    entries: list[str | dict[str, object]]  # as the manifest has them
    remarks: list[str]


def find_builds(extensions: Sequence[DeclaredExtension], modules: Sequence[Module]) -> SuggestedBuilds:
    """Chooses the setup scripts that build a repo's own extensions."""
    texts = {module.path: module.source.text for module in modules}
    declared: dict[str, list[str | None]] = {}
    for each in extensions:
        if not each.is_built_at_import:
            declared.setdefault(each.place.rpartition(":")[0], []).append(each.name)
    for path, text in texts.items():
        if path.endswith("setup.py") and "cythonize(" in text:
            declared.setdefault(path, [None])
    builds = SuggestedBuilds([], [])
    chosen: list[str] = []
    for script in sorted(declared, key=lambda path: path.count("/")):
        if "create_extension" in texts[script]:
            builds.remarks.append(f"A cffi extension, which no torch since 1.0 can build: {script}")
        elif not re.search(r"\bsetup\(", texts[script]) or _NOT_THE_REPOS_OWN.search(script):
            builds.remarks.append(f"Extensions that are not built, unless `build` names them: {script}")
        elif not any(_covers(outer, texts[outer], script, declared[script]) for outer in chosen):
            chosen.append(script)
            arguments = list(_arguments(texts[script]))
            builds.entries.append({"setup": script, "args": arguments} if arguments else script)
            variables = dict.fromkeys(re.findall(_VARIABLE, texts[script]))
            if own := [name for name in variables if not _KNOWN_VARIABLES.fullmatch(name)]:
                builds.remarks.append(f"{script} reads {', '.join(own)}, which `env` in `build` can set")
    if any(each.is_built_at_import and each.has_cuda for each in extensions):
        builds.entries.append({"at-import": True})
    return builds


def _covers(outer: str, text: str, inner: str, names: Sequence[str | None]) -> bool:
    """Whether an outer script builds an inner one's extensions too.

    Repos that gathered their operators into one script often keep each operator's own.
    """
    is_below = folder_of(outer) == "." or inner.startswith(folder_of(outer) + "/")
    is_named = folder_of(inner).rpartition("/")[2] in text
    return (
        is_below
        and is_named
        and all(name and re.search(rf"\b{re.escape(name.rpartition('.')[2])}['\"]", text) for name in names)
    )


def _arguments(text: str) -> Iterator[str]:
    if "argv" not in text:
        return
    for flag in dict.fromkeys(re.findall(_ASKS_FOR_EXTENSIONS, text)):
        if not re.search("no|without|disable|skip|only|deprecated", flag):
            yield flag
