"""Builds a small real lab project, trains one step through all of its boxes, and checks them."""

import json
import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from string import Template

from vendorbox import process
from vendorbox.engine.checks import run_checks
from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.options import Options
from vendorbox.engine.sync import sync
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.paths import Project
from vendorbox.runtime import launch
from vendorbox.smoke.results import Result
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.sources.git.command import Git

log = logging.getLogger(__name__)

_FILES = Path(__file__).with_name("files")
_UPSTREAM = ".upstream"  # stands in for a git host
_REPOS = ("denoiser", "sharpener")
_NO_BYTECODE = shutil.ignore_patterns("__pycache__")


@dataclass(frozen=True)
class Demo:
    """The demo's project, with what its train.py printed and the results of its checks."""

    project: Project
    training: str
    results: list[Result]


def demo(folder: Path, torch: str | None, env: Path | None, *, gpu: bool) -> Demo:
    """Writes the demo into a new folder, syncs, trains and checks. A folder that holds it already is run as it is."""
    project = Project(folder.resolve())
    if not (project.root / _UPSTREAM).is_dir() or not project.manifest_path.is_file():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{folder} is not an empty folder", hint="name a new one")
        _lay_out(project, torch)
    options = Options(EnvironmentChoice.of(project, env))
    python = sync(project, options).python
    assert python is not None
    training = _train(project, python, options, gpu)
    return Demo(project, training, run_checks(project, (), options, SmokeSettings("cuda" if gpu else "cpu")))


def _lay_out(project: Project, torch: str | None) -> None:
    log.info("Writing a lab project and two repos to %s", project.root)
    shutil.copytree(_FILES / "lab", project.root, ignore=_NO_BYTECODE, dirs_exist_ok=True)
    (project.root / ".gitignore").write_text(f"/{_UPSTREAM}/\n__pycache__/\n", "utf-8")
    Git(project.root)("init", "--quiet")
    values = {"torch": torch or ">=2.4"}
    for name in _REPOS:
        repo = shutil.copytree(_FILES / name, project.root / _UPSTREAM / name, ignore=_NO_BYTECODE)
        git = Git(repo)
        values[name] = repo.as_uri()
        git("init", "--quiet")
        git("add", ".")
        author = ["-c", "user.name=vendorbox demo", "-c", "user.email=demo@example.invalid"]
        git(*author, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "Add the model")
    template = Template((_FILES / "manifest.template").read_text("utf-8"))
    quoted = {key: json.dumps(value) for key, value in values.items()}
    project.manifest_path.write_text(template.substitute(quoted), "utf-8")


def _train(project: Project, python: Path, options: Options, gpu: bool) -> str:
    log.info("Running train.py")
    variables = launch.variables(str(python), with_shim=not options.environment.is_managed)
    finished = process.run(
        [python, "train.py", "cuda" if gpu else "cpu"],
        cwd=project.root,
        env={**variables, "VENDORBOX_PROJECT": str(project.root)},
        activity="training",
    )
    if not finished.ok:
        raise VendorboxError(
            f"the demo's train.py failed:\n{finished.stderr.strip()}",
            hint=f"`vendorbox smoke` in {project.root} shows which box is at fault",
        )
    return finished.stdout.rstrip()
