"""Two releases of a small compiled package, built here: one is the environment's, and one is private."""

import pickle
import shutil
import subprocess
import sys
import sysconfig

import pytest
from uv import find_uv_bin

from tests.helpers import pythons
from tests.helpers.files import write_tree
from vendorbox.environment.cannot_be_private import CannotBePrivate
from vendorbox.environment.compiled_parts import require_to_share_process
from vendorbox.environment.existing import ExistingEnvironment

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="compiled code's imports are routed on Linux alone")

MODULE = """
    #include <Python.h>
    static PyTypeObject Static = {PyVarObject_HEAD_INIT(NULL, 0) "fast.Static", sizeof(PyObject),
                                  .tp_flags = Py_TPFLAGS_DEFAULT, .tp_new = PyType_GenericNew};
    static PyType_Slot slots[] = {{0}};
    static PyType_Spec frozen = {"fast.Frozen", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots};
    static PyObject *found(PyObject *self, PyObject *nothing) {
        return Py_BuildValue("NOOs", PyImport_ImportModule("fast"), PyImport_AddModule("fast"),
            PyDict_GetItemString(PyImport_GetModuleDict(), "fast"), PyCapsule_Import("fast.api", 0));
    }
    static PyMethodDef methods[] = {{"found", found, METH_NOARGS}, {NULL}};
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "core", NULL, -1, methods};
    PyMODINIT_FUNC PyInit_core(void) {
        PyObject *module = PyModule_Create(&definition);
        AT_START
        PyModule_AddType(module, &Static);
        PyModule_AddObject(module, "Frozen", PyType_FromSpec(&frozen));
        PyModule_AddObject(module, "api", PyCapsule_New(VERSION, "fast.api", NULL));
        PyDict_SetItemString(PyImport_GetModuleDict(), "fast.entered", PyModule_New(VERSION));
        return module;
    }
"""
REGISTERS = 'if (PySys_GetObject("taken")) { %s; return NULL; } PySys_SetObject("taken", module);'
HOLDS = 'PyModule_AddStringConstant(module, "text", "%s");'
LINKS = 'int helper(void); PyModule_AddIntConstant(module, "number", helper());'
NUMPYS_HEADER = "_ARRAY_API is not PyCapsule object"


def build(folder, version, at_start="", library=None):
    """Lays out a release as an installer would. `library` is the name and the source of one that it bundles."""
    if not shutil.which("gcc"):
        pythons.missing("there is no gcc")

    def gcc(source, output, *options):
        include = f"-I{sysconfig.get_path('include')}"
        command = ["gcc", "-shared", "-fPIC", include, f'-DVERSION="{version}"', "-xc", "-", "-o", output, *options]
        subprocess.run(command, input=source, text=True, check=True, cwd=folder / "fast")

    write_tree(folder, {"fast/__init__.py": "from fast.core import *"})
    if library:
        gcc(library[1], library[0], f"-Wl,-soname,{library[0]}")
    linked = ["-L.", f"-l:{library[0]}", "-Wl,-rpath,$ORIGIN"] if library else []
    gcc(MODULE.replace("AT_START", at_start), "core.so", *linked)
    files = {f"fast/{file.name}": file.read_bytes() for file in (folder / "fast").iterdir()}
    describe(folder, "fast", version, files)
    return files


def describe(folder, name, version, files=()):
    info = {"METADATA": f"Name: {name}\nVersion: {version}\n", "RECORD": "".join(f"{path},,\n" for path in files)}
    write_tree(folder / f"{name}-{version}.dist-info", info)


@pytest.fixture
def environment(bare_python):
    return ExistingEnvironment.probe(bare_python)


@pytest.mark.parametrize(
    ("at_start", "library", "reason"),
    [
        (REGISTERS % 'PyErr_SetString(PyExc_ImportError, "already registered")', None, "already registered"),
        (REGISTERS % "_exit(1)", None, "the process ends"),
        (HOLDS % "_ZN5torch7LibraryC1", None, "register operators with torch"),
        (LINKS, ("libhelp.so", "int helper(void) { return *VERSION; }"), "the other copy's libhelp.so"),
        (LINKS, ("libhelp.so", '#include <Python.h>\nint helper(void) { return !PyImport_ImportModule("os"); }'),
         "fast/libhelp.so imports modules"),
        (LINKS, ("libhelp.so", "int helper(void) { return 1; }"), None),
        ('PyErr_SetString(PyExc_ImportError, "it wants an extra"); return NULL;', None, None),
    ],
    ids=["registry", "crash", "operators", "one-soname", "library-imports", "same-library", "fails-alone-too"],
)  # fmt: skip
def test_only_a_clash_is_refused(at_start, library, reason, environment, tmp_path):
    build(environment.site_packages, "2", at_start, library)
    build(tmp_path / "private", "1", at_start, library)
    if reason is None:
        assert require_to_share_process("old", tmp_path / "private", environment) == ["fast", "numpy"]
        return
    with pytest.raises(CannotBePrivate, match=reason) as raised:
        require_to_share_process("old", tmp_path / "private", environment)
    assert (raised.value.box, raised.value.package, raised.value.constraints) == ("old", "fast", ["fast==1"])


def test_wheel_for_numpy_1(environment, tmp_path):
    build(tmp_path / "old", "1", HOLDS % NUMPYS_HEADER)
    build(tmp_path / "both", "1", HOLDS % f"{NUMPYS_HEADER} numpy._core._multiarray_umath")
    describe(environment.site_packages, "numpy", "1.26.4")
    require_to_share_process("box", tmp_path / "old", environment)
    shutil.rmtree(environment.site_packages / "numpy-1.26.4.dist-info")
    describe(environment.site_packages, "numpy", "2.0.0")
    require_to_share_process("box", tmp_path / "both", environment)
    with pytest.raises(CannotBePrivate, match="built for NumPy 1") as raised:
        require_to_share_process("box", tmp_path / "old", environment)
    assert raised.value.constraints == ["fast==1", "numpy<2"]


@pytest.mark.slow
def test_each_copy_gets_its_own_modules_and_pickles(lab, index, bare_python, tmp_path):
    tag = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"
    refuses_others = 'if (PySys_GetObject("taken")) _exit(1); PySys_SetObject("used", module);'
    takes = 'if (PySys_GetObject("used")) _exit(1); PySys_SetObject("taken", module);'
    for version, at_start in (("1", refuses_others), ("2", ""), ("3", takes)):
        index.wheel("fast", version, files=build(tmp_path / version, version, at_start), tag=tag)
    install = [find_uv_bin(), "pip", "install", "--quiet", "--python", bare_python]
    subprocess.run([*install, "fast==2"], check=True)
    lab.write({"vendorbox.toml": '[boxes.old]\npath = "old"\nprivate = ["fast==1"]', "old/net.py": ""})
    lab("sync", "--env", bare_python)
    code = """
        import pickle, sys, vendorbox
        {}
        for each, version in ((old, "1"), (fast, "2")):
            assert each.found() == (each, each, each, version)
            assert sys.modules[each.__name__ + ".entered"].__name__ == version
            for cls in (each.Static, each.Frozen):
                assert type(pickle.loads(pickle.dumps(cls()))) is cls
        with vendorbox.use("old"):
            print(pickle.dumps(old.Static, 0).hex())
    """
    imports = ["import fast", "old = vendorbox.load('old', 'fast')"]
    for order in (imports, imports[::-1]):
        written = lab.python(code.format("; ".join(order)), VENDORBOX_ENV=str(bare_python))
        assert bytes.fromhex(written).startswith(pickle.GLOBAL + b"fast\nStatic\n")

    subprocess.run([*install, "fast==3"], check=True)
    assert "cannot share a process with the environment's 3" in lab.refuses("sync", "--env", bare_python)
