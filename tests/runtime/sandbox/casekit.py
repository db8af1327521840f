"""The names that the scripts in cases/ start with. It must import next to nothing, and run on Python 3.7."""

import os
import sys

__all__ = ["ALONE", "BOXES", "HOST", "PROJECT", "A", "B", "build_ext", "eq", "plain", "raises", "repo"]

A, B = BOXES = ["alpha", "beta"]
HOST = "host"
ALONE = False
PROJECT = os.environ["CASE_PROJECT"]


def eq(got, want, what=""):
    assert got == want, f"{what}: got {got!r}, want {want!r}"


class raises:
    def __init__(self, kind, what=""):
        self.kind, self.what = kind, what

    def __enter__(self):
        return self

    def __exit__(self, kind, value, traceback):
        assert kind is not None, f"no {self.kind.__name__}: {self.what}"
        self.value = value
        return isinstance(value, self.kind)


def repo(box, *parts):
    return os.path.join(PROJECT, "external", box, *parts)


def plain(box, code):
    """The output of `code` in the repo by itself, where there is no vendorbox."""
    import subprocess

    roots = [repo(box, root) for root in os.environ["CASE_ROOTS"].split(os.pathsep)]
    env = {name: value for name, value in os.environ.items() if not name.startswith("VENDORBOX")}
    env["PYTHONPATH"] = os.pathsep.join([*roots, os.path.dirname(__file__)])
    code = "import sys; sys.modules['vendorbox'] = None\n" + code
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=repo(box), env=env, text=True).strip()


def build_ext(source, stem):
    import subprocess
    import sysconfig

    binary = stem + sysconfig.get_config_var("EXT_SUFFIX")
    subprocess.check_call(["gcc", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}", source, "-o", binary])
