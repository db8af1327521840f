"""What a repo's files say that it needs."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from vendorbox.support.urls import without_credentials
from vendorbox.survey import names
from vendorbox.survey.repo_files import RepoFiles


class DeclaredPackage(NamedTuple):
    """A package that a repo asks for, and the file that asks."""

    requirement: Requirement  # under its distribution's normalised name
    file: str
    is_optional: bool  # an extra, or for development


class StatedVersion(NamedTuple):
    """A version that a repo names, and the file that names it."""

    value: str
    file: str


@dataclass
class Declarations:
    """The packages and versions that a repo declares, gathered file by file.

    Of each thing, the first that is said counts; but a version counts before none.
    """

    repo: RepoFiles
    packages: dict[str, DeclaredPackage] = field(default_factory=dict)
    # Of python and cuda, and specifiers for torch's own packages.
    versions: dict[str, StatedVersion] = field(default_factory=dict)
    editable: set[str] = field(default_factory=set)  # the URLs that follow `-e`
    file: str = ""
    is_optional: bool = False

    def note(self, what: str) -> None:
        """Tells the user something about the file that is being read."""
        self.repo.note(self.file, without_credentials(what)[:200])

    def state(self, subject: str, text: str) -> None:
        """Records Python's or CUDA's major and minor version, from any text that holds one."""
        if found := re.search(r"(?<![<\d.])(?<!<=)(?<!!=)(\d\d?\.\d\d?)", text.replace(" ", "")):
            self.versions.setdefault(subject, StatedVersion(found[1], self.file))

    def state_cuda_tag(self, text: str) -> None:
        """Records the CUDA version in a tag, as in `+cu110`, `/whl/cu118`, `cuda90` and `py3.7_cuda10.1.243`."""
        if found := re.search(r"(?<![a-z])cu(?:da)?[-_]?(?:(\d\d?)\.(\d)|(\d\d?)(\d)(?!\d))", text):
            self.state("cuda", ".".join(filter(None, found.groups())))

    def add(self, written: Requirement) -> None:
        """Records a requirement: as a package, or as a stated version if it is of torch, Python or CUDA."""
        name = names.distribution_meant_by(written.name)
        if name in names.TORCH_FAMILY:
            self.state_cuda_tag(f"{written.specifier} {written.url or ''}")
            self._state_torchs(name, written)
        elif name in ("python", "cuda", "cudatoolkit", "pytorch-cuda"):
            self.state(
                "python" if name == "python" else "cuda", ",".join(sorted(map(str, written.specifier), reverse=True))
            )
        elif names.is_installable(name):
            self._add_package(name, written)

    def _state_torchs(self, name: str, written: Requirement) -> None:
        clauses = [re.sub(r"\+.*", "", str(each)).replace("===", "==") for each in written.specifier]
        # `===` allows any text.
        clauses = [each for each in clauses if loose_specifier(each) and re.match(r"\W+\d", each)]
        if clauses and not self.is_optional:
            self.versions.setdefault(name, StatedVersion(",".join(sorted(clauses, reverse=True)), self.file))
        if name == "torchaudio":
            self.versions.setdefault("with-torchaudio", StatedVersion("", self.file))

    def _add_package(self, name: str, written: Requirement) -> None:
        requirement = Requirement(str(written))
        requirement.name = name
        if written.name.lower() in ("sklearn", "skimage", "pil", "cv2", "yaml"):
            requirement.specifier = SpecifierSet()  # of a placeholder
        known = self.packages.get(name)
        if known and known.file == self.file and known.is_optional == self.is_optional and known.requirement.marker:
            self.packages[name] = known._replace(requirement=_for_either(known.requirement, requirement))
            return
        says_more = known and not (known.requirement.specifier or known.requirement.url) and not self.is_optional
        if known is None or says_more or (known.is_optional and not self.is_optional):
            self.packages[name] = DeclaredPackage(requirement, self.file, self.is_optional)


def _for_either(first: Requirement, second: Requirement) -> Requirement:
    """One line for the machines of two. It keeps what both ask for."""
    if first.url or second.url:
        return second if first.url and not second.url and not second.marker else first
    either = Requirement(first.name)
    either.extras = first.extras & second.extras
    either.specifier = SpecifierSet(",".join(str(each) for each in first.specifier if each in set(second.specifier)))
    either.marker = second.marker and Marker(f"({first.marker}) or ({second.marker})")
    return either


def loose_specifier(text: str) -> SpecifierSet:
    """Parses a range of versions as people and conda write one. Empty if it makes no sense."""
    clauses = re.findall(r"([<>=!~]*)\s*v?(\d[\w.*+!-]*)", text.partition("|")[0])
    try:
        return SpecifierSet(",".join(_clause(*each) for each in clauses))
    except InvalidSpecifier:
        return SpecifierSet()


def _clause(operator: str, version: str) -> str:
    if version.endswith("+"):
        operator = ">="
        version = version[:-1]
    operator = {"": "==", "=": "==", "=>": ">=", "=<": "<="}.get(operator, operator)
    version = re.sub(r"\.?[*xX]$", ".*", version.rstrip("."))
    return operator + (version if operator in ("==", "!=") else re.sub(r"\.\*$|\+.*", "", version))
