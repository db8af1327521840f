"""Small native sources. Those without torch compile in a fraction of a second."""

import os
import shutil

from tests.helpers.files import write_tree

GPU_TARGET = '[targets.cluster]\ngpus = ["A100", "H100"]\ndriver = "580.65.06"\n'
# A repo's main model, for net/model.py, and the script that trains it.
NET = """from torch import nn
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(2, 2)
    def forward(self, x):
        return self.linear(x)
"""
TRAINING = "from net.model import Net\nmodel = Net()\nmodel(batch).backward()"


def module_source(name, answer, head=""):
    """Of an extension whose `answer()` gives that C expression."""
    return f"""
        #include <Python.h>
        {head}
        static PyObject* answer(PyObject* self, PyObject* unused) {{ return PyLong_FromLong({answer}); }}
        static PyMethodDef methods[] = {{{{"answer", answer, METH_NOARGS, ""}}, {{NULL, NULL, 0, NULL}}}};
        static PyModuleDef definition = {{PyModuleDef_HEAD_INIT, "{name}", "", -1, methods}};
        PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&definition); }}
    """


def add_built_box(lab, name="ops", answer=1, build='{ module = "layers._C", sources = ["csrc/*.cpp"] }'):
    files = {
        "layers/__init__.py": "from . import _C",
        "csrc/module.cpp": module_source("_C", "ANSWER + more()", '#include "answer.h"'),
        "csrc/more.cpp": "int more() { return 0; }",
        "csrc/answer.h": f"#define ANSWER {answer}\nint more();\n",
    }
    write_tree(lab.root / name, files)
    lab.append(f'[boxes.{name}]\npath = "{name}"\nbuild = [{build}]')


def answer_of(lab, name="ops", module="layers._C", **options):
    return lab.python(f"import vendorbox; print(vendorbox.load({name!r}, '{module}:answer')())", **options)


def import_error(lab, name="ops", module="layers", **options):
    return lab(
        "run", "python", "-c", f"import vendorbox; vendorbox.load({name!r}, {module!r})", status=1, **options
    ).stderr


def wrapped_compiler(folder, script):
    """A CXX that runs `script` before the real one."""
    path = write_tree(folder, {"c++": f'#!/bin/sh\n{script}\nexec {shutil.which("c++")} "$@"\n'}) / "c++"
    os.chmod(path, 0o755)
    return str(path)
