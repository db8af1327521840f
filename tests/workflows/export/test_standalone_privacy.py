"""What a standalone release takes, and what it leaves."""

import os

from tests.helpers.files import write_tar, write_tree

PATCH = "--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n"
GENERATED = ("_vendorbox", "THIRD_PARTY.md", "requirements.txt", "vendorbox.lock", "vendorbox.py")


def released(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return sorted(name.as_posix() for name in names if name.parts[0] not in GENERATED)


def test_it_takes_what_git_tracks_the_pins_and_the_patches_and_names_the_rest(lab, upstream, tmp_path):
    files = {"m.py": "", "test.pem": "upstream's", ".gitignore": "runs/\nlocal.py\n"}
    lab("add", upstream("flow", files).url)
    lab.append('patches = ["new.patch", "env.patch"]')
    lab.write({"new.patch": PATCH.format(name="new/net.py", line="x = 1")})
    lab.write({"env.patch": PATCH.format(name=".env", line="A=SEKRET")})
    lab("add", write_tar(tmp_path / "old.tgz", {"m.py": "", "table.csv": ""}))
    write_tree(tmp_path / "outside", {"keys.py": "SEKRET", "images/a.png": "SEKRET"})
    for name, target in [("keys.py", "../outside/keys.py"), ("images", "../outside/images"), ("notes", "todo.txt")]:
        (lab.root / name).symlink_to(target)
    (lab.root / "same.py").symlink_to(lab.root / "external/flow/m.py")
    lab.write({"train.py": "", "prod.env": "SEKRET", "uv.toml": '# https://me:SEKRET@example.org/simple"'})
    lab.git("add", "train.py", "prod.env", "uv.toml", "keys.py", "images", "notes", "same.py")
    untracked = ["todo.txt", "draft.py", "results/a.csv", "external/flow/local.py", "external/flow/patients.csv"]
    lab.write(dict.fromkeys([*untracked, ".vendorbox/sources/old/mine.py"], "SEKRET"))
    lab("sync")
    lab.write({".vendorbox/overlays/flow/runs/config.json": "SEKRET", "external/flow/late.txt": "SEKRET"})

    report = lab.json("export", "--standalone", tmp_path / "release")
    in_boxes = ["flow/.gitignore", "flow/m.py", "flow/new/net.py", "flow/test.pem", "old/m.py", "old/table.csv"]
    own = ["new.patch", "same.py", "train.py", "uv.toml"]
    assert released(tmp_path / "release") == [*(f"external/{name}" for name in in_boxes), *own]
    assert os.readlink(tmp_path / "release/same.py") == "external/flow/m.py"
    for path in (each for each in (tmp_path / "release").rglob("*") if each.is_file()):
        assert b"SEKRET" not in path.read_bytes()
    assert "patients" not in (tmp_path / "release/THIRD_PARTY.md").read_text()
    assert report["left_out"] == [
        *("draft.py", "env.patch"),
        *(f"external/flow/{name}" for name in (".env", "late.txt", "local.py", "patients.csv", "runs")),
        *("external/old/mine.py", "images", "keys.py", "notes", "prod.env", "results", "todo.txt"),
    ]
    assert set(report["left_out"]) <= {line.strip() for line in "\n".join(report["warnings"]).splitlines()}

    lab.write({"results/.env": "SEKRET"})
    asked = ["results", "keys.py", "images/a.png", "prod.env", "external/flow/runs", "external/flow/late.txt"]
    lab("export", "--standalone", tmp_path / "more", *(f"--include={name}" for name in asked))
    more = set(released(tmp_path / "more")).difference(released(tmp_path / "release"))
    assert more == {"results/a.csv", *asked[1:4], "external/flow/runs/config.json", "external/flow/late.txt"}
    assert not (tmp_path / "more/keys.py").is_symlink()


def test_with_no_git_it_takes_code_and_settings(lab, tmp_path):
    kept = [".gitignore", "box/LICENSE", "box/conf/net.yaml", "box/net.py", "train.py"]
    private = ["box/.env", "box/runs/1/config.yaml", "local.py", "patients.csv"]
    lab.write(dict.fromkeys(kept + private, "") | {".gitignore": "local.py\n"})
    lab.append('[boxes.box]\npath = "box"')
    lab("sync")
    report = lab.json("export", "--standalone", "out/release")
    assert released(lab.root / "out/release") == kept
    assert report["left_out"] == ["box/.env", "box/runs", "local.py", "patients.csv"]

    for path, said in [("absent", "there is no"), (tmp_path / "gitconfig", "neither"), (".vendorbox", "cannot go")]:
        assert said in lab.refuses("export", "--standalone", "other", "--include", path, status=2)
