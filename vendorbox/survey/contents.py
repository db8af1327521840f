"""A repo's licence, its native extensions, and the models that a check could start from."""

import email
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vendorbox.runtime.cures.expressions import arguments_at
from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import RepoFiles, folder_of

_MODELS_LISTED = 20
_EXTENSION = re.compile(
    r"\b(?:CUDA|Cpp|create_)?[Ee]xtension\(|\bmake_cuda_ext\(|(?<![\w.])load(?:_inline)?\(|cpp_extension\.load\("
)
# The first that matches counts, so that a restriction is never taken for the licence that it is added to.
_LICENCES = {
    "CC-BY-NC-SA-4.0": r"attribution.noncommercial.sharealike 4|cc.by.nc.sa",
    "CC-BY-NC-ND-4.0": r"attribution.noncommercial.noderiv\w* 4|cc.by.nc.nd",
    "CC-BY-NC-4.0": r"attribution.noncommercial 4|cc.by.nc",
    "MPL-2.0": r"mozilla public license,? v(ersion|\.) 2",
    "AGPL-3.0": r"^.{0,200}gnu affero general public",
    "LGPL": r"^.{0,200}gnu (lesser|library) general public",
    "GPL-3.0": r"gnu general public license,? version 3",
    "GPL-2.0": r"gnu general public license,? version 2",
    "Unlicense": r"free and unencumbered software",
    "custom, non-commercial": r"non-?commercial|(research|academic)[\w ]{0,30} (purposes|use) only",
    "Apache-2.0": r"apache license,? version 2",
    "MIT": r"permission is hereby granted, free of charge|^(the )?mit license",
    "BSD-3-Clause": r"redistribution and use in source and binary forms.*neither the names? ",
    "BSD-2-Clause": r"redistribution and use in source and binary forms",
    "ISC": r"permission to use, copy, modify, and(/or)? distribute this software for any purpose with or without fee",
    "CC-BY-4.0": r"attribution 4\.0 international",
    "CC0-1.0": r"cc0 1\.0",
}


class DeclaredExtension(NamedTuple):
    name: str | None
    place: str  # FILE:LINE where it is declared
    has_cuda: bool
    is_built_at_import: bool


class FoundModel(NamedTuple):
    model: str  # as a check names it
    arguments: tuple[str, ...]  # those that its constructor must be given


def find_licence(tree: RepoFiles) -> str | None:
    at_top = [name for name in tree.shallow if "/" not in name or ".dist-info/" in name]
    for name in (
        each for each in at_top if re.match(r"(.*/)?(un)?(licen[cs]e|copying)", each, re.I) and not each.endswith(".py")
    ):
        return _named_in(tree.read(name)) or f"custom: see {name}"
    for name in (each for each in at_top if each.endswith(("METADATA", "PKG-INFO"))):
        message = email.message_from_string(tree.read(name))
        said = str(message["License-Expression"] or message["License"] or "UNKNOWN").strip()
        if said != "UNKNOWN":
            return _named_in(said) or said.partition("\n")[0][:60]
    for name in (each for each in at_top if each.lower().startswith("readme")):
        if section := re.search(r"(?is)\n#*\s*licen[cs]e\s*\n(.{1,600})", tree.read(name)):
            return _named_in(section[1].strip()) or f"see {name}"
    return None


def _named_in(text: str) -> str | None:
    plain = " ".join(text[:50_000].lower().split())
    return next((name for name, pattern in _LICENCES.items() if re.search(pattern, plain)), None)


def find_extensions(tree: RepoFiles, modules: Sequence[Module]) -> list[DeclaredExtension]:
    return [each for module in modules if tree.native for each in _extensions_in(module, tree)]


def _extensions_in(module: Module, tree: RepoFiles) -> Iterator[DeclaredExtension]:
    source = module.source
    if source.words.isdisjoint(("cpp_extension", "Extension", "create_extension")):
        return
    for found in _EXTENSION.finditer(source.code):
        arguments, end = arguments_at(source, found.end() - 1)
        named = [each for each in arguments if each.keyword == "name"] or arguments[:1]
        is_at_import, text = "load" in found[0], source.text[found.start() : end]
        if len(arguments) > 1 and not source.line_at(found.start()).lstrip().startswith("def "):
            name = source.text[named[0].start + 1 : named[0].end - 1] if named[0].code.startswith('"') else None
            beside = [
                each for each in tree.native if folder_of(module.path) == "." or each.startswith(folder_of(module.path))
            ]
            has_cuda = ".cu" in text or (
                "Cpp" not in found[0] and ".pyx" not in text and any(each.endswith(".cu") for each in beside)
            )
            if not is_at_import or "cpp_extension" in source.words:
                yield DeclaredExtension(name, f"{module.path}:{source.line_of(found.start())}", has_cuda, is_at_import)


def find_models(modules: Sequence[Module], roots: Sequence[str]) -> list[FoundModel]:
    """Those that are made of the repo's other modules, and are no part of one, come first."""
    known, classes = (
        {"Module", "Sequential", "LightningModule", "ScriptModule"},
        [each for module in modules for each in module.classes],
    )
    while more := {each.name for each in classes if known.intersection(each.bases)} - known:
        known |= more
    holders = [module for module in modules if any(known.intersection(each.bases) for each in module.classes)]
    mentions = Counter(name for module in holders for name in known & module.source.words)
    ranked: list[tuple[object, int, Module, str | None, str]] = []
    for module in holders:
        name = _module_name(module.path, roots)
        for each in module.classes if name else ():
            if known.intersection(each.bases):
                is_part = mentions[each.name] > 1 or module.source.code.count(f"{each.name}(") > 1
                looks_minor = re.search(
                    r"Loss|Entropy|(Block|Layer|Norm\w*|Head|Attention|Conv\w*|Bottleneck)$|:_|(loss|layer|util)[^:]*:",
                    f"{module.path}:{each.name}",
                )
                ranked.append(
                    (
                        (module.is_script, bool(looks_minor), is_part, module.path.count("/")),
                        len(ranked),
                        module,
                        name,
                        each.name,
                    )
                )
    return [
        FoundModel(f"{name}:{cls}", _required(module, cls)) for *_, module, name, cls in sorted(ranked)[:_MODELS_LISTED]
    ]


def _module_name(path: str, roots: Sequence[str]) -> str | None:
    inside = (
        path if root == "." else path[len(root) + 1 :] for root in roots if root == "." or path.startswith(f"{root}/")
    )
    parts = min(inside, key=len, default="").removesuffix(".py").removesuffix("/__init__").split("/")
    return ".".join(parts) if all(part.isidentifier() for part in parts) else None


def _required(module: Module, name: str) -> tuple[str, ...]:
    source = module.source
    start = f"\n{source.code}".find(f"\nclass {name}(")
    constructor = source.block(max(start, 0)).find("def __init__(")
    arguments = (
        arguments_at(source, start + constructor + len("def __init__"))[0] if min(start, constructor) >= 0 else []
    )
    return tuple(
        re.split(r"\W", each.code)[0]
        for each in arguments[1:]
        if not (each.keyword or re.search(r"^[*/]|=", each.code))
    )
