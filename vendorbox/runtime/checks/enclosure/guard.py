"""Refuses Python's own writes to real files.

Where the kernel refuses them too, this names the path, and covers what Landlock does not: modes, owners and times.
"""

from __future__ import annotations

import builtins
import errno
import io
import os
import shutil
import stat
import sys
from functools import update_wrapper
from typing import Any, Callable
from urllib.parse import unquote

from vendorbox.runtime import layout
from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.protocol import SHARED_MEMORY, Job
from vendorbox.runtime.sandbox import router

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_F_GETPATH = 50  # on macOS
_MAKERS = ("mkdir", "mkfifo", "mknod")
_REMOVERS = ("remove", "unlink", "rmdir")
_CHANGERS = ("truncate", "chmod", "chown", "utime", "chflags", "setxattr", "removexattr", "fchmod", "fchown")
_LINK_CHANGERS = ("lchmod", "lchown", "lchflags")
_SUPPORT_LISTS = ("supports_dir_fd", "supports_fd", "supports_follow_symlinks")


class WriteRefusedError(PermissionError):
    """A check has tried to change a real file.

    It is what a folder without write permission would raise, since code that can do without the file catches that.
    """


def refuse_writes(job: Job, tell: Callable[..., None]) -> None:
    """Guards every function of Python's that can change a file. `tell` writes an event into the journal."""
    guard = _Guard(job, tell)
    for names, check in ((_MAKERS, guard.making), (_REMOVERS, guard.removing), (_CHANGERS, guard.changing)):
        for name in names:
            _guard_os(name, check)
    for name in _LINK_CHANGERS:
        _guard_os(name, lambda path, *_, **__: guard.changing(path, follow_symlinks=False))
    _guard_os("symlink", lambda src, dst, *_, dir_fd=None, **__: guard.making(dst, dir_fd=dir_fd))
    _guard_os("link", guard.linking)
    _guard_os("open", guard.opening)
    for name in ("rename", "replace"):
        _guard_os(name, guard.renaming, _across_mounts(getattr(os, name)))
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(_audit_hook(guard))
    else:
        _guard_open_without_audit(guard)
    router.start().when_imported("torch.serialization", lambda module: _guard_torch_save(module, guard))


class _Guard:
    """Judges each write by its real path. Each check takes the arguments of the functions that it stands before."""

    def __init__(self, job: Job, tell: Callable[..., None]) -> None:
        self._writable: dict[str, bool] = job["writable"]
        self._tell = tell
        self._is_alone: bool = job["confinement"] == protocol.UNAIDED
        self._copy_with_links = job["copy"] if job["confinement"] == protocol.READ_ONLY else None

    def opening(self, path: Any, flags: int, *_: Any, dir_fd: int | None = None, **__: Any) -> None:
        if not flags & _WRITING or isinstance(path, int):
            return
        real = _located(path, dir_fd, follow=True)
        if self._may_make(real) or _is_no_file(path, real, dir_fd):
            return
        if flags & os.O_TRUNC and self._copy_with_links:
            link = _located(path, dir_fd, follow=False)
            if layout.is_inside(link, self._copy_with_links):
                os.unlink(link)  # nothing of the old file is wanted, so a new one does what a layer would
                return
        self._refuse(real)

    def making(self, path: Any, *_: Any, dir_fd: int | None = None, **__: Any) -> None:
        real = _located(path, dir_fd, follow=False)
        if not self._may_make(real) and not os.path.lexists(real):  # otherwise it fails with the error that is expected
            self._refuse(real)

    def removing(self, path: Any, *, dir_fd: int | None = None) -> None:
        os.lstat(path, dir_fd=dir_fd)  # for what is not there, a read-only mount would give an error of its own
        self.changing(path, dir_fd=dir_fd, follow_symlinks=False)

    def changing(
        self, path: Any = None, *_: Any, dir_fd: int | None = None, follow_symlinks: bool = True, **options: Any
    ) -> None:
        real = _located(options.get("fd", path), dir_fd, follow=follow_symlinks)
        if not self._allows(real) and os.path.lexists(real):
            self._refuse(real)

    def renaming(self, src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None) -> None:
        self.removing(src, dir_fd=src_dir_fd)
        real = _located(dst, dst_dir_fd, follow=False)
        if not self._may_make(real):
            self._refuse(real)

    def linking(
        self, src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None, **_: Any
    ) -> None:
        """Refuses a hard link to a real file, since a write to the link would reach that file."""
        self.changing(src, dir_fd=src_dir_fd)
        self.making(dst, dir_fd=dst_dir_fd)

    def connecting(self, database: Any) -> None:
        """Judges a connection to SQLite, which writes in C.

        Only the kernel can let it query a real database and not change it.
        """
        name = os.fsdecode(database)
        if name.startswith("file:"):
            name, _, options = name[len("file:") :].partition("?")
            if any(each in options.split("&") for each in ("mode=ro", "mode=memory", "immutable=1")):
                return
            name = unquote(name)
        if name not in ("", ":memory:") and (self._is_alone or not os.path.exists(name)):
            self.opening(name, os.O_RDWR)

    def _may_make(self, path: str) -> bool:
        is_allowed = self._allows(path)
        if is_allowed and os.path.dirname(path) == SHARED_MEMORY and not os.path.lexists(path):
            self._tell(shared=path)  # for the supervisor to remove, or the next check would take it for a real file
        return is_allowed

    def _allows(self, path: str) -> bool:
        while path not in self._writable:
            below = path
            path = os.path.dirname(path)
            if path == below:
                return False
        return self._writable[path]

    def _refuse(self, path: str) -> None:
        if "__pycache__" not in path.split(os.sep):  # Python does without its bytecode
            self._tell(refused=path)
        raise WriteRefusedError(errno.EACCES, protocol.WRITE_REFUSAL, path)


def _located(path: Any, dir_fd: int | None, *, follow: bool) -> str:
    """The real path. Without `follow`, a link at its end stands for itself."""
    if isinstance(path, int):
        return _path_of(path)
    name = os.fsdecode(path)
    if dir_fd is not None:
        name = os.path.join(_path_of(dir_fd), name)
    folder, last = os.path.split(name)
    if follow or last in ("", ".", ".."):
        return os.path.realpath(name)
    return os.path.join(os.path.realpath(folder), last)


def _path_of(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, _F_GETPATH, bytes(1024)).partition(b"\0")[0])
    return os.path.realpath(f"/proc/self/fd/{descriptor}")


def _is_no_file(path: Any, real: str, dir_fd: int | None) -> bool:
    """A device, a pipe, or something that is open and has no name."""
    try:
        mode = os.stat(path, dir_fd=dir_fd).st_mode
    except OSError:
        return False
    return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode) or not os.path.exists(real)


class _Guarded:
    """A function with a check before it.

    Like a built-in function and unlike a Python one, it does not become a method where a class holds it.
    """

    def __init__(self, original: Any, check: Callable[..., None], function: Callable[..., Any]) -> None:
        update_wrapper(self, original)
        self._check = check
        self._function = function
        self._name = original.__name__

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        self._check(*arguments, **options)
        return self._function(*arguments, **options)

    def __reduce__(self) -> str:
        return str(self._name)


def _guard_os(name: str, check: Callable[..., None], function: Callable[..., Any] | None = None) -> None:
    original = getattr(os, name, None)
    if original is not None:
        guarded = _Guarded(original, check, function or original)
        _replace(original, guarded, name, [os, sys.modules[os.name]])
        for support_list in _SUPPORT_LISTS:
            supported = getattr(os, support_list)
            if original in supported:
                supported.add(guarded)


def _replace(original: Any, guarded: Any, name: str, owners: list[Any]) -> None:
    """Puts the guarded function wherever an owner has the original.

    Before Python 3.11, pathlib keeps the functions that it found when it was imported.
    """
    for owner in (*owners, getattr(sys.modules.get("pathlib"), "_NormalAccessor", None)):
        if getattr(owner, name, None) is original:
            setattr(owner, name, guarded)


def _audit_hook(guard: _Guard) -> Callable[[str, tuple[Any, ...]], None]:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, mode, flags = arguments
            if mode is not None:  # otherwise it is `os.open`, whose event lacks the `dir_fd`
                guard.opening(path, flags)
        elif event == "sqlite3.connect":
            guard.connecting(arguments[0])

    return hook


def _guard_open_without_audit(guard: _Guard) -> None:
    """Guards `open` in Python 3.7, which has no audit hooks."""

    def check(file: Any, mode: str = "r", *_: Any, **__: Any) -> None:
        if set(mode) & set("wax+"):
            guard.opening(file, os.O_WRONLY | (os.O_TRUNC if "w" in mode else 0))

    original = io.open
    guarded = _Guarded(original, check, original)
    _replace(original, guarded, "open", [builtins, io])
    for module, name in (("tarfile", "bltn_open"), ("bz2", "_builtin_open")):
        _replace(original, guarded, name, [sys.modules.get(module)])


def _guard_torch_save(serialization: Any, guard: _Guard) -> None:
    """Guards `torch.save`, which opens its file in C++ from torch 1.6 on, with an error that does not name it."""

    def check(name_or_buffer: Any) -> None:
        if isinstance(name_or_buffer, (str, os.PathLike)):
            guard.opening(name_or_buffer, os.O_WRONLY | os.O_TRUNC)

    original = getattr(serialization, "_open_zipfile_writer", None)
    if original is not None:
        serialization._open_zipfile_writer = _Guarded(original, check, original)


def _across_mounts(rename: Callable[..., None]) -> Callable[..., None]:
    """Makes a rename fall back on copying.

    The enclosure sets borders that a real run would not meet. An overlay may also refuse to rename a folder.
    """

    def move(src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None) -> None:
        try:
            rename(src, dst, src_dir_fd=src_dir_fd, dst_dir_fd=dst_dir_fd)
            return
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
        source = _located(src, src_dir_fd, follow=False)
        target = _located(dst, dst_dir_fd, follow=False)
        is_folder = stat.S_ISDIR(os.lstat(source).st_mode)
        if os.path.lexists(target):
            (os.rmdir if is_folder else os.unlink)(target)
        if is_folder:
            os.mkdir(target)
            for name in os.listdir(source):
                move(os.path.join(source, name), os.path.join(target, name))
            os.rmdir(source)
        else:
            shutil.copy2(source, target, follow_symlinks=False)
            os.unlink(source)

    return move
