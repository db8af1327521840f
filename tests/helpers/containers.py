"""buildah, Apptainer and actionlint, and a base image of the tests' own. Run as a module, it prepares them.

No image comes from a registry: debootstrap makes the base, from this machine's mirror of Debian.
"""

import gzip
import json
import os
import shutil
import ssl
import subprocess

from tests.helpers.lab import REPOSITORY
from tests.helpers.requirements import skip_without

_TOOLS = REPOSITORY / ".dev" / "container-tools"
_BASE = REPOSITORY / ".dev" / "container-base"
_BASE_FILE = _BASE.with_suffix(".sif")
_CERTIFICATES = "/etc/ssl/of-the-host.crt"
_NOBODY = "65534"
_OF_THE_NETWORK = ("UV_DEFAULT_INDEX", "PIP_INDEX_URL", "HTTPS_PROXY", "HTTP_PROXY")
# With these a build reaches the index that this machine does.
HOST_SETTINGS = {name: os.environ[name] for name in _OF_THE_NETWORK if name in os.environ}
HOST_SETTINGS |= {"SSL_CERT_FILE": _CERTIFICATES, "PIP_CERT": _CERTIFICATES, "NO_PROXY": "127.0.0.1"}


def _path_with_tools():
    return f"{_TOOLS / 'bin'}{os.pathsep}{os.environ['PATH']}"


def program(name):
    """The path of a program that `make test-all` provides. The test is skipped where there is none."""
    found = shutil.which(name, path=_path_with_tools())
    return found or skip_without("containers", f"there is no {name}")


def _require_base():
    if not _BASE_FILE.exists():
        skip_without("containers", "there is no base image; `make containers` makes one")


def run(*command, status=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert status in (None, done.returncode), done.stdout[-6000:] + done.stderr[-6000:]
    return done


class Buildah:
    """buildah with a store of its own, which holds the base as `localhost/base`."""

    def __init__(self, folder):
        _require_base()
        self._folder = folder
        self._command = [program("buildah"), "--root", folder / "store", "--runroot", folder / "run"]
        (folder / "tmp").mkdir(parents=True)
        container = self("from", "scratch").stdout.strip()
        self("add", "--quiet", container, _BASE, "/")
        self("config", "--env", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", container)
        self("commit", "--quiet", "--rm", container, "localhost/base")

    def __call__(self, *arguments, **options):
        return run(*self._command, *arguments, env=os.environ | {"TMPDIR": str(self._folder / "tmp")}, **options)

    def build(self, context, *options, status=0):
        fixed = ["--isolation=chroot", "--layers", "--pull-never", "--build-arg=BASE=localhost/base", "--tag=lab"]
        return self("build", *fixed, *options, context, status=status)

    def _inspect(self):
        return json.loads(self("inspect", "--type=image", "lab").stdout)["OCIv1"]

    def layers(self):
        return self._inspect()["rootfs"]["diff_ids"]

    def settings_and_history(self):
        return json.dumps(self._inspect(), ensure_ascii=False).encode()

    def pushed_layers(self):
        """The tar files that a registry would get of the last image, by layer, but for the base."""
        folder = self._folder / "pushed"
        self("push", "--quiet", "--disable-compression", "lab", f"dir:{folder}")
        listed = json.loads((folder / "manifest.json").read_text())["layers"]
        blobs = [(folder / each["digest"].removeprefix("sha256:")).read_bytes() for each in listed[1:]]
        tars = [gzip.decompress(each) if each.startswith(b"\x1f\x8b") else each for each in blobs]
        return dict(zip(self.layers()[1:], tars, strict=True))

    def run_as_stranger(self, *command):
        """In the last image, as a user who has no home and may write nothing of the image's."""
        container = self("from", "--pull-never", "lab").stdout.strip()
        user = ["--user=4321:4321", "--env=HOME=/nonexistent", "--workingdir=/"]
        return self("run", "--isolation=chroot", *user, container, "--", *command).stdout

    def remove_all(self):
        self("rm", "--all")
        self("rmi", "--all", "--force")


class Apptainer:
    """Apptainer as on a cluster: run by a user who is not root, and here has no home. It works in `folder`."""

    def __init__(self, folder):
        _require_base()
        self.folder = folder
        self._command = [program("apptainer")]
        folder.chmod(0o777)
        if os.geteuid() == 0:
            self._command[:0] = ["setpriv", "--reuid", _NOBODY, "--regid", _NOBODY, "--clear-groups"]
        self._variables = {"PATH": f"{_TOOLS / 'bin'}:/usr/bin:/bin", "HOME": "/nonexistent"}
        self._variables |= {f"APPTAINER_{name}": str(folder / name) for name in ("CACHEDIR", "CONFIGDIR")}
        self._variables["APPTAINER_TMPDIR"] = str(folder)

    def __call__(self, *arguments, cwd=None, **variables):
        return run(*self._command, *arguments, cwd=cwd or self.folder, env=self._variables | variables)

    def inside(self, verb, image, *command, **variables):
        """Runs a command in an image. The file is unpacked: a mount needs FUSE, and can hang for good in it."""
        return self(verb, "--unsquash", image, *command, **variables)

    def build(self, context, image, *options, base=_BASE_FILE):
        from_file = ["--build-arg=BOOTSTRAP=localimage", f"--build-arg=BASE={base}"]
        return self("build", *from_file, *options, self.folder / image, "lab.def", cwd=context)


def _prepare():
    if not all((_TOOLS / "bin" / name).exists() for name in ("apptainer", "actionlint", "shellcheck")):
        options = ["--yes", "--quiet", "--prefix", _TOOLS, "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", *options, "apptainer", "actionlint", "shellcheck"], check=True)
    if not _BASE_FILE.exists():
        shutil.rmtree(_BASE, ignore_errors=True)
        as_root = [] if os.geteuid() == 0 else ["sudo"]
        options = ["--variant=minbase", "--include=ca-certificates,git,python3-venv"]
        subprocess.run([*as_root, "/usr/sbin/debootstrap", *options, "bookworm", _BASE], check=True)
        subprocess.run([*as_root, "chown", "-R", f"{os.geteuid()}:{os.getegid()}", _BASE], check=True)
        subprocess.run(["chmod", "-R", "a+rX", _BASE], check=True)
        for each in (*_BASE.glob("var/cache/apt/archives/*.deb"), *_BASE.glob("dev/*")):
            if not each.is_dir() or each.is_symlink():  # a user who is not root cannot copy a device
                each.unlink()
        shutil.copy(ssl.get_default_verify_paths().cafile, _BASE / _CERTIFICATES.lstrip("/"))
        variables = os.environ | {"PATH": _path_with_tools()}  # it looks there for mksquashfs
        subprocess.run([program("apptainer"), "--quiet", "build", _BASE_FILE, _BASE], check=True, env=variables)


if __name__ == "__main__":
    _prepare()
