"""The tables of moved names, and which copy of a library a box gets such a name from."""

import pkgutil
import subprocess

import pytest
from uv import find_uv_bin

from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.runtime.cures.moves.by_import import WHICH_EXIST, ask
from tests.runtime.cures.moves.libraries import LIBRARIES
from tests.runtime.test_api import plain_python
from vendorbox.runtime import cures
from vendorbox.runtime.cures import moved_names
from vendorbox.runtime.cures.syntax.source import Source

TABLES = {each.name for each in pkgutil.iter_modules(moved_names.__path__)}
NET = """
    import timm.models.layers.helpers
    from timm.models.layers.helpers import to_2tuple
    def later():
        from timm.models.layers.helpers import to_2tuple
        return to_2tuple()
    def result():
        return to_2tuple(), later(), timm.models.layers.helpers.to_2tuple()
    def lacking():
        from timm.models.layers.helpers import to_9tuple
    def failing():
        from timm.models.layers.drop import DropPath
"""
# It imports itself in a circle, by the names that have since moved, and one module is there for its effect alone.
OLD = {
    "timm/__init__.py": "import timm.models.layers.mlp\nfrom timm.models.layers.helpers import to_2tuple",
    "timm/models/__init__.py": "SEEN = []",
    "timm/models/layers/__init__.py": "",
    "timm/models/layers/mlp.py": "from timm.models import SEEN\nSEEN.append('old')",
    "timm/models/layers/helpers.py": "import timm.models.layers.helpers as me, timm\n"
    "def to_2tuple(): return timm.models.SEEN[0]",
    "timm/models/layers/drop.py": "import not_installed",
    "timm/layers/__init__.py": "",
    "timm/layers/helpers.py": "def to_2tuple(): return 'a namesake'",
}


def laid_out_as_today(answer):
    files = dict.fromkeys(("timm/__init__.py", "timm/models/__init__.py", "timm/layers/__init__.py"), "")
    return files | {"timm/layers/helpers.py": f"def to_2tuple(): return {answer!r}"}


def test_each_box_gets_the_name_from_its_own_copy_of_the_library(lab, index):
    for version, files in (("0.3", OLD), ("0.9", laid_out_as_today("private")), ("1.0", laid_out_as_today("shared"))):
        index.wheel("timm", version, [], files)
    boxes = {"shared": "", "old": 'private = ["timm==0.3"]', "private": 'private = ["timm==0.9"]'}
    boxes["needed"] = 'needs = ["fork"]'
    manifest = '[project]\ntorch = "==2.14.1"\nrequires = ["timm"]\n[boxes.fork]\npath = "fork"\n'
    manifest += "".join(
        f'[boxes.{box}]\npath = "net"\ncures = ["timm-moved"]\n{rest}\n'.replace("net", box)
        for box, rest in boxes.items()
    )
    lab.write({"vendorbox.toml": manifest, **{f"{box}/net.py": NET for box in boxes}})
    lab.write({f"fork/{name}": text for name, text in laid_out_as_today("needed").items()})
    lab("sync")
    code = f"""
        import vendorbox
        nets = [vendorbox.load(box, "net") for box in {list(boxes)}]
        for net in nets:
            print(*net.result())
        for work in (nets[0].lacking, nets[1].lacking, nets[1].failing):
            try:
                work()
            except ImportError as error:
                print(str(error).splitlines()[0])
    """
    assert lab.python(code).splitlines() == [
        *(f"{box} {box} {box}" for box in boxes),
        "No module named 'timm.models.layers.helpers'",
        "cannot import name 'to_9tuple' from 'timm.models.layers.helpers'",
        "No module named 'not_installed'",
    ]


@pytest.mark.torch
@pytest.mark.slow
def test_a_compiled_function_does_not_get_another_copys_name(tmp_path):
    net = """
        import timm
        def by_attribute(x):
            return x * timm.models.layers.helpers.to_2tuple()
        def by_import(x):
            from timm.models.layers.helpers import to_2tuple
            return x * to_2tuple()
    """
    write_tree(tmp_path, {"vendorbox.toml": '[boxes.own]\npath = "own"\ncures = ["timm-moved"]', "own/net.py": net})
    write_tree(tmp_path / "own", laid_out_as_today(7))
    write_tree(tmp_path, laid_out_as_today(1))
    code = """
        import timm, torch, vendorbox
        net = vendorbox.load("own", "net")
        print(*(int(torch.compile(each, backend="eager")(torch.ones(1))) for each in (net.by_attribute, net.by_import)))
    """
    assert plain_python(pythons.torch_python(), tmp_path, "-c", code) == "7 7"


def test_every_row_has_a_cure_and_leads_to_no_other_row():
    for library in (*TABLES - {"stdlib"}, *moved_names.STANDARD):
        rows = moved_names.moved_in(library)
        assert rows, library
        assert not rows.keys() & rows.values()
        assert not [name for name in rows if name.replace(".", "__").replace("__", ".") != name]
        text = "\n".join(f"import {name} as it" for name in rows)
        source = Source(text)
        repaired = {
            each.name for cure in cures.CURES.values() if "#moved-names" in cure.summary for each in cure.detect(source)
        }
        assert repaired == rows.keys()


@pytest.mark.parametrize(
    "name",
    [
        "transformers.AdamW",  # torch's has another `eps`, and decays weights by default
        "transformers.optimization.AdamW",
        "transformers.modeling_bert.BertModel",  # today's returns no tuple, and ignores `head_mask`
        "huggingface_hub.cached_download",
        "skimage.measure.compare_ssim",  # `structural_similarity` ignores `multichannel`
        "networkx.to_scipy_sparse_matrix",  # `*` means another thing for an array
        "mmcv.Config",
    ],
)
def test_a_successor_that_does_something_else_is_not_put_in(name):
    text = "from {} import {}".format(*name.rsplit(".", 1))
    assert cures.apply([id for id in cures.CURES if id.endswith("-moved")], text) == text


@pytest.mark.torch
@pytest.mark.index
@pytest.mark.slow
def test_todays_releases_have_the_new_names(tmp_path, monkeypatch):
    libraries = TABLES.intersection(LIBRARIES) - {"torch", "numpy"}
    wanted = [LIBRARIES[each].distribution.replace("mmcv", "mmcv-lite") for each in libraries]
    (tmp_path / "excluded.txt").write_text("torch\ntorchvision\nnumpy\n")
    options = [
        "--python",
        pythons.torch_python(),
        "--target",
        tmp_path / "site",
        "--excludes",
        tmp_path / "excluded.txt",
    ]
    subprocess.run([find_uv_bin(), "--quiet", "pip", "install", *options, *wanted], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    places = {place for library in libraries for place in moved_names.moved_in(library).values()}
    assert places.difference(ask(pythons.torch_python(), WHICH_EXIST, sorted(places))) == set()
