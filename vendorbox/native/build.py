"""Builds one box for one environment. A box that was built before, in any project, is only copied."""

import json
import logging
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from packaging.version import Version

from vendorbox import process
from vendorbox.environment.installed import Installed
from vendorbox.errors import VendorboxError, nearest
from vendorbox.native import tools
from vendorbox.native.cuda import cuda_toolchain, require_kernels
from vendorbox.native.failures import explain_failure
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.builds import Build
from vendorbox.project.systems import minor_version
from vendorbox.runtime import edits, launch, layout, trees
from vendorbox.runtime.abi import abi_of
from vendorbox.runtime.native import store
from vendorbox.runtime.native.absent import NEEDS_GPU, failure_source
from vendorbox.runtime.native.protocol import PROGRESS
from vendorbox.runtime.native.toolchain import Toolchain
from vendorbox.runtime.overlay_record import BuiltExtensions
from vendorbox.runtime.overlays import LARGE_FILE
from vendorbox.runtime.redaction import hide_secrets
from vendorbox.sources.overlay.files import Staged
from vendorbox.support.files import read_text
from vendorbox.support.user_folders import cache_folder

log = logging.getLogger(__name__)

_BUILDER = "import sys; del sys.path[0]; from vendorbox.runtime.native.builder import main; main(sys.argv[1])"


@dataclass(frozen=True)
class Site:
    """Where the extensions are to run."""

    python: Path
    version: str
    path: Sequence[str]
    cards: Sequence[str]

    @property
    def abi(self) -> dict[str, Any]:
        """What a binary depends on in the site's environment."""
        return abi_of(self.path, self.version)


class BoxBuild:
    """The build of one box's extensions for one site: from a bundle, from the cache, or by compiling."""

    def __init__(self, box: BoxSpec, staged: Staged, site: Site, log_file: Path, *, offline: bool) -> None:
        assert box.build is not None
        self._box = box
        self._staged = staged
        self._site = site
        self._log = log_file
        self._offline = offline
        self._build: Build = box.build
        self._no_nvcc: VendorboxError | None = None

    def run(self) -> BuiltExtensions:
        """Puts the binaries into the staged copy, and gives what the runtime needs to know of them."""
        if sys.platform == "win32":
            raise VendorboxError("extensions are not built on Windows", hint="use WSL, or limit the box's `targets`")
        self._require_scripts()
        if self._offline and (bundled := store.Store(str(cache_folder())).find(self._content_key())):
            log.info("Taking the build of %s from a bundle", self._box.name)
            self._lay_over(Path(bundled))
            return BuiltExtensions.from_bundle_entry(store.about(bundled))
        try:
            toolchain = self._toolchain()
        except VendorboxError as error:  # which matters only if the scripts do ask for kernels
            toolchain = Toolchain()
            self._no_nvcc = error
        cache = store.Store(str(cache_folder()))
        key = self._cache_key(toolchain)
        with cache.locked(key), cache.scratch() as out:
            if entry := cache.find(key):
                answer = store.about(entry)["answer"]
                out = entry
                log.info("Taking the build of %s from the cache", self._box.name)
            else:
                answer = self._compile(toolchain, Path(out))
                # A failure may be this machine's alone, such as a lack of memory.
                if not answer["reads_outside"] and not answer["failed"]:
                    about = {"box": self._box.name, "what": "the whole box", "torch": self._site.abi["torch"]}
                    out = cache.commit(out, key, {**about, "python": self._site.abi["python"], "answer": answer})
            outputs = self._lay_over(Path(out))
        self._tell(answer)
        return BuiltExtensions(
            roots=answer["roots"],
            modules=answer["modules"],
            left_out=answer["left_out"],
            links_torch=answer["links_torch"],
            toolchain=asdict(toolchain),
            outputs=outputs,
            content_key=self._content_key(),
        )

    def _tell(self, answer: dict[str, Any]) -> None:
        """Logs what the build has not given."""
        name = self._box.name
        for warning in answer["warnings"]:
            log.warning("box `%s`: %s", name, warning)
        if self._no_nvcc and self._build.at_import:
            log.warning("box `%s` cannot compile CUDA at import: %s", name, self._no_nvcc)
        for_gpu = [module for module, why in answer["left_out"].items() if why == NEEDS_GPU]
        if for_gpu:
            log.info("  left out, since there is no GPU to build for: %s", ", ".join(for_gpu))
        if self._build.compiles_nothing:
            log.info("  nothing of %s is compiled until you take `deferred` out of the box's `build`", name)
        elif not answer["modules"] and (self._build.setups or self._build.listed):
            if not answer["left_out"] and any("declares no extension" in each for each in answer["warnings"]):
                return  # told above, with the remedy
            if not answer["left_out"]:
                why = "it declares no extension"
            elif len(for_gpu) == len(answer["left_out"]):
                why = "its extensions have only CUDA sources, and using one needs a GPU"
            else:
                why = f"it leaves out {', '.join(answer['left_out'])}"
            log.warning("the build of box `%s` yields no binary: %s", name, why)

    def _require_scripts(self) -> None:
        for script in (each.setup for each in self._build.setups):
            if not (self._staged.folder / script).is_file():
                present = [name for name in self._staged.sources if name.endswith("setup.py")]
                raise VendorboxError(f"it has no {script}", hint=nearest(script, present, "correct its `build`"))

    def _toolchain(self) -> Toolchain:
        cuda = self._site.abi["cuda"]
        cards = self._site.cards
        has_kernels = self._build.at_import or any(self._staged.folder.rglob("*.cu"))
        if not cards or not has_kernels or self._build.compiles_nothing:
            return Toolchain()
        if not cuda:
            message = "this torch has no CUDA, so only the CPU parts of box `%s` are built; see `vendorbox doctor`"
            log.warning(message, self._box.name)
            return Toolchain()
        release = minor_version(cuda)
        return cuda_toolchain(release, cards, self._site.path, offline=self._offline, lasting=self._build.at_import)

    def _content_key(self) -> str:
        """A key for all that goes into the build, but for the compilers and stray files.

        A bundle's builds go by this key, since a compute node may have no compiler.
        """
        code = {name: digest for name, digest in self._sources().items() if name.endswith(trees.CODE_SUFFIXES)}
        box = [
            self._staged.pin,
            code,
            [patch.digest() for patch in self._box.patches],
            self._build.as_json(),
            self._box.roots,
        ]
        return store.key_of(box, self._site.abi, self._site.cards)

    def _sources(self) -> dict[str, str | None]:
        return {name: each and each["sha256"] for name, each in self._staged.sources.items()}

    def _cache_key(self, toolchain: Toolchain) -> str:
        """The build's key in the cache. It needs none of the box's code to run, which would be the slowest part."""
        method = [edits.content_hash(str(file)) for file in sorted(Path(layout.RUNTIME, "native").glob("*.py"))]
        return store.key_of(self._content_key(), self._sources(), method, toolchain.identity(), toolchain.architectures)

    def _compile(self, toolchain: Toolchain, out: Path) -> dict[str, Any]:
        name = self._box.name
        cards = ", ".join(f"sm_{each.replace('.', '')}" for each in toolchain.architectures)
        if self._build.compiles_nothing:
            log.info("Listing the extensions of %s", name)
        else:
            log.info("Building %s for torch %s and %s", name, self._site.abi["torch"] or "(none)", cards or "the CPU")
            log.info("  its log is %s", self._log)
        self._log.parent.mkdir(parents=True, exist_ok=True)
        self._log.write_text("")
        with tempfile.TemporaryDirectory(prefix="vendorbox-build-", ignore_cleanup_errors=True) as scratch:
            top = Path(scratch).resolve() / "box"
            job_file = Path(scratch, "job.json")
            trees.copy_tree(str(self._staged.folder), str(top), LARGE_FILE)
            job = {"box": name, "top": top, "roots": self._box.roots, **self._build.as_json(), "out": out}
            job |= {"toolchain": {**asdict(toolchain), "tools": list(self._tools())}, "no_nvcc": bool(self._no_nvcc)}
            job["for_gpu"] = bool(self._site.cards and self._site.abi["cuda"])
            job_file.write_text(json.dumps({**job, "cache": cache_folder(), "log": self._log}, default=str))
            finished = process.run(
                [self._site.python, "-B", "-c", _BUILDER, job_file],
                cwd=Path(scratch),
                env=launch.variables(str(self._site.python), with_shim=True),
                activity=f"building {name}",
                on_stderr=_relay,
                own_group=True,
            )
            answer: dict[str, Any] = json.loads(job_file.read_text()) if finished.ok else {}
        if not finished.ok:
            output = hide_secrets(finished.stderr)
            with self._log.open("a", errors="replace") as file:
                file.write(output)
            raise explain_failure("starting the build", output, self._log)
        if self._no_nvcc and "wants_nvcc" in answer:
            raise self._no_nvcc
        if "failure" in answer:
            raise explain_failure(**answer["failure"], log=self._log)
        if "error" in answer:
            raise VendorboxError(**answer["error"])
        for library in answer["with_kernels"]:
            require_kernels(out / library, toolchain, offline=self._offline)
        for module, failed in answer["failed"].items():
            error = explain_failure(**failed["failure"], log=self._log)
            why = error.message.rpartition("\n")[0]  # without the log's path, since an overlay may leave this machine
            answer["left_out"][module] = why
            answer["warnings"].append(f"{module} is left out, since it is not `needed` and {error.message}")
            if failed["stand_in"]:
                source = failure_source(module, why, error.hint.replace("BOX", name))
                (out / failed["stand_in"]).write_text(source, encoding="utf-8")
        return answer

    def _tools(self) -> Iterator[Path]:
        """The folders of the Cython and setuptools that the build needs, where the environment's own will not do."""
        present = Installed(self._site.path).versions
        python = Version(self._site.abi["python"])
        scripts = "".join(read_text(self._staged.folder / each.setup) for each in self._build.setups)
        has_pyx = any(self._staged.folder.rglob("*.pyx")) and (scripts or "pyx" in repr(self._build.listed))
        wanted = []
        if (has_pyx or re.search(r"(from|import) Cython", scripts)) and Version(present.get("cython", "0")).major < 3:
            # 3.1 dropped Python 2's builtins, which old sources use. 3.0 does not know Python 3.14.
            wanted.append("cython==3.0.12" if python < Version("3.14") else "cython==3.1.6")
        setuptools = Version(present.get("setuptools", "0")).major
        if scripts and (setuptools == 0 or (setuptools > 80 and "pkg_resources" in scripts)):
            wanted.append("setuptools==68.0.0" if python < Version("3.9") else "setuptools==80.9.0")
        for requirement in wanted:
            name = f"{requirement.replace('==', '-')}-py{python}"
            yield tools.from_pypi(name, [requirement], self._site.python, offline=self._offline)

    def _lay_over(self, built: Path) -> list[str]:
        names = sorted(each for each in edits.files_in(str(built)) if each != store.ABOUT)
        for name in names:
            path = self._staged.make_room(name)
            # Some releases ship their author's binaries, which would be found before ours or in place of none.
            for stale in path.parent.glob(f"{path.name.partition('.')[0]}.*so"):
                stale.unlink()
            shutil.copy(built / name, path)
        return names


def _relay(line: str) -> None:
    log.log(logging.INFO if line.startswith(PROGRESS) else logging.DEBUG, "  %s", line.removeprefix(PROGRESS))
