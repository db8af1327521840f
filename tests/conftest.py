import io
import itertools
import os
import subprocess
import sys
import zipfile

import pytest

from tests.helpers import nvidia, pythons
from tests.helpers.files import Upstream
from tests.helpers.index import Index, Server, TorchIndex
from tests.helpers.lab import REPOSITORY, Lab
from tests.helpers.other_gits import use_oldest_git
from tests.helpers.requirements import skip_without
from tests.helpers.uv_lab import UvLab
from vendorbox.environment import bytecode

RELEASE = "4a7b4b0a98b183ce1651c2fa6cb05c0b2e6ed12a"
_GIT_CONFIG = "[user]\nname = test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"


def pytest_runtest_setup(item):
    if mark := item.get_closest_marker("gpu"):
        if not pythons.gpu_count():
            skip_without("gpu", "there is no CUDA device")
        if pythons.gpu_count() < mark.kwargs.get("cards", 1):
            pytest.skip(f"it needs {mark.kwargs['cards']} GPUs")


@pytest.fixture(autouse=True)
def isolated(request, tmp_path, monkeypatch):
    """No setting of this machine's reaches a test, unless the test is about the real index."""
    prefixes = (
        ("VENDORBOX_", "GIT_CONFIG") if request.node.get_closest_marker("index") else ("VENDORBOX_", "GIT_", "UV_")
    )
    for name in list(os.environ):
        if name.startswith(prefixes) and not name.startswith("VENDORBOX_TEST"):
            monkeypatch.delenv(name)
    for name in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV", "CUDA_DEVICE_ORDER", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "gitconfig").write_text(_GIT_CONFIG)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    monkeypatch.setenv("VENDORBOX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("VENDORBOX_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("VENDORBOX_TORCH_INDEX", str(tmp_path / "no-torch-index"))
    monkeypatch.setenv("VENDORBOX_HTTP_RETRIES", "0")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    if os.environ.get("VENDORBOX_TEST_OLDEST_GIT"):
        use_oldest_git(request.getfixturevalue("tmp_path_factory").mktemp("git"), monkeypatch)


@pytest.fixture(scope="session")
def compiled_before(tmp_path_factory):
    return tmp_path_factory.mktemp("bytecode")


@pytest.fixture
def index(tmp_path, monkeypatch, compiled_before):
    # Or each test's first sync would compile the runtime again.
    (tmp_path / "cache").mkdir(exist_ok=True)
    (tmp_path / "cache" / bytecode.BUCKET).symlink_to(compiled_before)
    served = Index(tmp_path / "index")
    monkeypatch.setenv("UV_DEFAULT_INDEX", served.url)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv-cache"))
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    yield served
    served.stop()


@pytest.fixture
def torch_index(tmp_path, monkeypatch):
    served = TorchIndex(tmp_path / "torch-index")
    monkeypatch.setenv("VENDORBOX_TORCH_INDEX", served.url)
    yield served
    served.stop()


@pytest.fixture
def server(tmp_path):
    served = Server(tmp_path / "served")
    yield served
    served.stop()


@pytest.fixture
def gpus(tmp_path):
    """Takes the arguments of `build_driver`, and gives the variables under which a command sees those cards."""
    folders = (tmp_path / f"driver-{number}" for number in itertools.count())
    return lambda *cards, **options: nvidia.build_driver(next(folders), *cards, **options)


@pytest.fixture
def lab(tmp_path, index):
    """The space and the accent are there to be tripped over."""
    return Lab(tmp_path / "my läb")


@pytest.fixture
def uv_lab(tmp_path, index, monkeypatch):
    """A lab that uv's settings reach, which has two releases of `helper` to choose from."""
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    for version in ("1.0", "2.0"):
        index.wheel("helper", version)
    return UvLab(tmp_path / "my läb")


@pytest.fixture
def upstream(tmp_path):
    def make(name="flow", files=None):
        return Upstream(
            tmp_path / "upstream" / name, files or {"utils.py": f"WHO = {name!r}\n", ".gitignore": "*.pth\n"}
        )

    return make


@pytest.fixture
def flow(lab, upstream):
    """The upstream of a git box that `lab` has added."""
    repo = upstream()
    lab("add", repo.url)
    return repo


@pytest.fixture
def bare_python(tmp_path):
    """An environment of the user's own, with nothing in it."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "conda"], check=True)
    return tmp_path / "conda/bin/python"


@pytest.fixture(
    params=[
        *("current", *pythons.AT_THE_ENDS),
        *(pytest.param(each, marks=pytest.mark.slow) for each in pythons.IN_BETWEEN),
    ]
)
def runtime_python(request):
    if request.param == "current":
        return sys.executable
    return pythons.require(pythons.prepared_python(request.param))


@pytest.fixture
def plain(tmp_path, bare_python, monkeypatch):
    """A lab whose environment is its own, and has nothing in it."""
    monkeypatch.setenv("VENDORBOX_ENV", str(bare_python))
    return Lab(tmp_path / "my läb")


@pytest.fixture
def pinned(plain, upstream):
    """The upstream of a git box that `plain` has added and committed."""
    repo = upstream()
    plain("add", repo.url)
    plain.commit()
    return repo


@pytest.fixture
def with_torch(tmp_path, monkeypatch):
    """A lab on real torch, which builds for the CPU unless it is given a target."""
    monkeypatch.setenv("VENDORBOX_ENV", str(pythons.torch_python()))
    lab = Lab(tmp_path / "my läb")
    lab.append("[targets.laptop]")
    monkeypatch.setenv("VENDORBOX_TARGET", "laptop")
    return lab


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The folder with the earlier release's source."""
    if sys.version_info >= (3, 15):
        pytest.skip("the earlier release does not run on this Python")
    command = ["git", "archive", "--format=zip", RELEASE, "vendorbox", "recipes"]
    archived = subprocess.run(command, cwd=REPOSITORY, capture_output=True)
    if archived.returncode:
        skip_without("history", f"git's history here lacks {RELEASE[:7]}: in a shallow clone, `git fetch --unshallow`")
    folder = tmp_path_factory.mktemp("release")
    zipfile.ZipFile(io.BytesIO(archived.stdout)).extractall(folder)
    return folder
