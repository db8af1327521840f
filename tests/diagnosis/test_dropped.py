"""A library is named for what it has dropped, and for nothing else. The logs are model-labelled."""

import subprocess
import sys

import pytest

from tests.helpers.files import write_tree
from vendorbox.diagnosis import explain_text

SITE = "/env/lib/python3.11/site-packages"
REFUSES = "TypeError: {}() got an unexpected keyword argument '{}'"


def log_of(error, *frames):
    """Each frame is `FILE FUNCTION CODE`, with `@` for the packages folder."""
    rows = (frame.split(" ", 2) for frame in frames)
    quoted = "".join(f'  File "{file}", line 7, in {function}\n    {code}\n' for file, function, code in rows)
    return f"Traceback (most recent call last):\n{quoted}{error}\n".replace("@", SITE)


def own(code):
    return f"/lab/flow/fit.py main {code}"


DROPPED = {
    "gridkit lacks gridkit.ops.warp.": [
        "ImportError: cannot import name 'warp' from 'gridkit.ops' (@/gridkit/ops.py)",
        own("from gridkit.ops import warp"),
    ],
    "gridkit lacks gridkit.warp.": [
        "ImportError: cannot import name 'warp' from 'gridkit' (/lab/.vendorbox/private/gpu/flow/gridkit/__init__.py)"
    ],
    "gridkit lacks gridkit.blend.": [
        r"ImportError: cannot import name 'blend' from 'gridkit' (C:\My Env\Lib\site-packages\gridkit\__init__.py)"
    ],
    "pytorch_lightning lacks the module pytorch_lightning.metrics.": [
        "ModuleNotFoundError: No module named 'pytorch_lightning.metrics'",
        own("import pytorch_lightning.metrics"),
    ],
    "gridkit lacks gridkit.random.Key, which paint asks for": [
        "AttributeError: module 'gridkit.random' has no attribute 'Key'",
        own("import paint"),
        "@/paint/keys.py <module> Key = random.Key",
        "@/gridkit/_old.py getattr raise AttributeError(text)",
    ],
    "networkx lacks networkx.from_numpy_matrix.": [
        "AttributeError: module 'networkx' has no attribute 'from_numpy_matrix'. Did you mean: 'from_numpy_array'?",
        own("nx.from_numpy_matrix(a)"),
    ],
    "transformers lacks transformers.CLIPExtractor.": [
        "AttributeError: module transformers has no attribute CLIPExtractor. Did you mean: 'CLAPExtractor'?",
        own("transformers.CLIPExtractor()"),
        "@/transformers/utils/import_utils.py __getattr__ raise AttributeError(text)",
    ],
    "pytorch_lightning lacks Trainer.add_argparse_args.": [
        "AttributeError: type object 'Trainer' has no attribute 'add_argparse_args'",
        own("parser = pl.Trainer.add_argparse_args(parser)"),
    ],
    "gridkit lacks the argument `gpus` of Runner().": [
        REFUSES.format("__init__", "gpus"),
        own("runner = Runner("),
        "@/gridkit/defaults.py with_defaults return fn(self, **kwargs)",
    ],
    "pandas lacks the argument `squeeze` of read_csv().": [
        REFUSES.format("read_csv", "squeeze"),
        own("pd.read_csv(path, squeeze=True)"),
    ],
    "A library that paint calls lacks the argument `proxies` of Client()": [
        REFUSES.format("Client.__init__", "proxies"),
        "@/paint/web.py connect return Client(proxies=proxies)",
    ],
    "gridkit lacks gridkit.core.rules, which paint asks for": [
        "AttributeError: gridkit.core.rules was removed in GridKit v0.4.",
        "@/paint/a.py <module> core.rules",
        "@/gridkit/_old.py getattr raise AttributeError(text)",
    ],
    "scipy lacks scipy.interp.": ["AttributeError: module 'scipy' has no attribute 'interp'"],
}
NOT_DROPPED = [
    ["ImportError: cannot import name 'warp' from 'flowkit' (/lab/flowkit/__init__.py)", own("import x")],
    ["ImportError: cannot import name 'warp' from 'timm' (/lab/flow/timm/__init__.py)", own("import x")],
    ["ImportError: cannot import name 'warp' from 'gridkit' (unknown location)", own("import x")],
    [
        "ImportError: cannot import name 'a' from 'gridkit.b' (@/gridkit/b.py)",
        "@/gridkit/c.py <module> from .b import a",
    ],
    ["ImportError: cannot import name 'wrap' from 'gridkit' (@/gridkit/__init__.py). Did you mean: 'Wrap'?"],
    ["ModuleNotFoundError: No module named 'flowkit.io'", own("import flowkit.io")],
    ["ModuleNotFoundError: No module named 'mmseg.mine'", "/lab/seg/mmseg/apis.py <module> import mmseg.mine"],
    ["AttributeError: module 'cv2' has no attribute 'imraed'. Did you mean: 'imread'?", own("cv2.imraed(p)")],
    ["AttributeError: module 'PIL' has no attribute 'Image'", own("PIL.Image.open(p)")],
    ["AttributeError: module 'vendorbox.boxes.flow.timm' has no attribute 'x'", own("timm.x")],
    ["AttributeError: 'NoneType' object has no attribute 'shape'", "@/gridkit/a.py warp image.shape"],
    [
        "AttributeError: 'DataFrame' object has no attribute 'label'",
        own("rows.label"),
        "@/pandas/a.py __getattr__ pass",
    ],
    [REFUSES.format("Net.__init__", "depth"), own("Net(depth=3)")],
    [REFUSES.format("Linear.__init__", "size"), own("nn.Linear(size=3)")],
    [REFUSES.format("Net.__init__", "depth"), own("instantiate(c)"), "@/hydra/a.py call return target(**kwargs)"],
    [REFUSES.format("sample", "steps"), own("sample(steps=3)"), "@/torch/a.py wrap return func(*args, **kwargs)"],
    [REFUSES.format("Mine.step", "closure"), "@/gridkit/loop.py run optimizer.step(closure=closure)"],
    [REFUSES.format("Net.forward", "mask"), "@/gridkit/loop.py run model.forward(mask=mask)"],
    ["ValueError: sample 3 was removed from the index", own("check()")],
]


@pytest.mark.parametrize("said", DROPPED)
def test_library_is_named(said):
    finding = explain_text(log_of(*DROPPED[said]))
    assert finding.cause == "removed-python-api"
    assert said in finding.meaning
    assert "vendorbox smoke --fix" in finding.fix


@pytest.mark.parametrize("log", NOT_DROPPED, ids=lambda log: log[0])
def test_library_is_not_blamed(log):
    assert explain_text(log_of(*log)) is None


LIBRARY = """
class Cache:
    def __init__(self, size=1): pass
def resample(image): pass
"""
SCRIPTS = {
    "import gridkit.old": "gridkit lacks the module gridkit.old",
    "import gridkit as gk\ngk.warp": "gridkit lacks gridkit.warp",
    "from gridkit import Cache\nCache().seen": "gridkit lacks Cache.seen",
    "from gridkit import Cache\nCache(depth=2)": "gridkit lacks the argument `depth` of Cache()",
    "from gridkit import resample\nresample(0, order=1)": "gridkit lacks the argument `order` of resample()",
    "from gridkit import resampel": None,
    "import gridkit\ngridkit.tools": None,
    "from mine import Cache\nCache(depth=2)": None,
    "import timm\ntimm.create": None,
    "class Cache:\n    def __init__(self): pass\nCache(depth=2)": None,
}


@pytest.mark.parametrize("code", SCRIPTS)
def test_files_on_this_machine_tell_whose_a_name_is(tmp_path, code):
    site = ".venv/lib/python3/site-packages"
    files = {f"{site}/gridkit/__init__.py": LIBRARY, f"{site}/gridkit/tools.py": "", "flow/mine.py": LIBRARY}
    write_tree(tmp_path, {**files, "flow/timm.py": "", "flow/fit.py": code})
    command = [sys.executable, "-S", tmp_path / "flow/fit.py"]
    log = subprocess.run(command, env={"PYTHONPATH": str(tmp_path / site)}, capture_output=True, text=True).stderr
    finding = explain_text(log)
    assert "Error" in log
    assert SCRIPTS[code] in finding.meaning if SCRIPTS[code] else finding is None
