"""What is secret reaches no file that vendorbox writes, and nothing that it prints."""

import hashlib
import json
import zipfile

from tests.helpers.files import write_tar
from tests.helpers.index import write_wheel
from tests.helpers.native import add_built_box, wrapped_compiler

SECRET = "SEKRET-0123"


def files_with_secret(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path.relative_to(folder).as_posix() for path in files if SECRET.encode() in path.read_bytes())


def test_a_token_in_an_archives_url_serves_one_fetch_whatever_its_name(plain, server):
    write_tar(server.folder / "a.tgz", {"m.py": "x = 1"})
    done = plain("add", f"{server.url}/a.tgz?jwt={SECRET}&ref=main", "-v")
    assert server.requests == [f"/a.tgz?jwt={SECRET}&ref=main"]
    assert f'"{server.url}/a.tgz?ref=main"' in plain.read("vendorbox.toml")
    assert SECRET not in done.stdout + done.stderr
    assert files_with_secret(plain.root) == []


def test_a_parameter_that_is_written_in_the_manifest_is_sent_and_goes_nowhere_else(lab, server, tmp_path):
    wheel = write_wheel(server.folder, "extra", "1.0")
    (server.folder / "w.pth").write_text("w")
    lab.write({"a/m.py": ""})
    lab.append(f"""
        [project]
        requires = ["extra @ {server.url}/{wheel.name}?pass={SECRET}"]
        [boxes.a]
        path = "a"
        files.w = {{ url = "{server.url}/w.pth?pass={SECRET}", sha256 = "{hashlib.sha256(b"w").hexdigest()}" }}
    """)
    lab("lock")
    lab("sync", "--locked", UV_CACHE_DIR=str(tmp_path / "empty"))
    lab("bundle", tmp_path / "lab.zip")
    assert all(request.endswith(f"?pass={SECRET}") for request in server.requests)
    assert lab.installed["extra"] == "1.0"
    assert SECRET not in lab.read("vendorbox.lock") + lab("export", "--format", "pylock").stdout
    assert SECRET.encode() not in (tmp_path / "lab.zip").read_bytes()


def test_a_stored_lock_that_has_such_a_parameter_is_current_and_matches_its_bundle(plain, server, tmp_path):
    write_tar(server.folder / "a.tgz", {"m.py": "x = 1"})
    plain("add", f"{server.url}/a.tgz")
    plain("bundle", tmp_path / "new.zip")
    for name in ("vendorbox.toml", "vendorbox.lock"):
        plain.edit(name, '/a.tgz"', '/a.tgz?mirror=north"')
    digest = hashlib.sha256(plain.read("vendorbox.lock").partition("\n\n")[2].encode()).hexdigest()
    with zipfile.ZipFile(tmp_path / "new.zip") as new, zipfile.ZipFile(tmp_path / "stored.zip", "w") as stored:
        index = json.dumps(json.loads(new.read("bundle.json")) | {"lock": digest})
        for name in new.namelist():
            stored.writestr(name, index if name == "bundle.json" else new.read(name))
    assert plain.json("sync", "--from", tmp_path / "stored.zip")["synced"]


def test_a_build_that_prints_its_variables(plain, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", SECRET)
    add_built_box(plain)
    script = 'case "$*" in *.cpp*) echo "a.cpp:1:1: error: $HF_TOKEN"; exit 1;; esac'
    done = plain("sync", "--json", "-v", status=1, CXX=wrapped_compiler(tmp_path / "bin", script))
    assert "error: [HF_TOKEN]" in json.loads(done.stdout)["error"]["message"]
    assert "error: [HF_TOKEN]" in next(plain.root.glob(".vendorbox/logs/*/ops.log")).read_text()
    assert SECRET not in done.stdout + done.stderr
    assert files_with_secret(tmp_path) == []


def test_what_a_command_quotes(plain, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", SECRET)
    plain.write({"job.log": f"ModuleNotFoundError: No module named 'yaml' (key {SECRET})\n"})
    for arguments in (["explain", "job.log"], ["explain", "job.log", "--json"], ["doctor", "--env", f"/no/{SECRET}"]):
        done = plain(*arguments, status=None)
        assert "[WANDB_API_KEY]" in done.stdout + done.stderr
        assert SECRET not in done.stdout + done.stderr
