"""Tells whether a program on PATH belongs to another Python. Every `run` loads this, so it imports little."""

import os

# The tools that a lab is likeliest to run, each with its package. They count as Python's whatever they look like.
PACKAGES = {
    **{name: name for name in ("pytest", "ipython", "jupyter", "tensorboard", "accelerate", "deepspeed", "wandb")},
    **{name: name for name in ("coverage", "mypy", "pylint", "black", "flake8", "isort", "cython", "pip")},
    "py.test": "pytest",
    "jupyter-lab": "jupyterlab",
    "jupyter-notebook": "notebook",
    "sphinx-build": "sphinx",
    "torchrun": "torch",
}
# What some sites wrap in Python, and what runs none of the lab's code in its own interpreter.
_OF_THE_MACHINE = (
    *("vendorbox", "sbatch", "srun", "salloc", "squeue", "scancel", "sinfo", "qsub", "bsub"),
    *("git", "make", "nvidia-smi", "conda", "mamba"),
)
_LAUNCHERS = ("env", "nohup", "nice", "time", "timeout", "stdbuf", "taskset", "xvfb-run", "srun", "mpirun", "mpiexec")
_SUFFIXES = (".exe", ".bat", ".cmd") if os.name == "nt" else ("",)
_LONGEST_HEAD = 4096


def tool_of_another_python(command: list[str], python: str, path: str) -> str | None:
    """The program that the command would start, by itself or behind a launcher, if it is another Python's."""
    words = command if command[0] in _LAUNCHERS else command[:1]
    for before, word in zip(["", *words], words, strict=False):
        if word.startswith("PATH=") or (os.path.isfile(word) and os.access(word, os.X_OK) and os.path.dirname(word)):
            return None  # the user has chosen
        program = None if word in _LAUNCHERS else _which(word, path)
        if program and not _is_others(program, python, path):
            return None
        may_be_value = before.startswith("-") and before.replace("-", "").isalpha()  # as in `srun -J pytest`
        if program and not may_be_value:
            return program
    return None


def _is_others(program: str, python: str, path: str) -> bool:
    """Whether a program is an interpreter other than `python`, or a tool that was installed for one."""
    name = tool_name(program)
    folder = os.path.dirname(os.path.realpath(program))
    if name in _OF_THE_MACHINE or any(_is_own_folder(each, python) for each in (os.path.dirname(program), folder)):
        return False
    if os.path.basename(os.path.dirname(program)) == "shims":
        return _is_pythons_shim(program, python, path)
    if is_interpreter(name):
        return not _is_same(program, python)
    head = _head_of(program)
    interpreter = _interpreter_in(head, program)
    if interpreter is None:
        return name in PACKAGES
    if os.path.basename(interpreter) != interpreter:
        return not _is_same(interpreter, python)
    found = _which(interpreter, path)
    if found is None or not _is_same(found, python):
        return True
    # It would get our Python. That suits a script of the user's, and not a tool whose package lies elsewhere.
    is_installed = "sys.exit(" in head and ("entry_point" in head or "sys.argv[0]" in head)
    is_beside_python = any(_which(each, folder) for each in ("python", "python3"))
    return not _is_beside(program, python) and (name in PACKAGES or is_installed or is_beside_python)


def tool_name(program: str) -> str:
    """A program's name without a version, as `pip` for pip3.12."""
    name = os.path.basename(program)
    name = os.path.splitext(name)[0] if os.name == "nt" else name
    bare = name.rstrip("0123456789.-")
    return bare if bare in PACKAGES else name


def is_interpreter(name: str) -> bool:
    """Whether a program's name is one such as python, python3.13t or pypy3."""
    return name.rstrip("tmdw").rstrip("0123456789.") in ("python", "pypy")


def _which(name: str, path: str) -> str | None:
    if os.path.basename(name) != name:
        return None
    files = (os.path.join(folder, name + suffix) for folder in path.split(os.pathsep) for suffix in _SUFFIXES)
    return next((file for file in files if os.path.isfile(file) and os.access(file, os.X_OK)), None)


def _is_own_folder(folder: str, python: str) -> bool:
    """Whether all programs in a folder are the environment's. That is not so of /usr/bin."""
    scripts = os.path.dirname(python)
    prefixes = (os.path.dirname(scripts), scripts)  # conda on Windows has its Python at the top
    if not any(os.path.exists(os.path.join(each, mark)) for each in prefixes for mark in ("pyvenv.cfg", "conda-meta")):
        return False
    return os.path.realpath(folder) in (os.path.realpath(scripts), os.path.realpath(os.path.join(scripts, "Scripts")))


def _is_beside(program: str, python: str) -> bool:
    return os.path.realpath(os.path.dirname(program)) == os.path.realpath(os.path.dirname(python))


def _is_same(interpreter: str, python: str) -> bool:
    """A virtual environment's Python is a link to another, and has other packages."""
    if _is_own_folder(os.path.dirname(interpreter), python):
        return True
    is_virtual = (
        os.path.exists(os.path.join(os.path.dirname(each), "..", "pyvenv.cfg")) for each in (interpreter, python)
    )
    return os.path.realpath(interpreter) == os.path.realpath(python) and not any(is_virtual)


def _head_of(program: str) -> str:
    try:
        with open(program, "rb") as file:
            return os.fsdecode(file.read(_LONGEST_HEAD))
    except OSError:
        return ""


def _interpreter_in(head: str, program: str) -> str | None:
    """The Python that a script starts under: by its first line, or as a shell script that only hands over to one."""
    if not head.startswith("#!"):
        return None
    first, *rest = head[2:].splitlines() or [""]
    for word in first.split():
        if is_interpreter(os.path.basename(word)):
            return word
    handover = next((line for line in rest if line.lstrip("'\" \t").startswith("exec")), None)
    if handover is None:
        return None
    import shlex

    if handover.startswith("'''exec'") and "dirname" in handover:  # uv's, in an environment that can be moved
        return os.path.join(os.path.dirname(os.path.realpath(program)), "python")
    try:
        started = shlex.split(handover)[1:2]
    except ValueError:
        return None
    return next((word for word in started if os.path.isabs(word) and is_interpreter(os.path.basename(word))), None)


def _is_pythons_shim(shim: str, python: str, path: str) -> bool:
    """pyenv, asdf and mise have a shim for every program that they hold, even conda's `sqlite3` or Node's `npm`."""
    import glob

    name = tool_name(shim)
    if name in PACKAGES or is_interpreter(name):
        return True
    top = glob.escape(os.path.dirname(os.path.dirname(shim)))
    places = (
        os.path.join(top, each, "bin", glob.escape(os.path.basename(shim))) for each in ("versions/*", "installs/*/*")
    )
    if programs := [program for place in places for program in glob.glob(place)]:
        return any(_is_others(program, python, path) for program in programs)
    head = _head_of(shim)
    return "pyenv" in head or "asdf-plugin: python" in head
