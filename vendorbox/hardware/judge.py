"""Whether one build of torch runs on one machine, and if not, why. The rules are in torch-facts.toml."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from vendorbox.hardware import facts
from vendorbox.hardware.facts import Card, KnownIssue, TorchBuild
from vendorbox.project.systems import PLATFORMS, Numbers, dotted, version_numbers

# Desktop kernels of the same major do not run on Jetson boards, except on two of them from this CUDA on.
_JETSON = {(5, 3): None, (6, 2): None, (7, 2): (13, 2), (8, 7): (13, 2)}


@dataclass(frozen=True)
class Question:
    """A machine, and what is wanted on it."""

    python: str
    cards: tuple[Card, ...] = ()  # none means a CPU
    driver: str | None = None
    glibc: str | None = None
    platform: str = PLATFORMS[0]
    torch: SpecifierSet = field(default_factory=SpecifierSet)
    companions: Mapping[str, SpecifierSet] = field(default_factory=dict)
    pypi_only: bool = False

    @property
    def has_facts(self) -> bool:
        """Whether the facts describe this platform's builds. Elsewhere, only the wheels that exist can tell."""
        return self.platform in (facts.X86, facts.ARM)

    def __str__(self) -> str:
        parts = [" and ".join(map(str, self.cards)) or "a CPU"]
        if self.driver:
            parts.append(f"driver {self.driver}")
        parts.append(f"Python {self.python}")
        if self.glibc:
            parts.append(f"glibc {self.glibc}")
        if self.platform != facts.X86:
            parts.append(self.platform)
        return ", ".join(parts)


class Remark(NamedTuple):
    """One thing that speaks against a build: a fault if it `rejects`, and otherwise a warning."""

    id: str
    text: str
    rejects: bool = True


@dataclass(frozen=True)
class Verdict:
    """How one build suits a question. It is usable if it has no faults."""

    build: TorchBuild
    faults: tuple[Remark, ...]
    warnings: tuple[Remark, ...]


def judge(build: TorchBuild, question: Question) -> Verdict:
    """Holds a build against a machine and what is wanted on it. The verdict is of that platform's own build."""
    own = facts.on_platform(build, question.platform)
    if own is None:
        missing = Remark("platform", f"there is no such build for {question.platform}")
        return Verdict(build, (*_wanted(build, question), missing), ())
    build = own
    checks = (_wanted, _python, _kernels, _driver, _glibc, _companions, _source, _issues)
    remarks = list(dict.fromkeys(remark for check in checks for remark in check(build, question)))
    return Verdict(
        build, tuple(each for each in remarks if each.rejects), tuple(each for each in remarks if not each.rejects)
    )


def is_wanted(build: TorchBuild, versions: SpecifierSet) -> bool:
    """Whether a range of versions allows a build."""
    return not versions or versions.contains(str(build), prereleases=True)


def _wanted(build: TorchBuild, question: Question) -> Iterator[Remark]:
    if not is_wanted(build, question.torch):
        yield Remark("requirement", f"it is not torch{question.torch}")


def _python(build: TorchBuild, question: Question) -> Iterator[Remark]:
    pythons = build.release.pythons
    wanted = _minor(question.python)
    may_be_added = build.release.assumed and version_numbers(wanted) > version_numbers(pythons[-1])
    if wanted not in pythons and not may_be_added:
        yield Remark("python", f"it has no wheel for Python {wanted}, only for {pythons[0]} to {pythons[-1]}")


def _minor(python: str) -> str:
    return dotted(version_numbers(python)[:2])


def _kernels(build: TorchBuild, question: Question) -> Iterator[Remark]:
    for card in question.cards:
        is_new = card.capability > facts.newest_capability()
        if is_new:
            yield Remark("unknown-card", f"{card} is newer than every card that this vendorbox knows", rejects=False)
        if any(_sass_runs(arch, card.capability, build.cuda) for arch in build.sass):
            continue
        if any(_ptx_compiles(arch, card.capability) for arch in build.ptx):
            yield from _compiled_by_driver(build, card, question.driver)
        elif not (is_new and build.cuda and build.release.version >= max(facts.releases())):
            yield Remark("arch", f"it has no kernels for {card}, only for {', '.join(build.sass) or 'the CPU'}")


@cache
def _sass_runs(arch: str, capability: Numbers, cuda: Numbers) -> bool:
    compiled = version_numbers(arch)
    if arch.endswith("a") or (capability in _JETSON and cuda < (_JETSON[capability] or (999,))):
        return compiled == capability
    return compiled[0] == capability[0] and compiled <= capability


def _ptx_compiles(arch: str, capability: Numbers) -> bool:
    return version_numbers(arch) <= capability if arch[-1].isdigit() else _sass_runs(arch, capability, (999,))


def _compiled_by_driver(build: TorchBuild, card: Card, driver: str | None) -> Iterator[Remark]:
    needed = facts.toolkit(build.cuda).driver_full
    if driver and version_numbers(driver) < version_numbers(needed):
        yield Remark("arch", f"it has no compiled kernels for {card}")
        yield Remark("driver", f"compiling its PTX needs driver {needed}")
    else:
        text = f"the driver must compile its kernels for {card} at first use, which takes minutes and looks like a hang"
        yield Remark("ptx-jit", text, rejects=False)


def _driver(build: TorchBuild, question: Question) -> Iterator[Remark]:
    if question.cards and question.driver and build.cuda:
        toolkit = facts.toolkit(build.cuda)
        cuda = dotted(build.cuda)
        if version_numbers(question.driver) < version_numbers(toolkit.driver_min):
            yield Remark("driver", f"CUDA {cuda} needs driver {toolkit.driver_min}")
        elif version_numbers(question.driver) < version_numbers(toolkit.driver_full):
            text = (
                f"CUDA {cuda} runs on this driver. Only code that has the driver compile its kernels (PTX) "
                f"needs driver {toolkit.driver_full}"
            )
            yield Remark("minor-compat", text, rejects=False)


def _glibc(build: TorchBuild, question: Question) -> Iterator[Remark]:
    if question.has_facts and question.glibc and version_numbers(question.glibc) < version_numbers(build.glibc):
        yield Remark("glibc", f"it needs glibc {build.glibc}")


def _companions(build: TorchBuild, question: Question) -> Iterator[Remark]:
    release = build.release
    if release.assumed:
        return
    for name, wanted in question.companions.items():
        version = release.companions.get(name)
        if version is None:
            yield Remark("companion", f"there is no {name} for it")
        elif _minor(question.python) in release.companions_lack[name]:
            yield Remark("companion", f"its {name} {version} has no wheel for Python {_minor(question.python)}")
        elif wanted and not wanted.contains(f"{version}+{build.variant}"):
            yield Remark("companion", f"it goes with {name} {version}, not {name}{wanted}")


def _source(build: TorchBuild, question: Question) -> Iterator[Remark]:
    if question.pypi_only and not is_on_pypi(build, question.platform):
        yield Remark("not-on-pypi", "only PyTorch's own index has it")
    if build.release.assumed:
        text = f"this vendorbox knows torch up to {facts.as_of()}, and takes this release to be like the one before"
        yield Remark("unknown-release", text, rejects=False)
    if not build.confirmed:
        yield Remark("unconfirmed", "that this build exists, with these kernels, is not confirmed", rejects=False)


def is_on_pypi(build: TorchBuild, platform: str) -> bool:
    """Whether this is the one build of its release that PyPI has for a platform."""
    if platform not in (facts.X86, facts.ARM):
        return not build.cuda
    own = facts.on_platform(build, platform)
    return own is not None and own.on_pypi


def _issues(build: TorchBuild, question: Question) -> Iterator[Remark]:
    known = {"torch": str(build.release.version), "cuda": dotted(build.cuda)}
    known["glibc"] = (question.platform == facts.X86 and question.glibc) or ""  # those faults were read in its wheels
    capabilities = [dotted(card.capability) for card in question.cards] or [""]
    for issue in facts.issues():
        if any(_applies(issue, {**known, "cc": capability}) for capability in capabilities):
            yield Remark(issue.id, issue.what, issue.rejects)


def _applies(issue: KnownIssue, known: Mapping[str, str]) -> bool:
    return all(known[subject] and _is_within(known[subject], versions) for subject, versions in issue.when.items())


@cache
def _is_within(version: str, versions: str) -> bool:
    return SpecifierSet(versions).contains(version)
