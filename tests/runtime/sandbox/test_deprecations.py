"""A deprecation that a box's code causes is shown once. Every other warning is left to Python."""

import os
import subprocess
import sys

import pytest

from tests.helpers import pythons
from tests.helpers.files import write_tree
from vendorbox.runtime.layout import SHIM

FILES = {
    "vendorbox.toml": '[boxes.old]\npath = "old"\n',
    "site-packages/kit.py": """
        import warnings
        def warn(text, category=FutureWarning, level=2):
            with warnings.catch_warnings():  # makes Python forget what it has shown
                pass
            warnings.warn(text, category, level)
    """,
    "old/net.py": """
        import kit
        def step(*warning):
            kit.warn(*warning)
            kit.warn(*warning)
        def call(function):
            function()
    """,
}
START = "import kit, logging, multiprocessing, vendorbox, warnings\nnet = vendorbox.load('old', 'net')\n"


def run(python, folder, code, *options, files=FILES):
    write_tree(folder, {**files, "job.py": code})
    env = os.environ | {"PYTHONPATH": os.pathsep.join([SHIM, str(folder / "site-packages")])}
    return subprocess.run(
        [python, *options, "job.py"], cwd=folder, env=env, capture_output=True, text=True, timeout=200
    )


def shown(python, folder, code, *options, files=FILES):
    done = run(python, folder, code, *options, files=files)
    assert done.returncode == 0, done.stderr
    return [line.partition("Warning: ")[2] for line in done.stderr.splitlines() if "Warning: " in line]


def test_only_the_deprecations_of_a_box_are_shown_once(runtime_python, tmp_path):
    code = """
net.step("at the box")
net.step("at the library", FutureWarning, 1)
net.step("this is deprecated", UserWarning)
net.step("sizes differ", UserWarning)
net.step("the default has changed")
net.step("at the lab", FutureWarning, 3)
for _ in range(2):
    kit.warn("at the box")
    net.call(lambda: kit.warn("called back", FutureWarning, 1))
logging.basicConfig()
logging.captureWarnings(True)
net.step("logged")
"""
    once = ["at the box", "at the library", "this is deprecated"]
    twice = [each for each in ("sizes differ", "the default has changed", "at the lab") for _ in range(2)]
    labs = ["at the box", "called back"] * 2
    assert shown(runtime_python, tmp_path, START + code) == [*once, *twice, *labs, "logged"]


def test_filters_and_recorders_have_their_way(runtime_python, tmp_path):
    code = START + "net.step('old')\n"
    assert shown(runtime_python, tmp_path, code, "-Walways::FutureWarning") == ["old", "old"]
    assert shown(runtime_python, tmp_path, code, "-Wignore") == []
    assert run(runtime_python, tmp_path, code, "-Werror::FutureWarning").stderr.endswith("\nFutureWarning: old\n")
    code += """
with warnings.catch_warnings(record=True) as caught:
    net.step("old")
assert len(caught) == 2
warnings.filterwarnings("always", module="elsewhere")
net.step("old")
"""
    assert shown(runtime_python, tmp_path, code) == ["old"]


@pytest.mark.skipif(sys.platform != "linux", reason="workers share what they have shown through /proc")
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_the_workers_of_each_epoch_do_not_repeat_it(runtime_python, tmp_path, method):
    code = f"""
def work():
    net.step("in the parent")
    net.step("in a worker")
if __name__ == "__main__":
    net.step("in the parent")
    for epoch in range(2):
        workers = [multiprocessing.get_context({method!r}).Process(target=work) for _ in range(2)]
        [each.start() for each in workers]
        [each.join() for each in workers]
        assert [each.exitcode for each in workers] == [0, 0]
    work()
"""
    assert shown(runtime_python, tmp_path, START + code) == ["in the parent", "in a worker"]


def test_watching_and_restoring_settings_sets_off_none(runtime_python, tmp_path):
    torch = """
        import warnings
        threads = [1]
        def get_num_threads():
            warnings.warn("read", FutureWarning)
            return threads[0]
        def set_num_threads(number):
            warnings.warn("written", FutureWarning)
            threads[0] = number
    """
    files = {**FILES, "site-packages/torch.py": torch, "old/net.py": "import torch\ntorch.threads[0] = 2"}
    code = START + "import torch\nassert torch.threads == [1]"
    assert shown(runtime_python, tmp_path, code, "-Werror::FutureWarning", files=files) == []


@pytest.mark.torch
def test_with_real_torch(tmp_path):
    net = """
        import torch, torch.nn.functional as F, warnings
        def step():
            with torch.cuda.amp.autocast(enabled=False), warnings.catch_warnings():
                torch.nn.init.xavier_uniform(torch.ones(2, 2))
            F.upsample(torch.ones(1, 1, 2), scale_factor=2)
    """
    files = {"vendorbox.toml": FILES["vendorbox.toml"], "old/net.py": net}
    code = "import vendorbox\nfor _ in range(3):\n    vendorbox.load('old', 'net').step()"
    said = shown(pythons.torch_python(), tmp_path, code, files=files)
    assert said
    assert len(said) == len(set(said))
