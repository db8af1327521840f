"""A synced project with one of everything, for the commands that hand a project on."""

import hashlib

from tests.helpers.files import write_tree

TRAIN = """
    import json, helper, mine, vendorbox
    with vendorbox.use("flow"):
        import net
    seen = [mine.WHO, helper.__version__, net.WHO, net.timm.__version__, net.Mapping.__name__]
    flow = vendorbox.box("flow")
    seen += [(flow.path / "ckpt/a.pth").read_text(), flow.file("weights").read_text(), flow.file("stats").read_text()]
    print(*seen, *(vendorbox.load(box, "utils:WHO") for box in ("flow", "released", "shared")))
"""
SEEN = "lab 1.0 patched 0.3 Mapping w w s flow released shared"
NET = "import timm\nfrom collections import Mapping\nWHO = 'upstream'\n"
PATCH = """\
--- a/net.py
+++ b/net.py
@@ -2,2 +2,2 @@
 from collections import Mapping
-WHO = 'upstream'
+WHO = 'patched'
"""
MIT = "Permission is hereby granted, free of charge, to any person\n"
MANIFEST = """
    [project]
    requires = ["helper", "timm"]
    [boxes.flow]
    git = "{url}"
    patches = ["patches/flow/01.patch"]
    private = ["timm==0.3"]
    cures = ["stdlib-moved"]
    files.weights = {{ url = "{served}/w", sha256 = "{w}", to = "ckpt/a.pth" }}
    files.stats = {{ url = "{served}/s", sha256 = "{s}" }}
    [boxes.released]
    pypi = "released==1.0"
    [boxes.shared]
    path = "../common"
"""


def make_busy(lab, index, upstream):
    """Gives the upstream of box `flow`."""
    for name, version in [("helper", "1.0"), ("timm", "0.3"), ("timm", "1.0")]:
        index.wheel(name, version)
    index.wheel("released", "1.0", files={"utils.py": "WHO = 'released'\n", "released-1.0.dist-info/LICENSE": MIT})
    files = {
        "net.py": NET,
        "utils.py": "WHO = 'flow'\n",
        "LICENSE": MIT,
        ".gitignore": "*.pth\n",
        "a.bin": "x" * (5 << 20),
    }
    repo = upstream("flow", files)
    write_tree(lab.root.parent / "common", {"utils.py": "WHO = 'shared'\n"})
    hashes = {name: hashlib.sha256(name.encode()).hexdigest() for name in "ws"}
    write_tree(index.folder, {name: name for name in hashes})
    lab.write(
        {
            "vendorbox.toml": MANIFEST.format(url=repo.url, served=index.url, **hashes),
            "train.py": TRAIN,
            "mine.py": "WHO = 'lab'\n",
        }
    )
    lab.write({".gitignore": "data/\nlocal.py\n__pycache__/\n", "data/a.txt": "data", "local.py": "TOKEN = 1\n"})
    (lab.root / "patches/flow").mkdir(parents=True)
    (lab.root / "patches/flow/01.patch").write_text(PATCH)
    lab("sync")
    lab.commit()
    return repo
