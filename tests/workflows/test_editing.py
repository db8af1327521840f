import hashlib
import shutil
from pathlib import Path

import pytest

from tests.helpers.files import git, write_tar, write_tree
from tests.helpers.native import add_built_box, answer_of, import_error

LINES = "".join(f"{name} = {number}\n" for number, name in enumerate("ABCDEFGH"))
FILES = {"utils.py": LINES, "old.py": "", ".gitignore": "*.log\n", ".gitattributes": "utils.py export-ignore\n"}


def value(lab, name, box="flow"):
    return lab.python(f"import vendorbox; print(vendorbox.load({box!r}, {name!r}))")


@pytest.fixture
def repo(plain, upstream):
    made = upstream(files=FILES)
    plain("add", made.url)
    return made


@pytest.fixture
def patched(plain, repo):
    plain.edit("external/flow/utils.py", "B = 1", "B = 10")
    assert plain.json("patch", "flow", "--name", "Larger B!")["patch"] == "patches/flow/01-larger-b.patch"
    return repo


@pytest.mark.parametrize("kind", ["git", "archive", "path"])
def test_edit_then_patch_twice(plain, upstream, kind):
    repo = upstream(files=FILES)
    plain.write({f"mine/flow/{name}": text for name, text in FILES.items()})
    plain("add", {"git": repo.url, "archive": write_tar(plain.root / "flow.tar.gz", FILES), "path": "mine/flow"}[kind])
    tree = Path(plain("edit", "flow").stdout.strip())
    (tree / "utils.py").write_text(LINES.replace("B = 1", "B = 10"))
    (tree / "old.py").unlink()
    (tree / "sub dir").mkdir()
    (tree / "sub dir/nëw.py").write_bytes(b"# caf\xe9\r\nX = 1")
    (tree / "last.pth").write_bytes(b"\0weights")
    assert value(plain, "utils:B") == "10"
    done = plain.json("patch", "flow")
    assert (done["files"], done["left"]) == (["old.py", "sub dir/nëw.py", "utils.py"], ["last.pth"])
    assert sorted(each.name for each in tree.glob("[!.]*")) == ["last.pth", "old.py", "utils.py"]
    assert ((tree / "utils.py").read_text(), value(plain, "utils:B")) == (LINES, "10")

    plain("edit", "flow")
    assert (tree / "sub dir/nëw.py").read_bytes() == b"# caf\xe9\r\nX = 1"
    assert value(plain, "utils:__file__") == str(tree / "utils.py")
    (tree / "utils.py").write_text(LINES)
    assert value(plain, "utils:B") == "1"
    assert plain.json("patch", "flow")["patch"] == "patches/flow/02-utils.patch"
    assert value(plain, "utils:B") == "1"


def test_with_no_change_the_patches_are_only_taken_out_again(plain, patched):
    plain("edit", "flow")
    assert "editing" in plain("status").stdout
    git(plain.root / "external/flow", "add", "--all")
    assert "Nothing in flow was changed" in plain("patch", "flow").stdout
    assert git(plain.root / "external/flow", "status", "--porcelain") == ""
    assert value(plain, "utils:B") == "10"


def test_edits_in_the_checkout_and_in_the_overlay_both_reach_the_patch(plain, patched):
    plain.write({"external/flow/old.py": "X = 1\n"})
    plain.edit(".vendorbox/overlays/flow/utils.py", "H = 7", "H = 70")
    plain.write({".vendorbox/overlays/flow/helper.py": "Y = 1\n"})
    assert plain.json("patch", "flow")["files"] == ["helper.py", "old.py", "utils.py"]
    assert [value(plain, name) for name in ("old:X", "utils:B", "utils:H")] == ["1", "10", "70"]
    assert plain.states == {"flow": "ok"}


def test_a_live_box_is_not_moved_and_survives_the_loss_of_the_state(plain, patched):
    plain("edit", "flow")
    plain.edit("external/flow/utils.py", "H = 7", "H = 70")
    patched.commit({"new.py": ""})
    assert "vendorbox patch flow" in plain.refuses("update")
    shutil.rmtree(plain.root / ".vendorbox")
    assert "+H = 70" in plain.read(plain.json("patch", "flow")["patch"])
    plain("edit", "flow")
    plain("sync", "--force")
    assert (value(plain, "utils:H"), plain.states) == ("70", {"flow": "ok"})


def test_patches_that_change_under_a_live_box_are_not_missed(plain, patched):
    plain("edit", "flow")
    plain.edit("patches/flow/01-larger-b.patch", "B = 10", "B = 11")
    assert "while it is being edited" in plain.refuses("sync")
    plain("patch", "flow")
    assert value(plain, "utils:B") == "11"


def test_a_live_box_has_its_extensions_and_files(plain):
    add_built_box(plain)
    plain.write({"w.bin": "weights"})
    plain.append(
        f'files.w = {{ url = "w.bin", sha256 = "{hashlib.sha256(b"weights").hexdigest()}", to = "ckpt/w.bin" }}'
    )
    plain("sync")
    plain("edit", "ops")
    plain.write({"ops/new.py": "from layers import _C\nX = _C.answer() + 1"})
    assert (value(plain, "new:X", "ops"), plain.read("ops/ckpt/w.bin")) == ("2", "weights")
    plain.edit("ops/csrc/answer.h", "ANSWER 1", "ANSWER 5")
    assert "csrc/answer.h has changed" in import_error(plain)
    plain("sync")
    assert answer_of(plain) == "5"
    assert plain.json("patch", "ops")["files"] == ["csrc/answer.h", "new.py"]
    assert not [path for path in (plain.root / "ops").rglob("*") if path.is_symlink()]
    assert value(plain, "new:X", "ops") == "6"


def test_a_change_in_a_nested_submodule(plain, upstream):
    git(plain.root, "config", "--global", "protocol.file.allow", "always")
    outer = upstream()
    outer.add_submodule(upstream("inner", {"deep.py": "D = 1\n"}), "third")
    plain("add", outer.url)
    plain.write({"external/flow/third/deep.py": "D = 2\n"})
    plain("patch", "flow")
    assert (value(plain, "third.deep:D"), plain.states) == ("2", {"flow": "ok"})


def test_update_merges_a_patch_whose_context_has_changed(plain, patched):
    path = "patches/flow/01-larger-b.patch"
    plain.write({path: "Why B is larger.\n\n" + plain.read(path)})
    plain("sync")
    patched.commit({"utils.py": LINES.replace("D = 3", "D = 30")})
    assert f"Carried {path}" in plain("update").stderr
    assert [value(plain, name) for name in ("utils:B", "utils:D")] == ["10", "30"]
    assert plain.read(path).startswith("Why B is larger.\n\ndiff")
    plain("lock", "--check")
    patched.commit({"utils.py": LINES.replace("B = 1", "B = 2")})
    assert "hunk 1 of utils.py" in plain.refuses("update")


def test_from_checkout_pins_a_commit_and_keeps_it_safe_until_it_is_pushed(plain, repo):
    checkout = plain.root / "external/flow"
    plain.edit("external/flow/utils.py", "B = 1", "B = 10")
    git(checkout, "commit", "--all", "--message", "mine")
    assert "--from-checkout" in plain.refuses("patch", "flow")
    assert "push it" in plain("update", "flow", "--from-checkout").stderr
    assert plain.lock["boxes"]["flow"]["commit"] == git(checkout, "rev-parse", "HEAD")
    assert plain.json("status")["synced"]
    assert "not pushed" in plain.refuses("remove", "flow")
    git(checkout, "push", "origin", "HEAD:refs/heads/mine")
    assert "warning: " not in plain("update", "flow", "--from-checkout").stderr.replace("warning: the environment", "")
    plain("remove", "flow")


def test_a_folder_of_ones_own_has_nothing_to_patch_against(plain):
    plain.write({"mine/m.py": ""})
    plain("add", "./mine")
    assert "vendorbox edit mine" in plain.refuses("patch", "mine", status=2)


@pytest.mark.parametrize("kind", ["git", "archive", "path"])
def test_results_and_secrets_stay_and_are_named(plain, upstream, kind):
    files = FILES | {".gitignore": "local_*\n"}
    plain.write({f"mine/flow/{name}": text for name, text in files.items()})
    sources = {"git": upstream(files=files).url, "archive": write_tar(plain.root / "flow.tar.gz", files)}
    plain("add", sources.get(kind, "mine/flow"))
    tree = Path(plain("edit", "flow").stdout.strip())
    private = dict.fromkeys([".env", "local_paths.py", "logs/metrics.csv", "logs/train.py", "notes.txt"], "private")
    private["large.npy"] = "private" * (1 << 20)
    write_tree(tree, private | {"new.py": "X = 1", "split.txt": "1 2", "local_net.py": ""})
    assert "no file" in plain.refuses("patch", "flow", "--include", "absent", status=2)

    done = plain.json("patch", "flow", "--include", "split.txt", "--include", tree / "local_net.py")

    assert (done["files"], done["left"]) == (["local_net.py", "new.py", "split.txt"], sorted(private))
    assert all(name in done["warnings"][-1] for name in private)
    assert "private" not in plain.read(done["patch"])
    assert {name: (tree / name).read_text() for name in private} == private


def test_a_secret_in_a_patched_file_stops_the_patch(plain, patched):
    plain("edit", "flow")
    plain.edit("external/flow/utils.py", "A = 0", "A = 'sesame-street'")
    assert "may hold a secret" in plain.refuses("patch", "flow", HF_TOKEN="sesame-street")


def test_a_folder_that_became_a_link_is_not_followed(plain, upstream, tmp_path):
    plain("add", upstream(files=FILES | {"data/list.py": "theirs", "data/README": ""}).url)
    shutil.rmtree(plain.root / "external/flow/data")
    (plain.root / "external/flow/data").symlink_to(write_tree(tmp_path / "data", {"list.py": "mine"}))
    plain.edit("external/flow/utils.py", "B = 1", "B = 10")
    assert plain.json("patch", "flow")["files"] == ["utils.py"]
    assert {each.name: each.read_text() for each in (tmp_path / "data").iterdir()} == {"list.py": "mine"}


@pytest.mark.parametrize("setting", ["true", "input"])
def test_line_ends_are_kept_whatever_git_is_told(plain, upstream, setting):
    repo = upstream(files=FILES)
    git(plain.root, "config", "--global", "core.autocrlf", setting)
    plain("add", repo.url)
    box, new = plain.root / "external/flow", {"lf.py": b"X = 1\n", "crlf.py": b"X = 1\r\n"}
    new["utils.py"] = (box / "utils.py").read_bytes().replace(b"B = 1", b"B = 10")
    for name, data in new.items():
        (box / name).write_bytes(data)
    plain("patch", "flow")
    assert plain.states == {"flow": "ok"}
    plain("edit", "flow")
    assert {name: (box / name).read_bytes() for name in new} == new
