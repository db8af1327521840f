"""Writes moved_names.py, by comparing real releases.

    python -m tests.runtime.cures.compare_releases NEW_PYTHON NEWEST_STDLIB_PYTHON OLD_PYTHON…

A name gets a row if an old environment has it, the new one does not, and the very same object had another name there
that the new one still has. A module gets one if it has only gained an underscore. RENAMED adds what the libraries'
release notes say and no comparison can show; those rows are checked against the same environments.
"""

import json
import subprocess
import sys
from pathlib import Path

TABLE = Path(__file__).parents[3] / "vendorbox/runtime/cures/moved_names.py"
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
WINDOWS = """barthann bartlett blackman blackmanharris bohman boxcar chebwin cosine exponential flattop gaussian hamming
hann kaiser nuttall parzen triang tukey"""
RENAMED = {
    **{f"numpy.{name}": f"builtins.{name}" for name in ("bool", "int", "float", "complex", "object", "str")},
    **{f"numpy.{name}": "numpy.inf" for name in ("Inf", "Infinity", "infty", "PINF")},
    **{f"numpy.{name}": "numpy.nan" for name in ("NaN", "NAN")},
    "numpy.long": "builtins.int",
    "numpy.unicode": "builtins.str",
    "numpy.warnings": "warnings",
    "numpy.math": "math",
    "numpy.product": "numpy.prod",
    "numpy.cumproduct": "numpy.cumprod",
    "numpy.round_": "numpy.round",
    "numpy.alltrue": "numpy.all",
    "numpy.sometrue": "numpy.any",
    "numpy.trapz": "numpy.trapezoid",
    "numpy.typeDict": "numpy.sctypeDict",
    "numpy.row_stack": "numpy.vstack",
    "numpy.lib.pad": "numpy.pad",
    **{f"scipy.misc.{name}": f"scipy.special.{name}" for name in ("comb", "logsumexp", "factorial", "factorial2")},
    **{f"scipy.signal.{name}": f"scipy.signal.windows.{name}" for name in WINDOWS.split()},
    "scipy.signal.hanning": "scipy.signal.windows.hann",
    "scipy.integrate.trapz": "scipy.integrate.trapezoid",
    "scipy.integrate.cumtrapz": "scipy.integrate.cumulative_trapezoid",
    **{
        f"PIL.Image.{old}": f"PIL.Image.{new}"
        for old, new in (("ANTIALIAS", "LANCZOS"), ("LINEAR", "BILINEAR"), ("CUBIC", "BICUBIC"))
    },
    **{f"{module}.PILLOW_VERSION": "PIL.__version__" for module in ("PIL", "PIL.Image")},
    **{
        f"torchvision.{module}.{old}": f"torchvision.transforms.{new}"
        for module in ("transforms", "transforms.transforms")
        for old, new in (("Scale", "Resize"), ("RandomSizedCrop", "RandomResizedCrop"))
    },
    "torchvision.models.utils.load_state_dict_from_url": "torch.hub.load_state_dict_from_url",
    "torchvision.transforms.functional.scale": "torchvision.transforms.functional.resize",
    **{
        f"torch.{module}._download_url_to_file": "torch.hub.download_url_to_file"
        for module in ("hub", "utils.model_zoo")
    },
    "torch.utils.model_zoo.urlparse": "urllib.parse.urlparse",
    "torch.utils.model_zoo.HASH_REGEX": "torch.hub.HASH_REGEX",
    "torch._utils._accumulate": "itertools.accumulate",
    "time.clock": "time.process_time",
    "base64.encodestring": "base64.encodebytes",
    "base64.decodestring": "base64.decodebytes",
    "configparser.SafeConfigParser": "configparser.ConfigParser",
}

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
VERSIONS = """
import platform
found = ["Python " + platform.python_version()]
for name in ("torch", "torchvision", "numpy", "scipy", "PIL"):
    try:
        found.append(name + " " + __import__(name).__version__.partition("+")[0])
    except ImportError:
        pass
print('"%s"' % ", ".join(found))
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
    return rows


def main(new, newest_stdlib, *olds):
    def which_exist(names):
        standard = [name for name in names if top(name) in STANDARD]
        return {*ask(new, WHICH_EXIST, sorted({*names} - {*standard})), *ask(newest_stdlib, WHICH_EXIST, standard)}

    rows = {name: place for old in olds for name, place in rows_from(old, which_exist).items()}
    once = {name for old in olds for name in ask(old, WHICH_EXIST, list(RENAMED))}
    assert once == RENAMED.keys(), RENAMED.keys() - once
    assert which_exist(list(RENAMED.values())) == set(RENAMED.values())
    rows = {name: place for name, place in (rows | RENAMED).items() if not name.startswith(LEFT_OUT)}
    compared = "".join(
        f"{role}: {ask(python, VERSIONS)}\n"
        for role, pythons in (("Old", olds), ("New", [new, newest_stdlib]))
        for python in pythons
    )
    lines = "".join(f"{name} {place}\n" for name, place in sorted(rows.items()))
    TABLE.write_text(
        f'"""Moved names, each with its new one. tests/runtime/cures/compare_releases.py writes this, from:\n\n'
        f'{compared}"""\n\n_ROWS = """\n{lines}"""\n\nMOVED = dict(row.split() for row in _ROWS.strip().splitlines())\n'
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
