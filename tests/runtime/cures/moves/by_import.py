"""Finds moved names by importing old releases, for the libraries whose names are made in C or at run time.

A name gets a row if an old environment has it, the new one does not, and the very same object had another name there
that the new one still has. A module gets one if it has only gained an underscore.
"""

import json
import subprocess

# Each is a Python and what is installed for it.
ENVIRONMENTS = (
    "3.7 torch==1.0.0 numpy==1.15.4",
    "3.7 torch==1.3.1 torchvision==0.4.2 numpy==1.17.5 scipy==1.1.0 pillow==6.2.2",
    "3.8 torch==1.11.0 torchvision==0.12.0 numpy==1.19.5 scipy==1.7.3 pillow==8.4.0",
)
STANDARD = ["base64", "collections", "collections.abc", "configparser", "inspect", "threading", "time"]
# With all their public submodules.
PACKAGES = [
    *("torch.nn", "torch.optim", "torch.utils.data", "torch.autograd", "torch.distributions", "torch.cuda.amp"),
    *("torchvision", "numpy.lib", "scipy.ndimage", "scipy.signal"),
]
MODULES = [
    *("builtins", "torch", "torch.hub", "torch.utils.model_zoo", "torch.cuda", "torch._utils", "numpy", "numpy.linalg"),
    *("numpy.random", "numpy.fft", "numpy.testing", "numpy.exceptions", "PIL", "PIL.Image", "PIL.ImageOps", "scipy"),
    *(
        f"scipy.{name}"
        for name in ("misc", "special", "integrate", "linalg", "stats", "sparse", "spatial", "interpolate")
    ),
]
KIN = {"numpy": ("numpy", "builtins"), "scipy": ("scipy", "numpy", "builtins")}  # whose names each offered as its own
LEFT_OUT = (
    "torch.candidate",
    "torch.utils.data.datapipes",
    "torch._six",
    "torch.jit",
    "torch.utils.data.dataloader.",
    "torch.symeig",
    "torch.rfft",
)
LIST_NAMES = """
import importlib, json, pkgutil, sys, types
packages, modules = json.load(sys.stdin)
def load(name):
    try:
        return importlib.import_module(name)
    except Exception:
        return None
for package in filter(None, map(load, packages)):
    found = pkgutil.walk_packages(package.__path__, package.__name__ + ".", lambda _: None)
    inner = [each.name for each in found if not {"tests", "setup", "prototype"} & set(each.name.split("."))]
    modules += [package.__name__] + [name for name in inner if "._" not in name]
names = {}
for name in modules:
    lazy = load("collections.abc").__all__ if name == "collections" else []
    for key in [*vars(load(name)), *lazy] if load(name) else ():
        value = getattr(load(name), key, None)
        is_thing = callable(value) and not key.startswith("_") and not isinstance(value, types.ModuleType)
        if is_thing:
            names[name + "." + key] = [id(value), str(getattr(value, "__module__", None) or type(value).__module__)]
print("\\n" + json.dumps([names, [name for name in modules if load(name)]]))
"""
WHICH_EXIST = """
import importlib, json, sys
def load(name):
    try:
        return importlib.import_module(name)
    except Exception:
        return None
def exists(name):
    module, _, last = name.rpartition(".")
    return bool(load(name)) or (bool(load(module)) and hasattr(load(module), last))
print("\\n" + json.dumps(list(filter(exists, json.load(sys.stdin)))))
"""


def ask(python, code, question=None):
    done = subprocess.run(
        [python, "-Wignore", "-c", code], input=json.dumps(question), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(done.stdout.splitlines()[-1])


def top(name):
    return name.partition(".")[0]


def private_twins(module):
    package, _, last = module.rpartition(".")
    return [f"{package}._{last}", f"{package}._{last}_impl"] if package else []


def rows_from(old, which_exist):
    names, modules = ask(old, LIST_NAMES, [PACKAGES, MODULES + STANDARD])
    kept = which_exist([*names, *modules, *(twin for module in modules for twin in private_twins(module))])
    rows = {module: twin for module in modules if module not in kept for twin in private_twins(module) if twin in kept}
    in_twins = {
        name: f"{rows[module]}.{last}" for name in names for module, _, last in [name.rpartition(".")] if module in rows
    }
    present = which_exist(list(in_twins.values()))
    confirmed = {name.rpartition(".")[0] for name, twin in in_twins.items() if twin in present}
    rows = {module: twin for module, twin in rows.items() if module in confirmed}  # and not just of a like name
    survivors = {}
    for name in sorted(kept & names.keys(), key=lambda name: (name.count("."), len(name), name)):
        survivors.setdefault(names[name][0], []).append(name)
    for name, (identity, home) in names.items():
        module, _, last = name.rpartition(".")
        # What a module has merely imported for itself is left out.
        is_own = home.startswith(module) or (module in MODULES and top(home) in KIN.get(top(name), ()))
        is_gathered = module not in kept and module.endswith(("utils", "segmentation")) and top(home) == top(name)
        if (
            name not in kept
            and module not in rows
            and (is_own or is_gathered)
            and module not in ("builtins", "numpy.lib")
        ):
            aliases = [
                each for each in survivors.get(identity, []) if top(each) in (top(name), *KIN.get(top(name), ()))
            ]
            if aliases:
                rows[name] = next((each for each in aliases if each.endswith(f".{last}")), aliases[0])
    return {name: place for name, place in rows.items() if not name.startswith(LEFT_OUT)}
