"""What the lab's pyproject.toml comes to, before uv is asked."""

import pytest

from tests.helpers.files import write_tree
from tests.helpers.packages import project_table
from vendorbox.environment.resolving.request import request_for, url_to_fetch
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Package
from vendorbox.project.manifest.document import parse_manifest
from vendorbox.project.manifest.pyproject import parts_asked_for, read_pyproject
from vendorbox.project.manifest.targets import Target
from vendorbox.project.selection import Selection

LISTED = 'tool.setuptools.dynamic.dependencies.file = "requirements.txt"\n' + project_table("lab", None)
HERE = "file://${PROJECT_ROOT}"


def request(root, pyproject, platform="linux-x86_64", files=()):
    write_tree(root, {"pyproject.toml": pyproject, **dict(files)})
    return request_for(parse_manifest('project.python = "3.11"', root), Target("t", platform), None)


def with_source(source, more=""):
    return project_table("lab", ["a[x]>=1"], f"{more}\n[tool.uv.sources]\na = {source}")


def test_project_that_uses_none_of_it_asks_for_nothing_more(tmp_path):
    more = """
        [dependency-groups]
        dev = ["vendorbox"]
        [tool.uv.sources]
        torch = [{ index = "cpu", marker = "sys_platform == 'linux'" }]
        [[tool.uv.index]]
        name = "cpu"
        url = "https://example.invalid/cpu"
    """
    asked = request(tmp_path, project_table("lab", ["SciPy>=1; os_name == 'nt'", "torch>=2"], more))
    assert asked.requires == ('scipy>=1; os_name == "nt"', "torch", "torch>=2")
    assert asked.overrides + asked.optional + asked.conflicts + asked.sources == ()


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ('{ git = "https://me:token@h.invalid/a", tag = "v1" }', "git+https://h.invalid/a@v1"),
        ('{ git = "ssh://git@h.invalid/a.git", rev = "abc123" }', "git+ssh://git@h.invalid/a.git@abc123"),
        (
            '{ git = "https://h.invalid/a", branch = "x/y", subdirectory = "p" }',
            "git+https://h.invalid/a@x/y#subdirectory=p",
        ),
        ('{ url = "https://h.invalid/a.zip", subdirectory = "p" }', "https://h.invalid/a.zip#subdirectory=p"),
        ('{ path = "./x/../my libs/a/" }', f"{HERE}/my%20libs/a"),
        ('{ path = "ROOT/my libs/a" }', f"{HERE}/my%20libs/a"),
    ],
)
def test_source_becomes_a_url_with_no_login_and_no_path_of_this_machine(tmp_path, source, line):
    pyproject = with_source(source.replace("ROOT", str(tmp_path)))
    assert request(tmp_path, pyproject, files={"my libs/a/setup.py": ""}).requires == (f"a[x] @ {line}", "torch")


def test_login_of_a_git_source_is_found_again_for_the_locked_commit(tmp_path):
    pyproject = with_source('{ git = "https://me:token@h.invalid/a", tag = "v1" }')
    write_tree(tmp_path, {"pyproject.toml": pyproject, "vendorbox.toml": ""})
    locked = Package("a", None, None, "git+https://h.invalid/a@abc#subdirectory=p")
    assert url_to_fetch(locked, tmp_path) == "git+https://me:token@h.invalid/a@abc#subdirectory=p"


def test_markers_choose_the_source_for_each_target(tmp_path):
    pyproject = with_source("""[
        { path = "a", marker = "sys_platform == 'linux'" },
        { url = "https://h.invalid/a.whl", marker = "sys_platform == 'darwin'" },
    ]""")
    files = {"a/pyproject.toml": project_table("a", ["b"], '[project.optional-dependencies]\nX = ["c"]\ny = ["d"]')}
    asked = [
        request(tmp_path, pyproject, each, files).requires for each in ("linux-x86_64", "macos-arm64", "windows-x86_64")
    ]
    assert asked == [
        (f"a[x] @ {HERE}/a", "b", "c", "torch"),
        ("a[x] @ https://h.invalid/a.whl", "torch"),
        ("a[x]>=1", "torch"),
    ]


def test_source_for_one_extra(tmp_path):
    more = '[project.optional-dependencies]\ncpu = ["a"]\ngpu = ["a"]\nall = ["lab[gpu]", "b"]\n'
    more += '[tool.uv.sources]\na = [{ url = "https://h.invalid/a.whl", extra = "gpu" }]'
    assert request(tmp_path, project_table("lab", [], more)).optional == (
        "extra:all a @ https://h.invalid/a.whl",
        "extra:all b",
        "extra:cpu a",
        "extra:gpu a @ https://h.invalid/a.whl",
    )


def test_lines_of_a_requirements_file(tmp_path):
    listing = """
        -e .
        -e ./libs/a[x]  # ours
        --editable=libs/b
        c @ file:libs/c
        ./wheels/d_e-1.0-py3-none-any.whl
        -e git+https://h.invalid/f@v1#egg=f&subdirectory=p
        -r more/base.txt
    """
    files = {
        "requirements.txt": listing,
        "more/base.txt": "g==1 \\\n    --hash=sha256:00\n-r ../requirements.txt\n",
        "libs/a/pyproject.toml": project_table("a"),
        "libs/b/setup.py": "import setuptools\nsetuptools.setup(name='B')",
        "libs/c/setup.cfg": "",
        "wheels/d_e-1.0-py3-none-any.whl": "",
    }
    asked = request(tmp_path, LISTED, files=files)
    assert asked.requires == (
        f"a[x] @ {HERE}/libs/a",
        f"b @ {HERE}/libs/b",
        f"c @ {HERE}/libs/c",
        f"d-e @ {HERE}/wheels/d_e-1.0-py3-none-any.whl",
        "f @ git+https://h.invalid/f@v1#subdirectory=p",
        "g==1",
        "torch",
    )
    assert [line.split()[1] for line in asked.sources[:3]] == ["editable", "editable", "folder"]
    for file in tmp_path.rglob("*.*"):
        if file.suffix != ".whl":
            file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert request_for(parse_manifest('project.python = "3.11"', tmp_path), asked.target, None) == asked


def test_member_takes_its_siblings_and_the_sources_of_its_workspace(tmp_path):
    top = '[tool.uv.workspace]\nmembers = ["p/*"]\nexclude = ["p/old"]\n'
    top += '[tool.uv.sources]\nb.path = "b"\na.workspace = true'
    write_tree(tmp_path, {"pyproject.toml": top, "b/setup.py": "", "p/old/pyproject.toml": project_table("old")})
    write_tree(tmp_path, {"p/a/pyproject.toml": project_table("a", ["b"])})
    asked = request(tmp_path / "p/lab", project_table("lab", ["a"]))
    assert asked.requires == (f"a @ {HERE}/../a", f"b @ {HERE}/../../b", "torch")
    whole = request(tmp_path, top).requires
    assert whole == (f"a @ {HERE}/p/a", f"b @ {HERE}/b", f"lab @ {HERE}/p/lab", "torch")


@pytest.mark.parametrize(
    ("settings", "selection", "parts"),
    [
        ("", Selection(), "group:dev"),
        ("", Selection(groups=("docs",), no_groups=("dev",), all_extras=True), "extra:my-plots group:docs"),
        ("", Selection(all_groups=True, no_groups=("docs",)), "group:dev"),
        ('default-groups = ["Docs"]', Selection(), "group:docs"),
        ('default-groups = "all"', Selection(), "group:dev group:docs"),
        ('default-groups = "all"', Selection(no_default_groups=True, extras=("my-plots",)), "extra:my-plots"),
    ],
)
def test_selection_is_uvs(tmp_path, settings, selection, parts):
    more = f"optional-dependencies.My_Plots = []\n[dependency-groups]\ndev = []\ndocs = []\n[tool.uv]\n{settings}"
    write_tree(tmp_path, {"pyproject.toml": project_table("lab", [], more)})
    assert sorted(parts_asked_for(selection, read_pyproject(tmp_path))) == parts.split()


def test_conflicts_reach_the_groups_that_include_them(tmp_path):
    pyproject = """
        dependency-groups = { a = [], b = [], c = [{ include-group = "a" }], x = [], y = [], free = [] }
        tool.uv.conflicts = [[{ group = "a" }, { group = "b" }], [{ group = "x" }, { group = "y" }]]
    """
    write_tree(tmp_path, {"pyproject.toml": pyproject})
    choices = read_pyproject(tmp_path).dependencies.parts.combinations(())
    assert sorted("".join(part[-1] for part in each) for each in choices) == ["acx", "acy", "bx", "by"]


@pytest.mark.parametrize(
    ("pyproject", "said"),
    [
        (with_source('{ path = "gone" }'), "takes a from gone, which does not exist"),
        (with_source('{ path = "other" }'), "takes a from other, which holds b"),
        (with_source('{ path = "other", editible = true }'), "tool.uv.sources.a.editible is not a known key"),
        (with_source('{ index = "lab" }'), "names `lab`, which is not defined"),
        (with_source("{ workspace = true }"), "is no member of the workspace"),
        (with_source('{ git = "git@h.invalid:a" }'), "is not a URL"),
        (with_source('{ git = "https://h.invalid/a", tag = "a", rev = "b" }'), "more than one of rev"),
        (with_source('{ path = "other", marker = "linux" }'), "marker is not valid"),
        (with_source('"../a"'), "must be a table"),
        ('dependency-groups.dev = [{ include-group = "tests" }]', "includes `tests`, which is not a group"),
        ('dependency-groups.dev = "pytest"', "must be a list"),
        (LISTED, "which is an option of pip"),
    ],
)
def test_mistake_is_named(tmp_path, pyproject, said):
    files = {"other/pyproject.toml": project_table("b"), "requirements.txt": "--extra-index-url https://h.invalid\n"}
    with pytest.raises(VendorboxError) as raised:
        request(tmp_path, pyproject, files=files)
    assert said in raised.value.message
    assert raised.value.hint
