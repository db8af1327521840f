"""`vendorbox inspect`: what a checkout holds and needs."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vendorbox.cli import options, output
from vendorbox.cli.terminal import help_pages

if TYPE_CHECKING:
    from vendorbox.survey.needs import Dependency
    from vendorbox.survey.survey import Survey

_LINES_SHOWN = 12


@help_pages.command(examples=["vendorbox inspect external/flow"])
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@options.roots
@options.as_json
def inspect(folder: Path, roots: tuple[str, ...], as_json: bool) -> None:
    """Show what a repo holds and needs, without running it.

    DIR is any folder of Python code. It needs no project.
    """
    from vendorbox.survey.weights.finding import find_weights
    from vendorbox.workflows.inspect import inspect

    described = _describe(*inspect(folder, roots))
    box = _box_in(folder) or "BOX"
    described["weights"] = [{**vars(each), "command": each.command(box)} for each in find_weights(folder)]
    if as_json:
        output.show_json(described)
    else:
        _show(described)


def _box_in(folder: Path) -> str | None:
    """The name of the project's box whose checkout is this folder, if there is one."""
    from vendorbox.errors import VendorboxError
    from vendorbox.project.paths import Project
    from vendorbox.runtime import layout

    if root := layout.find_project(str(Path.cwd())):
        project = Project(Path(root))
        with suppress(VendorboxError):  # `inspect` needs no project, so a broken one is no obstacle
            for box in project.read_manifest().boxes.values():
                if project.checkout_of(box).resolve() == folder.resolve():
                    return box.name
    return None


def _describe(found: "Survey", clashes: dict[str, list[str]]) -> dict[str, Any]:
    from vendorbox.survey.names import TORCH_FAMILY
    from vendorbox.survey.needs import Need

    def lines(dependencies: "Iterable[Dependency]") -> list[str]:
        return [str(each.requirement()) for each in dependencies]

    declared = [str(each.requirement) for each in found.stated.packages.values() if not each.is_optional]
    of_library = [*found.with_need(Need.REQUIRED), *found.with_need(Need.OTHER_PARTS)]
    undeclared = [each for each in of_library if not each.declared or each.declared.is_optional]
    versions = {key: found.stated.versions.get(key) for key in ("torch", "python", "cuda")}
    return {
        "roots": found.roots,
        "names": found.top_level,
        "clashes": clashes,
        "requires": sorted({*declared, *lines(undeclared)}.difference(TORCH_FAMILY)),
        "install": lines(found.with_need(Need.REQUIRED)),
        "other_parts": lines(found.with_need(Need.OTHER_PARTS)),
        "optional": lines(found.with_need(Need.OPTIONAL)),
        "scripts_only": lines(found.with_need(Need.SCRIPTS)),
        "unused": found.unused,
        "unknown": [
            {"module": each.module, "need": each.need.name.lower(), "place": each.place} for each in found.unknown
        ],
        **{key: said and said.value for key, said in versions.items()},
        "era": {"torch": found.era.torch, "date": found.era.date, "evidence": found.era.evidence},
        "cures": [{"id": cure, "places": places} for cure, places in found.cures.items()],
        "silent_changes": [
            {
                "change": each.change.id,
                "file": each.place.file,
                "line": each.line,
                "message": each.message,
                "cure": each.change.id if each.change.can_be_undone else None,
                "evidence": each.evidence,
            }
            for each in found.silent
        ],
        "extensions": [each._asdict() for each in found.extensions],
        "build": found.builds.entries,
        "licence": found.licence,
        "models": [each._asdict() for each in found.models],
        "notes": found.notes,
    }


def _show(found: dict[str, Any]) -> None:
    def in_a_line(items: Iterable[str]) -> list[str]:
        return list(filter(None, [", ".join(items)]))

    era = found["era"]
    models = [each for each in found["models"] if not each["is_part"]]
    rows = {
        "Roots": in_a_line(found["roots"]),
        "Names": in_a_line(found["names"]),
        "Clashes": [f"{name}, with {' and '.join(others)}" for name, others in found["clashes"].items()],
        "Needs": in_a_line(found["install"]),
        "Other parts": in_a_line(found["other_parts"]),
        "Optional": in_a_line(found["optional"]),
        "For scripts": in_a_line(found["scripts_only"]),
        "Not imported": in_a_line(found["unused"]),
        "Unknown": ["{module} ({need}, {place})".format(**each) for each in found["unknown"]],
        "States": in_a_line(f"{key} {found[key]}" for key in ("torch", "python", "cuda") if found[key]),
        "Era": [f"torch {era['torch']}", *era["evidence"]] if era["torch"] else ["unknown"],
        "Cures": [f"{each['id']} ({', '.join(each['places'][:3])})" for each in found["cures"]],
        "Changed": [
            "{file}:{line}: {message}".format(**each) + f" (cure: {each['cure'] or 'none'})"
            for each in found["silent_changes"]
        ],
        "Extensions": [
            f"{each['name'] or 'unnamed'} ({each['place']}{', CUDA' if each['has_cuda'] else ''})"
            for each in found["extensions"]
        ],
        "Licence": [found["licence"] or "none found"],
        "Models": [f"{each['model']}({', '.join(each['arguments'])}): {each['evidence']}" for each in models[:5]],
        "Parts": in_a_line([] if models else [each["model"] for each in found["models"][:5]]),
        "Weights": ["{command}  # {place}".format(**each) for each in found["weights"]],
        "Notes": found["notes"],
    }
    for label, lines in rows.items():
        shown = lines[:_LINES_SHOWN]
        if len(lines) > _LINES_SHOWN:
            shown.append(f"and {len(lines) - _LINES_SHOWN} more; --json has all")
        for number, line in enumerate(shown):
            output.say(f"{'' if number else label:14}{line}")
