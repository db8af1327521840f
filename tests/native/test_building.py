import os
import shutil
import signal
import subprocess
import time

import pytest

from tests.helpers.lab import Lab, wait_until
from tests.helpers.native import add_built_box, answer_of, import_error, module_source, wrapped_compiler


def test_two_boxes_have_their_own_extension_of_one_name(plain):
    add_built_box(plain, "first", 1)
    add_built_box(plain, "second", 2)
    before = plain.snapshot()
    assert "compiling csrc/module.cpp (1/2)" in plain("sync").stderr
    code = "import vendorbox as v; print([v.load(box, 'layers')._C.answer() for box in ('first', 'second')])"
    assert plain.python(code) == "[1, 2]"
    assert plain.snapshot()["files"].keys() - before["files"].keys() == {("vendorbox.lock",)}
    assert "compiling" not in plain("sync").stderr


def test_a_second_project_compiles_nothing_even_with_other_python_files(plain, tmp_path):
    add_built_box(plain)
    plain("sync")
    other = Lab(tmp_path / "other")
    add_built_box(other)
    assert "Taking the build of ops from the cache" in other("sync").stderr
    other.write({"ops/layers/more.py": ""})
    assert "compiling" not in other("sync").stderr
    shutil.rmtree(tmp_path / "cache")
    assert answer_of(other) == "1"


def test_a_changed_header_is_refused_and_then_rebuilds_only_what_reads_it(plain):
    add_built_box(plain)
    plain("sync")
    plain.edit("ops/csrc/answer.h", "ANSWER 1", "ANSWER 7")
    assert "csrc/answer.h has changed" in import_error(plain)
    assert not plain.json("status")["synced"]
    said = plain("sync").stderr
    assert ("module.cpp" in said, "more.cpp" in said) == (True, False)
    assert answer_of(plain) == "7"


def test_a_header_outside_the_box_is_part_of_the_key(plain, tmp_path):
    (header := tmp_path / "site.h").write_text("#undef ANSWER\n#define ANSWER 3")
    for lab, expected in ((plain, "3"), (Lab(tmp_path / "other"), "4")):
        add_built_box(lab)
        lab.edit("ops/csrc/answer.h", "int more", f'#include "{header}"\nint more')
        lab("sync")
        assert answer_of(lab) == expected
        header.write_text("#undef ANSWER\n#define ANSWER 4")


def test_flags_and_patches_reach_the_binary(plain):
    add_built_box(
        plain, answer="GIVEN", build='{ module = "layers._C", sources = ["csrc/*.cpp"], flags = ["-DGIVEN=5"] }'
    )
    plain("sync")
    plain.edit("vendorbox.toml", "GIVEN=5", "GIVEN=6")
    assert "vendorbox sync" in import_error(plain)
    plain("sync")
    assert answer_of(plain) == "6"
    diff = "--- a/csrc/more.cpp\n+++ b/csrc/more.cpp\n@@ -1 +1 @@\n-{}\n\\ No newline\n+{}\n"
    plain.write({"more.patch": diff.format("int more() { return 0; }", "int more() { return 10; }")})
    plain.append('patches = ["more.patch"]')
    plain("sync")
    assert answer_of(plain) == "16"


@pytest.mark.parametrize("package", ["torch", "numpy"])
def test_a_build_for_another_environment_is_refused_before_it_loads(plain, bare_python, package):
    (packages,) = bare_python.parents[1].glob("lib/*/site-packages")
    (packages / package).mkdir()
    (packages / package / "version.py").write_text("__version__ = '2.4.0'\n")
    add_built_box(plain)
    plain("sync")
    (packages / package / "version.py").write_text("__version__ = '2.5.1'\n")
    error = import_error(plain)
    assert ("torch 2.4.0, and this environment has 2.5.1" if package == "torch" else "another numpy") in error
    assert "hint: run `vendorbox sync`" in error
    assert "compiling" in plain("sync").stderr


def test_each_python_gets_its_own_build(plain, runtime_python):
    add_built_box(plain)
    plain("sync")
    assert "has not been built for this environment" in import_error(plain, VENDORBOX_ENV=str(runtime_python))
    plain("sync", "--env", runtime_python)
    assert answer_of(plain, VENDORBOX_ENV=str(runtime_python)) == answer_of(plain) == "1"


def test_a_managed_environment_notices_other_cards(lab):
    lab.append("[targets.here]\n[targets.there]")
    add_built_box(lab)
    lab("sync", "--target", "there")
    assert answer_of(lab, VENDORBOX_TARGET="there") == "1"
    (record,) = lab.root.glob(".vendorbox/builds/there/.ops+made.json")
    record.write_text(record.read_text().replace('"cards": []', '"cards": ["7.0"]'))
    assert "built for compute capability 7.0" in import_error(lab, VENDORBOX_TARGET="there")


def test_a_failure_shows_the_first_error_keeps_the_log_and_the_other_boxes(plain):
    add_built_box(plain, "broken", "nowhere")
    add_built_box(plain, "fine")
    error = plain.json("sync", status=1)["error"]["message"]
    assert "box `broken` did not build: compiling csrc/module.cpp failed" in error
    assert "error: 'nowhere' was not declared" in error
    with open(error.rpartition("The whole log is ")[2]) as log:
        assert "-c csrc/module.cpp" in log.read()
    assert answer_of(plain, "fine") == "1"
    assert "did not build" in import_error(plain, "broken")
    plain.edit("broken/csrc/answer.h", "nowhere", "3")
    plain("sync")
    assert answer_of(plain, "broken") == "3"


def test_an_undefined_symbol_fails_the_build_and_not_the_first_job(plain):
    add_built_box(plain)
    (plain.root / "ops/csrc/more.cpp").unlink()
    error = plain.json("sync", status=1)["error"]
    assert "undefined symbol" in error["message"]
    assert "a source or a library is missing" in error["hint"]


@pytest.mark.parametrize(
    ("build", "variables", "said"),
    [
        ('{ module = "m", sources = ["src/*.c"] }', {}, "no file matches src/*.c"),
        ('"lib/setup.py"', {}, "it has no lib/setup.py"),
        ('{ module = "m", sources = ["csrc/*.cpp"] }', {"CXX": "g++-0"}, "there is no compiler `g++-0`"),
    ],
)
def test_what_stops_a_build_early(plain, build, variables, said):
    add_built_box(plain, build=build)
    assert said in plain("sync", status=1, **variables).stderr


def test_cuda_modules_are_left_out_of_a_cpu_build_and_say_so(plain):
    add_built_box(plain, build='{ module = "layers._C", sources = ["csrc/module.cpp", "csrc/kernel.cu"] }')
    guarded = "try:\n    from layers import _C\nexcept ImportError:\n    _C = 'fallback'"
    plain.write(
        {"ops/csrc/kernel.cu": "", "ops/guarded.py": guarded, "ops/layers/_C.so": "its author's binary" * 300_000}
    )
    plain.write({"ops/twice.py": "try:\n    import layers\nexcept:\n    from . import layers"})
    plain.append("[targets.laptop]")
    said = plain("sync", "--target", "laptop").stderr
    assert "no GPU to build for: layers._C" in said
    assert "the build of box `ops` yields no binary: its extensions have only CUDA sources" in said
    assert "layers._C" not in plain("sync", "--target", "laptop").stderr
    assert plain.python("import vendorbox; print(vendorbox.load('ops', 'guarded:_C'))") == "fallback"
    code = "import vendorbox; ops = vendorbox.load('ops', 'twice:layers'); print('imported'); ops._C.Boxes.nms()"
    done = plain("run", "python", "-c", code, status=1)
    assert done.stdout == "imported\n"
    assert "layers._C is not built: it needs CUDA" in done.stderr
    assert "only CUDA sources, so it needs a GPU" in done.stderr


def test_c_sources_and_a_module_at_the_top(plain):
    plain.write({"ops/lib/fast.c": module_source("fast", "class", "static int class = 4;")})
    plain.append('[boxes.ops]\npath = "ops"\nroots = ["lib"]\nbuild = { module = "fast", sources = ["lib/fast.c"] }')
    plain("sync")
    assert answer_of(plain, module="fast") == "4"


def test_smoke_and_run_box_use_the_build(plain):
    add_built_box(plain, answer=9)
    plain.write({"ops/train.py": "import layers; print(layers._C.answer())"})
    assert [each["status"] for each in plain.json("smoke")["results"]] == ["passed"]
    for script in ("train.py", "ops/train.py"):
        assert plain("run", "--box", "ops", script).stdout == "9\n"


def test_projects_that_sync_at_once_compile_once(plain, tmp_path):
    compiler = wrapped_compiler(tmp_path / "bin", f'case "$*" in *" -c "*) echo >> {tmp_path}/calls; sleep 0.5;; esac')
    labs = [plain, *(Lab(tmp_path / name / "lab") for name in "ab")]
    for lab in labs:
        add_built_box(lab)
    assert [each.wait() for each in [lab.start("sync", CXX=compiler) for lab in labs]] == [0, 0, 0]
    assert (tmp_path / "calls").read_text() == "\n\n"
    assert [answer_of(lab) for lab in labs] == ["1"] * 3


def test_a_kill_in_the_middle_of_a_compile_leaves_nothing_half_made(plain, tmp_path):
    pause, started = tmp_path / "pause", tmp_path / "started"
    half_written = 'while [ "$1" != -o ]; do shift; done; echo junk > "$2"'
    script = (
        f'case "$*" in *" -c "*) if [ -e {pause} ]; then {half_written}; echo $PPID > {started}; sleep 60; fi;; esac'
    )
    compiler = wrapped_compiler(tmp_path / "bin", script)
    add_built_box(plain)
    pause.touch()
    sync = plain.start("sync", CXX=compiler)
    wait_until(lambda: started.exists() and started.read_text())
    sync.kill()
    os.killpg(int(started.read_text()), signal.SIGKILL)
    sync.wait()
    pause.unlink()
    plain("sync", CXX=compiler)
    assert answer_of(plain) == "1"


def test_a_damaged_entry_is_made_again(plain, tmp_path):
    add_built_box(plain)
    plain("sync")
    for path in (*tmp_path.glob("cache/**/*.so"), *tmp_path.glob("cache/**/*.o")):
        path.write_bytes(b"")
    shutil.rmtree(plain.root / ".vendorbox")
    assert "compiling" in plain("sync").stderr
    assert answer_of(plain) == "1"


def test_cache_shows_and_prunes(plain, tmp_path):
    add_built_box(plain)
    plain("sync")
    (builds,) = plain.json("cache")["contents"]
    assert (builds["kind"], builds["entries"]) == ("builds", 4)
    assert "ops, for torch" in plain("cache").stdout
    assert plain.json("cache", "prune")["removed"] == []
    oldest = next(tmp_path.glob("cache/builds-*/entries/*"))
    os.utime(oldest, (0, time.time() - 31 * 24 * 3600))
    assert "Removed 1 entry" in plain("cache", "prune").stdout
    plain("cache", "prune", "--all")
    assert plain.json("cache")["bytes"] == 0
    assert answer_of(plain) == "1"


def test_a_library_that_the_box_brings_and_the_compilers_variables_are_part_of_the_key(plain):
    build = '{ module = "layers._C", sources = ["csrc/module.cpp"], flags = ["-Lcsrc"], libraries = ["more"] }'
    add_built_box(plain, answer="GIVEN", build=build)
    for more, given in ((10, 1), (20, 1), (20, 2)):
        plain.write({"ops/csrc/more.cpp": f"int more() {{ return {more}; }}"})
        subprocess.run(
            "c++ -fPIC -c more.cpp && ar rc libmore.a more.o", shell=True, cwd=plain.root / "ops/csrc", check=True
        )
        plain("sync", CFLAGS=f"-DGIVEN={given}")
        assert answer_of(plain) == str(more + given)
