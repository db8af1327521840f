"""One check as it is to be run, and its description for the runtime."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from vendorbox.project.manifest.checks import Check, ModelCheck
from vendorbox.runtime import launch
from vendorbox.runtime.checks import protocol
from vendorbox.runtime.native.store import writable_cache
from vendorbox.smoke.config_forms import with_configs_read
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.support.user_folders import cache_folder

FOR_MODELS = ("torch", "torch._dynamo")  # the first optimizer imports the second, which takes as long as torch does


@dataclass(frozen=True)
class Job:
    """One check of one box, with the settings of this run."""

    box: str
    folder: Path
    check: Check
    settings: SmokeSettings
    fingerprint: Mapping[str, Any] | None = None  # to compare with
    trace: Path | None = None
    exchange: Path | None = None  # for `compare`, which takes only a forward pass
    trying: tuple[str, ...] = ()  # cures, beyond the box's own
    probing: bool = False  # only for its numbers, to compare with those of another way to compute
    inferring: tuple[str, ...] = ()  # more for the box's `inferred-cures`
    sparing: tuple[str, ...] = ()  # more for its `uncured`
    search: Mapping[str, Any] | None = None  # an errand of the search for a check, in place of the check's steps

    def __str__(self) -> str:
        return " with ".join([self.check.name, *self.trying]) + (", to compare both ways" if self.probing else "")

    @property
    def steps(self) -> list[str]:
        """The names of all steps that are reported, those in `skip` included."""
        check = self.check
        kind = self.check.kind
        if self.exchange:
            return list(protocol.ESSENTIAL_STEPS[kind])
        if self.search:
            return [*protocol.ESSENTIAL_STEPS[kind], "backward"]
        if self.probing:
            return [*protocol.ESSENTIAL_STEPS[kind], *{"model": ["backward"], "script": ["drift"]}.get(kind, [])]
        is_parallel = isinstance(check, ModelCheck) and check.multi_gpu is not None
        applies = {
            "gpu": self.settings.device_type != "cpu",
            "reference": isinstance(check, ModelCheck) and check.reference is not None,
            "drift": self.settings.record or self.fingerprint is not None,
            "distributed": is_parallel,
            "data-parallel": is_parallel,
        }
        later = [name for name in protocol.SKIPPABLE_STEPS[kind] if applies.get(name, True)]
        if kind == "model" and self.trace is not None:
            later.append("profile")
        return [*protocol.ESSENTIAL_STEPS[kind], *later]

    def write(self, folder: Path, variables: Mapping[str, str] | None = None, threads: int | None = None) -> Path:
        """Makes the job's folder, with the description that the runtime reads, and gives the folder."""
        described = {
            "box": self.box,
            "folder": self.folder,
            "check": {"kind": self.check.kind, **with_configs_read(asdict(self.check), self.folder)},
            "steps": [name for name in self.steps if name not in self.check.skip or (self.probing and name == "drift")],
            "device": self.settings.device,
            "record": self.settings.record or self.probing,
            "fingerprint": self.fingerprint,
            "profile": self.trace,
            "exchange": self.exchange,
            "trying": self.trying,
            "probing": self.probing,
            "inferring": self.inferring,
            "sparing": self.sparing,
            "search": self.search,
            "env": variables or {},
            "threads": threads,
        }
        folder.mkdir(parents=True)
        (folder / protocol.JOB).write_text(json.dumps(described, default=str), "utf-8")
        if self.trace:
            self.trace.parent.mkdir(parents=True, exist_ok=True)
        return folder


def worth_preloading(jobs: Iterable[Job]) -> list[str]:
    """The modules to import once, before the checks are forked."""
    kinds = [job.check.kind for job in jobs if job.check.kind != "command"]
    if "model" in kinds or kinds.count("script") > 1:
        return list(FOR_MODELS)
    return ["torch"] if len(kinds) > 1 else []


def check_variables(python: Path, root: Path, settings: SmokeSettings) -> dict[str, str | None]:
    """The environment variables for every process of a run of checks."""
    return {
        **launch.variables(str(python), with_shim=True),
        **({"CUDA_VISIBLE_DEVICES": ""} if settings.device_type == "cpu" else {}),  # the same run on every machine
        protocol.JOB_VARIABLE: None,
        "VENDORBOX_PROJECT": str(root),
        "VENDORBOX_CACHE_DIR": writable_cache(str(cache_folder())),  # for builds at import, since HOME is scratch
        "PYTHONHASHSEED": "0",
        "PYTHONOPTIMIZE": None,  # which would take out every `assert`
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8:backslashreplace",
        "MPLBACKEND": "Agg",
    }
