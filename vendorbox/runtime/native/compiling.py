"""From sources to a shared library, with each object and each link taken from the cache if it is there."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from vendorbox.runtime import edits, layout, trees
from vendorbox.runtime.abi import abi_of, package_folder
from vendorbox.runtime.native.extension import BuildFailure, Extension
from vendorbox.runtime.native.flags import CommandLines
from vendorbox.runtime.native.store import Store, key_of
from vendorbox.runtime.native.symbols import write_traps
from vendorbox.runtime.native.toolchain import HEADERS, Toolchain, jobs
from vendorbox.runtime.redaction import hide_secrets

_OBJECT = "object.o"
_LIBRARY = "library.so"


class Compiler:
    """Compiles and links the extensions of one box, several files at a time."""

    def __init__(
        self, box: str, top: str, toolchain: Toolchain, store: Store, log: str, tell: Callable[[str], None]
    ) -> None:
        """`top` is the box's folder, whose own path must not matter to the cache."""
        self.top = top
        self._toolchain = toolchain
        self._store = store
        self._log = log
        self._tell = tell
        abi = abi_of()
        identity = toolchain.identity()
        self._setting = key_of(abi, identity)
        self._about = {"box": box, "torch": abi["torch"], "python": abi["python"]}
        self._is_gcc = "Free Software Foundation" in str(identity["cxx"])
        packages = os.path.dirname(package_folder("torch") or package_folder("numpy") or "")
        places = {"box": top, "headers": HEADERS, "cuda": toolchain.cuda_home, "store": store.entries}
        places.update(packages=packages, environment=sys.prefix, python=sys.base_prefix)
        self._places = sorted(((path, f"<{name}>") for name, path in places.items() if path), reverse=True)
        self._writing = threading.Lock()
        self._has_failed = False
        self.reads_outside = False  # a header or an object that is neither the box's nor part of the key

    def build(self, extensions: Sequence[Extension]) -> list[str]:
        """Builds the extensions, and gives the path of each one's library in the cache."""
        self._has_failed = False
        units = [(extension, source) for extension in extensions for source in extension.sources]

        def compile_unit(number: int) -> str:
            try:
                return "" if self._has_failed else self._compile(*units[number], f" ({number + 1}/{len(units)})")
            except BaseException:
                self._has_failed = True
                raise

        with ThreadPoolExecutor(jobs()) as pool:
            try:
                objects = iter(list(pool.map(compile_unit, range(len(units)))))
            except BaseException:
                self._has_failed = True  # after Ctrl-C too
                raise
            inputs = [[next(objects) for _ in extension.sources] for extension in extensions]
            return list(pool.map(self._link, extensions, inputs))

    def run(self, command: list[str], extension: Extension, doing: str) -> None:
        """Runs a build tool in the extension's folder, logs it, and raises `BuildFailure` if it fails."""
        env = {**os.environ, **extension.env, "LC_ALL": "C", "CCACHE_BASEDIR": self.top}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [*self._toolchain.tools, env.get("PYTHONPATH")]))
        done = subprocess.run(
            command,
            cwd=extension.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
        shown = " ".join(shlex.quote(hide_secrets(word)) for word in command)
        output = hide_secrets(done.stdout)
        with self._writing, open(self._log, "a", encoding="utf-8", errors="replace") as log:
            log.write(f"$ {shown}\n{output}\n")
        if done.returncode:
            ending = f"{command[0]}: Killed signal {-done.returncode}" if done.returncode < 0 else ""
            raise BuildFailure(doing, output + ending)

    def path_to_show(self, extension: Extension, source: str) -> str:
        """A source's path for messages: from the box's top, if it lies in the box."""
        path = os.path.normpath(os.path.join(extension.folder, source))
        return os.path.relpath(path, self.top) if layout.is_inside(path, self.top) else path

    def _compile(self, extension: Extension, source: str, count: str = "") -> str:
        command = CommandLines(extension, self._toolchain, self._is_gcc).compile(source)
        store = self._store
        path = os.path.join(extension.folder, source)
        shown = self.path_to_show(extension, source)
        # A new header could hide one that the last compile read.
        folders = [os.path.dirname(path), *(os.path.join(extension.folder, each) for each in extension.include)]
        inside = [each for each in folders if layout.is_inside(each, self.top) and os.path.isdir(each)]
        visible = [sorted(name for name in os.listdir(each) if name.endswith(trees.HEADER_SUFFIXES)) for each in inside]
        attempt = self._key(extension, command, edits.content_hash(path), visible)
        with store.locked(attempt):
            headers = store.note(attempt)
            entry = headers is not None and store.find(key_of(attempt, self._hashes(headers)))
            if not entry:
                self._tell(f"compiling {shown}{count}")
                with store.scratch() as scratch:
                    outputs = ["-o", os.path.join(scratch, _OBJECT), "-MMD", "-MF", os.path.join(scratch, "read")]
                    ccache = ["ccache"] if shutil.which("ccache") and "ccache" not in command[0] else []
                    self.run([*ccache, *command, *outputs], extension, f"compiling {shown}")
                    headers = [self._portable(each) for each in _files_read(outputs[-1], extension.folder)]
                    about = {**self._about, "what": shown}
                    entry = store.commit(scratch, key_of(attempt, self._hashes(headers)), about)
                store.write_note(attempt, headers)
        return os.path.join(entry, _OBJECT)

    def _link(self, extension: Extension, objects: list[str]) -> str:
        command = CommandLines(extension, self._toolchain, self._is_gcc).link(objects)
        given = [self._portable(os.path.normpath(each)) for each in extension.linked_files()]
        key = self._key(extension, command, self._hashes(given), extension.lacks_kernels)
        with self._store.locked(key), self._store.scratch() as scratch:
            entry = self._store.find(key)
            library = os.path.join(scratch, _LIBRARY)
            if entry is None:
                self.run([*command, "-o", library], extension, f"linking {extension.module}")
                if extension.lacks_kernels:
                    traps = write_traps(library, extension.module, os.path.join(scratch, "traps.cpp"))
                    self.run([*command, "-fPIC", traps, "-o", library], extension, f"linking {extension.module}")
                entry = self._store.commit(scratch, key, {**self._about, "what": extension.module})
        return os.path.join(entry, _LIBRARY)

    def _key(self, extension: Extension, command: list[str], *parts: object) -> str:
        words = [self._portable(word) for word in (extension.folder, *command)]
        return key_of(self._setting, words, extension.env, *parts)

    def _portable(self, text: str) -> str:
        """The text with placeholders for its folders, so that it is the same in every project and on every machine."""
        for path, name in self._places:
            text = text[: -len(path)] + name if text.endswith(path) else text.replace(path + os.sep, name + os.sep)
        return text

    def _hashes(self, portable_paths: list[str]) -> dict[str, str | None]:
        hashes: dict[str, str | None] = {}
        paths = {name: path for path, name in self._places}
        for each in portable_paths:
            place, _, rest = each.partition(os.sep)
            if place not in ("<cuda>", "<headers>"):
                path = os.path.join(paths.get(place, os.sep), rest)
                hashes[each] = edits.content_hash(os.path.realpath(path)) if os.path.isfile(path) else None
                self.reads_outside |= not layout.is_inside(os.path.realpath(path), self.top)
        return hashes


def _files_read(depfile: str, folder: str) -> list[str]:
    """The files that a compile read, from its Makefile rule, in which a space is escaped."""
    with open(depfile, "rb") as file:
        rule = os.fsdecode(file.read()).replace("\\\n", " ").partition(": ")[2]
    os.unlink(depfile)
    names = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in re.findall(r"(?:\\.|\S)+", rule))
    return sorted({os.path.normpath(os.path.join(folder, name)) for name in names})
