import json
import subprocess

import pytest
from uv import find_uv_bin

from tests.helpers import pythons
from tests.helpers.lab import Lab
from vendorbox.runtime.layout import PRIVATE_RECORD

TRAIN = "import timm, helper\ndef late():\n    import timm.layers\n    return timm.layers.VERSION, helper.__version__"
VERSIONS = """
    import vendorbox, timm
    print(timm.VERSION, *(vendorbox.load(box, "train:late")() for box in ("old", "new")))
"""
EXPECTED = "1.0 ('0.3', '1.0') ('1.0', '2.0')"


@pytest.fixture
def project(lab, index):
    for version, needs in (("0.3", "helper<2"), ("1.0", "helper")):
        files = {"timm/__init__.py": "from timm.layers import VERSION", "timm/layers.py": f"VERSION = {version!r}"}
        index.wheel("timm", version, [needs, "torch", "common"], files)
    for name, version in [("helper", "1.0"), ("helper", "2.0"), ("common", "1.0"), ("rare", "1.0")]:
        index.wheel(name, version)
    manifest = """
        [project]
        torch = "==2.14.1"
        requires = ["timm"]
        [boxes.new]
        path = "new"
        [boxes.old]
        path = "old"
        private = ["timm==0.3"]
    """
    lab.write({"vendorbox.toml": manifest, "old/train.py": TRAIN, "new/train.py": TRAIN})
    return lab


def test_two_versions_in_one_process_and_only_the_difference_is_locked(project, index, tmp_path):
    project("sync")
    private = project.lock["sets"][1]
    assert (private["kind"], private["box"], private["torch"]) == ("private", "old", "2.14.1+cu130")
    assert [(each["name"], each["version"]) for each in private["packages"]] == [("helper", "1.0"), ("timm", "0.3")]
    assert project.python(VERSIONS) == EXPECTED
    assert "$ /" not in project("sync", "-v").stderr

    project.git("init", "--quiet")
    project.commit()
    index.wheel("helper", "1.5")
    clone = project.clone(tmp_path / "clone")
    clone("sync", "--locked")
    assert clone.python(VERSIONS) == EXPECTED


def test_private_package_is_seen_by_its_box_alone(project):
    project.edit("vendorbox.toml", '"timm==0.3"', '"rare"')
    project.edit("vendorbox.toml", 'path = "new"', 'path = "new"\nneeds = ["old"]')
    project("sync")
    code = """
        import importlib.util, vendorbox
        print(vendorbox.load("old", "rare:__version__"), importlib.util.find_spec("rare"))
        with vendorbox.use("new"):
            print(importlib.util.find_spec("rare"))
    """
    assert project.python(code) == "1.0 None\nNone"


def test_changes_need_a_sync_and_leave_nothing_behind(project):
    project("sync")
    project.edit("vendorbox.toml", '"timm==0.3"', '"timm==0.3", "rare"')
    assert "private packages of box `old`" in project.refuses("sync", "--locked")
    assert "vendorbox sync" in project("run", "python", "-c", "import vendorbox; vendorbox.use('old')", status=1).stderr
    project("remove", "old")
    assert len(project.lock["sets"]) == 1
    assert not list(project.root.glob(".vendorbox/private/*/*"))


def test_private_package_that_cannot_be(project, index):
    index.wheel("needy", "1.0", ["torch>=2.16"])
    project.edit("vendorbox.toml", '"timm==0.3"', '"needy"')
    assert "the environment allows only torch==2.14.1" in project.refuses("lock")
    for version in ("1.26.4", "2.0.0"):
        index.wheel("numpy", version)
    index.wheel("dated", "1.0", ["numpy<2"])
    project.edit("vendorbox.toml", '"needy"', '"dated==1.0"')
    project.edit("vendorbox.toml", '["timm"]', '["numpy>=2"]')
    said = project.refuses("lock")
    assert "cannot have a private dated==1.0: it does not fit the environment's NumPy" in said
    assert 'constraints = ["dated==1.0"]' in said


def test_with_an_existing_environment(project, index, bare_python):
    subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", bare_python, "timm"], check=True)
    said = project("run", "--env", bare_python, "python", "-c", "import vendorbox; vendorbox.use('old')", status=1)
    assert "vendorbox sync" in said.stderr
    index.requests.clear()
    project("smoke", "--env", bare_python, status=1)  # it syncs, and then finds only scripts
    assert {path.split("/")[1] for path in index.requests} == {"timm", "helper"}  # whose version does not fit
    assert project.python(VERSIONS, VENDORBOX_ENV=str(bare_python)) == EXPECTED


def test_a_record_with_the_whole_version_of_python_is_current(project, index, bare_python):
    """The first release wrote it so with --env, and its snapshots hold such records."""
    project("sync", "--env", bare_python)
    (file,) = project.root.glob(f".vendorbox/**/old/{PRIVATE_RECORD}")
    record = json.loads(file.read_text())
    for python, is_current in ((f"{record['python']}.4", True), ("3.6.4", False)):
        file.write_text(json.dumps(record | {"python": python}))
        index.requests.clear()
        project("sync", "--env", bare_python)
        assert json.loads(file.read_text())["python"] == (python if is_current else record["python"])
        assert (index.requests == []) == is_current


KIT = {
    "kit/__init__.py": """
import importlib.metadata, logging, frame
assert importlib.metadata.version(__name__) == "LEVEL"
logging.getLogger("kit").setLevel(LEVEL)
log = logging.getLogger(__name__ + ".part")
Message = type("Message", (), {"__module__": "kit"})
stored = __name__
assert stored.startswith(("kit", "other.")) and stored in ("kit", "kit.part")
def build():
    if not hasattr(frame.Module, "smart"):
        def smart(self):
            return LEVEL
        frame.Module.smart = smart
    if not hasattr(frame.Module, "native"):
        def native(self):
            return "made up"
        frame.Module.native = native
    return frame.Module().smart(), frame.Module().native(), log.getEffectiveLevel()
""",
    "space/kit.py": "VALUE = LEVEL",
}
FRAME = {
    "frame/__init__.py": "class Module:\n    def native(self):\n        return 'native'",
    "frame/board.py": "import board",
    "frame/optional.py": "try:\n    import board\nexcept ImportError:\n    board = None",
    "space/frame.py": "VALUE = 'frame'",
    "pkg_resources.py": "import sys\nPATH = sys.path[:]",
}


@pytest.mark.slow
def test_what_two_copies_would_otherwise_share(project, index):
    for level in ("10", "20"):
        index.wheel("kit", level, ["frame"], {path: text.replace("LEVEL", level) for path, text in KIT.items()})
    index.wheel("frame", "1.0", files=FRAME)
    index.wheel("board", "1.0")
    project.edit("vendorbox.toml", '"timm==0.3"', '"kit==10", "board"')
    project.edit("vendorbox.toml", '["timm"]', '["kit"]')
    project("sync")
    code = """
        import functools, importlib.util, pickle, kit, pkg_resources, space.kit, vendorbox
        load = functools.partial(vendorbox.load, "old")
        old = load("kit")
        assert [kit.build(), old.build(), kit.build()] == [(each, "native", each) for each in (20, 10, 20)]
        assert all(type(pickle.loads(pickle.dumps(each.Message()))) is each.Message for each in (kit, old))
        assert (space.kit.VALUE, load("space.kit:VALUE"), load("space.frame:VALUE")) == (20, 10, "frame")
        private = vendorbox.box("old").private_folder
        assert private in load("pkg_resources:PATH") and private not in pkg_resources.PATH
        assert load("frame.optional:board") is None and load("frame.board:board") is load("board")
        print(importlib.util.find_spec("board"))
    """
    assert project.python(code) == "None"


@pytest.mark.torch
@pytest.mark.slow
def test_two_copies_register_one_datapipe(lab, index):
    pipe = """
from torch.utils.data import IterDataPipe, functional_datapipe
@functional_datapipe("stamped")
class Stamped(IterDataPipe):
    version = {}
    def __init__(self, source): pass
def stamp():
    return IterDataPipe().stamped().version
"""
    index.wheel("graphs", "1", files={"graphs.py": pipe.format(1)})
    manifest = '[boxes.old]\npath = "old"\nprivate = ["graphs"]'
    lab.write({"vendorbox.toml": manifest, "old/net.py": "", "graphs.py": pipe.format(2)})
    lab("sync", "--env", pythons.torch_python())
    for imports in ("import graphs; old = load('old', 'graphs')", "old = load('old', 'graphs'); import graphs"):
        code = f"from vendorbox import load; {imports}; print(old.stamp(), graphs.stamp())"
        assert lab.python(code, VENDORBOX_ENV=str(pythons.torch_python())) == "1 2"


@pytest.mark.torch
@pytest.mark.index
@pytest.mark.slow
def test_timm_0_3_2_beside_the_newest(tmp_path):
    lab = Lab(tmp_path / "lab")
    manifest = """
        [boxes.new]
        path = "new"
        [boxes.old]
        path = "old"
        private = ["timm==0.3.2"]
        cures = ["torch-six", "torch-jit-script"]
    """
    net = "import timm\ndef build():\n    return timm.create_model('efficientnet_b0', num_classes=10)"
    script = """
        import pickle, timm, torch, vendorbox
        old, new = (vendorbox.load(box, "net") for box in ("old", "new"))
        assert old.timm.__version__ == "0.3.2" and new.timm is timm and timm.__version__ >= "1"
        for model in (old.build(), new.build()):
            model = pickle.loads(pickle.dumps(model))
            model(torch.rand(2, 3, 64, 64)).square().mean().backward()
            assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
        assert not hasattr(torch, "_six")
    """
    lab.write({"vendorbox.toml": manifest, "old/net.py": net, "new/net.py": net, "both.py": script})
    lab("sync", "--env", pythons.torch_python())
    lab("run", "--env", pythons.torch_python(), "both.py")


@pytest.mark.torch
@pytest.mark.index
@pytest.mark.slow
def test_two_releases_of_transformers_with_their_tokenizers(tmp_path):
    """Both are private, since the environment with torch is shared by all tests."""
    lab = Lab(tmp_path / "lab")
    manifest = """
        [boxes.new]
        path = "new"
        private = ["transformers>=5"]
        [boxes.old]
        path = "old"
        private = ["transformers==4.55.4"]
    """
    net = """
        import importlib.metadata, tokenizers, transformers
        def build():
            for package in (tokenizers, transformers):
                assert importlib.metadata.version(package.__name__) == package.__version__
            trained = tokenizers.Tokenizer(tokenizers.models.BPE())
            trained.train_from_iterator(["ab ab"], tokenizers.trainers.BpeTrainer(show_progress=False))
            config = transformers.BertConfig(vocab_size=9, hidden_size=12, num_hidden_layers=1, intermediate_size=4)
            tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=trained)
            return tokenizer, transformers.AutoModel.from_config(config)
    """
    script = """
        import pickle, vendorbox
        for box in ("new", "old"):
            net = vendorbox.load(box, "net")
            tokenizer, model = pickle.loads(pickle.dumps(net.build()))
            assert type(model) is net.transformers.BertModel
            assert type(tokenizer.backend_tokenizer) is net.tokenizers.Tokenizer
            model(tokenizer("ab", return_tensors="pt").input_ids).pooler_output.sum().backward()
        assert net.transformers.__version__ == "4.55.4"
    """
    lab.write({"vendorbox.toml": manifest, "old/net.py": net, "new/net.py": net, "both.py": script})
    lab("sync", "--env", pythons.torch_python())
    lab("run", "--env", pythons.torch_python(), "both.py")
