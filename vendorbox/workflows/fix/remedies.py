"""What a remedy is, and how it is written into the manifest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.runtime.cures import CURES
from vendorbox.survey.builds import BuildEntry

ISOLATION = "isolation"

_KINDS = {
    "cures": "the cure",
    "requires": "the package",
    "private": "a private",
    "constraints": "holding the environment to",
    "stubs": "a stub for",
    "roots": "the root",
    "build": "the build of",
    "needs": "a box for",
}


@dataclass(frozen=True)
class Remedy:
    """One more value for one of a box's keys."""

    key: str
    value: str  # for `isolation`, the torch of that process, or nothing for the newest
    reason: str = field(compare=False)
    consent: str | None = field(default=None, compare=False)  # what --allow must name
    is_guess: bool = field(default=False, compare=False)  # the error does not point to it
    entry: BuildEntry | None = field(default=None, compare=False)  # for `build`, unless it has one that is deferred
    box: str | None = None  # if it is for a box that the mended one needs
    also: tuple["Remedy", ...] = ()  # what is written with it
    obstacle: str = field(default="", compare=False)  # why it cannot be installed, if that is known beforehand
    fallback: "Remedy | None" = field(default=None, compare=False)  # a heavier way to the same end

    def __str__(self) -> str:
        others = [each.value if each.key in ("requires", "constraints") else str(each) for each in self.also]
        if self.key == ISOLATION:
            named = "a process of its own"
            others = [f"torch{self.value}", *others] if self.value else others
        else:
            named = f"{_KINDS[self.key]} {self.value}"
        return named + (f" with {' and '.join(others)}" if others else "") + (f" in {self.box}" if self.box else "")

    @property
    def chooses_a_release(self) -> bool:
        """Whether it changes which release of a library the box gets."""
        return self.key in ("constraints", ISOLATION) or (self.key == "private" and "==" in self.value)

    @property
    def package(self) -> str | None:
        """The normalised name of the package that it is about, if it is about one."""
        is_a_package = self.key in ("requires", "private", "constraints", "needs")
        return canonicalize_name(Requirement(self.value).name) if is_a_package else None

    def parts(self) -> Iterator["Remedy"]:
        """Itself, and what is written with it."""
        yield self
        yield from (replace(each, box=self.box) for each in self.also)

    def for_box(self, name: str) -> "Remedy":
        """The same for a box that the mended one needs. Only the mended one can be isolated."""
        if self.key == ISOLATION:
            return self
        return replace(self, box=name, fallback=self.fallback.for_box(name) if self.fallback else None)

    def supersedes(self, earlier: "Remedy") -> bool:
        """Whether it takes the place of an earlier remedy. A box has one release of a package."""
        is_same_package = self.package is not None and (self.package, self.box) == (earlier.package, earlier.box)
        if self.key == "private":
            return is_same_package
        return is_same_package and self.key == "constraints" and earlier.key != "requires"


def write_remedies(text: ManifestText, manifest: Manifest, name: str, remedies: Sequence[Remedy]) -> None:
    """Writes the remedies of the named box, in their order. `manifest` is what the text means beforehand."""
    for remedy in dict.fromkeys(part for each in remedies for part in each.parts()):
        if box := manifest.boxes.get(remedy.box or name):  # a needed box may have given way to another
            _write(text, box, remedy)


def _write(text: ManifestText, box: BoxSpec, remedy: Remedy) -> None:
    lists = {
        "cures": box.cures,
        "stubs": box.stubs,
        "roots": box.roots,
        "private": list(map(str, box.private)),
        "requires": list(map(str, box.requirements.requires)),
        "constraints": list(map(str, box.requirements.constraints)),
    }
    inherited = {key: () if key in box.written else values for key, values in lists.items()}  # from a recipe

    def add(key: str, value: str, reason: str) -> None:
        if value not in text.values_of(box.name, key, inherited[key]):
            text.add_to_list(box.name, key, {value: reason}, inherited[key])

    def take_out(key: str) -> list[Requirement]:
        lines = text.values_of(box.name, key, inherited[key])
        same = [line for line in lines if canonicalize_name(Requirement(line).name) == remedy.package]
        text.drop_from_list(box.name, key, same.__contains__, inherited[key])
        return list(map(Requirement, same))

    if remedy.entry:
        text.add_build(box.name, remedy.entry, remedy.value)
    elif remedy.key == "build":
        text.stop_deferring(box.name)
    elif remedy.key == ISOLATION:
        text.set_box_keys(box.name, {ISOLATION: "process"} | ({"torch": remedy.value} if remedy.value else {}))
    elif remedy.key == "private":
        private = Requirement(remedy.value)
        for line in take_out("requires") + take_out("private") or [private]:  # each keeps its extras and its marker
            if private.specifier:
                line.specifier = private.specifier
            add("private", str(line), remedy.reason)
    elif remedy.key == "constraints":
        for line in take_out("private"):
            line.specifier = SpecifierSet()
            add("requires", str(line), remedy.reason)
        take_out("constraints")
        add("constraints", remedy.value, remedy.reason)
    else:
        add(remedy.key, remedy.value, remedy.reason)
    if remedy.key == "cures":
        asked = {Requirement(line).name for line in text.values_of(box.name, "requires", inherited["requires"])}
        for package in sorted(set(CURES[remedy.value].requires) - asked):
            add("requires", package, f"for the cure {remedy.value}")
