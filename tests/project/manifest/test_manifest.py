import pytest

from tests.helpers.files import write_tree
from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.document import parse_manifest
from vendorbox.project.manifest.origins import FolderOrigin, GitOrigin
from vendorbox.project.paths import Project

BOX = '[boxes.a]\npath = "a"\n'
CHECK = BOX + '[[boxes.a.smoke]]\nmodel = "m:Net"\n'


def refusal(text, root):
    with pytest.raises(VendorboxError) as caught:
        parse_manifest(text, root)
    assert caught.value.exit_status == 2
    assert caught.value.hint
    return str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[projct]", "did you mean `project`?"),
        ("[project]\nrequirse = []", "did you mean `requires`?"),
        ("[project]\npython = 3.11", 'write python = "3.11"'),
        ('[project]\npython = "2.7"', "from 3.7 on"),
        ('[project]\ntorch = "new"', "project.torch is not a version range"),
        ('[project]\nrequires = "scipy"', 'write requires = ["scipy"]'),
        ('[project]\nrequires = ["--index-url x"]', "not a requirement"),
        ('[project]\nexclude = ["a==1"]', "plain names"),
        ('[targets.a]\nplatform = "linux-x86"', "did you mean `linux-x86_64`?"),
        ('[targets.a]\nmacos = "14"', "does not apply"),
        ('[targets."../a"]', "not a valid name"),
        (BOX + 'root = ["."]', "boxes.a.root is not a known key\nhint: did you mean `roots`?"),
        (BOX + 'roots = ["../b"]', "leaves the box"),
        (BOX + 'roots = ["/b"]', "leaves the box"),
        (BOX + 'git = "https://example.org/a"', "more than one source"),
        (BOX + 'cures = ["torch-sex"]', "did you mean `torch-six`?"),
        (BOX + 'stubs = ["opencv-python"]', "not a module's name"),
        (BOX + 'private = ["NumPy<2"]', "only once"),
        (BOX + 'side-effects = "yes"', '"keep"'),
        (BOX + 'needs = ["b"]', "box `a` needs `b`, which is not a box"),
        (BOX + 'needs = ["b"]\n[boxes.b]\npath = "b"\nneeds = ["a"]', "cycle: a -> b -> a"),
        (BOX + 'rev = "v1"', "applies only to a box from `git`"),
        ("[boxes.a]", "has no source"),
        ('[boxes."../a"]\npath = "a"', "not a valid name"),
        ('[boxes.a-b]\npath = "a"\n[boxes.A_b]\npath = "b"', "too like"),
        ('[boxes.a]\ngit = "--upload-pack=x"', "not a git URL"),
        ('[boxes.a]\ngit = "ext::sh -c x"', "not a git URL"),
        ('[boxes.a]\ngit = "ssh://-oProxyCommand=x/a"', "not a git URL"),
        ('[boxes.a]\ngit = "https://example.org/a"\nrev = "-x"', "not a revision"),
        ('[boxes.a]\narchive = "https://example.org/a.zip"', "sha256"),
        ('[boxes.a]\nrecipe = "lpip"', "did you mean `lpips`?"),
        (BOX + '[boxes.a.smoke]\nmodel = "m:Net"', "write [[boxes.a.smoke]]"),
        (CHECK + 'script = "s.py"', "exactly one of"),
        (CHECK + "inputs = [{ shap = [1] }]", "smoke[0].inputs[0].shap"),
        (CHECK + "inputs = [[{ a = { shape = [1], hi = 2 } }]]", "inputs[0][0].a.hi"),
        (CHECK + "inputs = { shape = [1] }", "one entry for each argument"),
        (CHECK + 'inputs = [{ make = "image" }]', "did you mean `images`"),
        (CHECK + 'inputs = [{ make = "images", height = 1.5 }]', "must be a whole number"),
        (CHECK + 'data."../x" = { make = "coco" }', "inside the box"),
        (CHECK + 'skip = ["optimize"]', "did you mean `optimise`"),
        (CHECK + 'skip = ["import"]', "can be left out are backward"),
        (CHECK + 'reference = "plain"', "MODULE:CALLABLE"),
        (BOX + '[[boxes.a.smoke]]\ncommand = "train.py -e 1"', '["train.py", "-e", "1"]'),
        (BOX + '[[boxes.a.smoke]]\ncommand = ["x"]\nmulti_gpu = true', "only to a `model` or `function` check"),
        (CHECK + 'inputs = [{ shape = [1], dtype = "flaot32" }]', "did you mean `float32`?"),
        (CHECK + "inputs = [{ shape = [1], low = 2, high = 1 }]", "must be above low"),
        (CHECK + 'loss = "cross_entropy"', "needs a target"),
        (CHECK + 'args = [{ a = { _call_ = "Net" } }]', "args[0].a._call_ must be MODULE:CALLABLE"),
        (CHECK + 'kwargs.a = { _call_ = "m:f", kwarg = {} }', "did you mean `kwargs`"),
        (CHECK + "inputs = [{ _tuple_ = [{ shap = [1] }] }]", "inputs[0]._tuple_[0].shap"),
        (CHECK + "args = [{ _tuple_ = 3 }]", "must be a list"),
        (CHECK + "args = [{ _pairs_ = [1] }]", "a list of [key, value]"),
        (CHECK + "args = [{ _none_ = false }]", "can only be true"),
        (CHECK + 'kwargs = { _config_ = "../a.yaml" }', "inside the box"),
        (CHECK + 'method = "a.b"', "a method's name"),
        (CHECK + 'loss = "output.loss"\ntarget = 1', "returns its loss"),
        (BOX + '[[boxes.a.smoke]]\nfunction = "own:build"', "must be FILE:NAME"),
        (BOX + '[[boxes.a.smoke]]\nfunction = "own.py:build"\ninputs = []', "only to a `model` check"),
        (CHECK + "timeout = 0", "positive"),
        (CHECK + CHECK.removeprefix(BOX), "a second time"),
        (BOX + "build = true", "must hold paths or tables"),
        (BOX + 'build = "make.sh"', "list the sources"),
        (BOX + 'build = "../setup.py"', "leaves the box"),
        (BOX + 'build = [{ setup = "setup.py", arg = [] }]', "did you mean `args`"),
        (BOX + 'build = [{ setup = "setup.py", env = { CUDA = 1 } }]', 'write CUDA = "1"'),
        (BOX + 'build = [{ module = "a-b", sources = ["a.c"] }]', "not a module's name"),
        (BOX + 'build = [{ module = "a" }]', "sources is missing"),
        (BOX + 'patches = ["/a.patch"]', "leaves the project"),
        (BOX + 'patches = ["a.patch", "a.patch"]', "twice"),
        (BOX + 'torch = "==1.3.1"', 'add isolation = "process"'),
        (BOX + 'isolation = "thread"', 'write "process" or "none"'),
        (BOX + 'isolation = "process"\ndevice = "cuda"', 'write "cpu"'),
        (BOX + 'isolation = "process"\npython = "3.6"', "3.7"),
        (BOX + 'needs = ["b"]\n[boxes.b]\npath = "b"\nisolation = "process"', "runs in a process of its own"),
        (BOX + 'files.w = { url = "https://example.org/w" }', "files.w.sha256 must be"),
        (BOX + 'files.w = { url = "https://example.org/w", to = "../w" }', "leaves the box"),
        (BOX + 'files.w = { url = "https://example.org/w", to = "weights/" }', "with the file's name"),
        (BOX + 'files.w = { url = "https://me:secret@example.org/w" }', "~/.netrc"),
        ("<<<<<<< HEAD\n", "merge conflict"),
    ],
)
def test_error_names_the_key_and_the_way_out(text, said, tmp_path):
    assert said in refusal(text, tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_manifest_as_windows_saves_it(encoding, tmp_path):
    (tmp_path / "vendorbox.toml").write_bytes('# größe\r\n[boxes.a]\r\npath = "ä"\r\n'.encode(encoding))
    assert Project(tmp_path).read_manifest().boxes["a"].origin == FolderOrigin("ä")


def test_tensor_defaults(tmp_path):
    text = CHECK + 'inputs = [{ shape = [2] }, { shape = [], dtype = "int64" }, { shape = [1], low = 5 }]'
    inputs = parse_manifest(text, tmp_path).boxes["a"].checks[0].inputs
    assert [tuple(each.options.values()) for each in inputs] == [
        ([2], "float32", 0, 1),
        ([], "int64", 0, 2),
        ([1], "float32", 5, 6),
    ]


def test_keys_of_a_box_override_its_recipe(tmp_path):
    recipe = (
        'git = "https://example.org/r"\nrev = "v1"\nroots = ["lib"]\naliases = ["alias"]\n[[smoke]]\nscript = "c.py"'
    )
    write_tree(tmp_path, {"recipes/r/recipe.toml": recipe})
    text = """
        boxes.fork = { recipe = "alias", git = "https://example.org/fork" }
        boxes.local = { recipe = "r", path = "here", smoke = [{ script = "c.py" }] }
    """
    fork, local = parse_manifest(text, tmp_path).boxes.values()
    assert (fork.origin, fork.roots) == (GitOrigin("https://example.org/fork", "v1"), ("lib",))
    assert fork.checks[0].script == tmp_path / "recipes/r/c.py"
    assert (local.origin, local.checks[0].script) == (FolderOrigin("here"), tmp_path / "c.py")


def test_error_in_a_recipe_names_its_file(tmp_path):
    write_tree(tmp_path, {"recipes/r/recipe.toml": 'pypi = "r==1"\nlicense = "MIT"'})
    said = refusal('[boxes.a]\nrecipe = "r"', tmp_path)
    assert "recipes/r/recipe.toml: license" in said
    assert "`licence`" in said


def test_dependencies_that_setuptools_reads_from_a_file(tmp_path):
    pyproject = """
        project = { name = "lab", dynamic = ["dependencies"] }
        tool.setuptools.dynamic.dependencies.file = "requirements.txt"
    """
    write_tree(tmp_path, {"pyproject.toml": pyproject, "requirements.txt": "# ours\nscipy>=1  # why\n\n"})
    assert list(map(str, parse_manifest("", tmp_path).pyproject.requirements.requires)) == ["scipy>=1"]


@pytest.mark.parametrize(
    ("pyproject", "said"),
    [
        ('project = { name = "lab", dynamic = ["dependencies"] }', "leaves the dependencies to code"),
        ('project = { name = "lab", requires-python = ">=3.12" }', "pyproject.toml requires >=3.12"),
    ],
)
def test_pyproject_that_contradicts_the_manifest(pyproject, said, tmp_path):
    assert said in refusal('project.python = "3.11"', write_tree(tmp_path, {"pyproject.toml": pyproject}))
