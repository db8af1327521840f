"""Unpacks an archive or a wheel, and refuses one that would reach outside its folder."""

import itertools
import lzma
import os
import shutil
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import IO

from vendorbox.errors import VendorboxError
from vendorbox.project import limits
from vendorbox.support.files import leaves_its_folder

SUFFIXES = (".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar", ".zip", ".whl")

_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, EOFError, KeyError, zlib.error, lzma.LZMAError)
_BY_HAND = "unpack it yourself and add the folder"


@dataclass(frozen=True)
class _Member:
    """One entry of a tar or zip archive. It is a folder, unless it has content or a link."""

    name: str
    content: IO[bytes] | None = None
    link: str | None = None
    executable: bool = False
    made: float = 0
    size: int = 0


def unpack(archive: Path, name: str, scratch: Path) -> Path:
    """Unpacks an archive in `scratch`, and gives the folder that is the box's top. `name` is the archive's own."""
    tree = scratch / "tree"
    links = _extract(archive, name, tree)
    if name.endswith(".whl"):
        for library in tree.glob("*.data/p*lib"):  # purelib and platlib, which an installer merges in
            shutil.copytree(library, tree, dirs_exist_ok=True)
    top = tree if name.endswith(".whl") else _without_wrapper(tree)
    _make_links(links, top, tree, name)
    return top


def unpack_as_it_is(archive: Path, name: str, tree: Path) -> None:
    """Unpacks an archive into a new folder, with each path as the archive has it."""
    _make_links(_extract(archive, name, tree), tree, tree, name)


def is_checkpoint(file: Path) -> bool:
    """Whether `torch.save` wrote this zip or, in torch's first releases, this tar. It is loaded as it is."""
    with suppress(*_DAMAGED):
        if tarfile.is_tarfile(file):
            with tarfile.open(file) as tar:
                return {"pickle", "storages"} <= {member.name for member in itertools.islice(tar, 5)}
        with zipfile.ZipFile(file) as zip_file:
            return {"data.pkl", "version"} <= {name.rpartition("/")[2] for name in zip_file.namelist()}
    return False


def _extract(archive: Path, name: str, tree: Path) -> dict[Path, str]:
    tree.mkdir()
    try:
        return _write(
            _tar_members(archive, name) if tarfile.is_tarfile(archive) else _zip_members(archive, name), tree, name
        )
    except _DAMAGED as error:
        raise VendorboxError(
            f"{name} is not a whole tar or zip archive",
            hint="check that the address gives the file itself, and not a page about it",
            cause="not-an-archive",
        ) from error
    except RuntimeError as error:  # zipfile's, for a password or a method that it lacks
        raise VendorboxError(f"{name} cannot be unpacked: {error}", hint=_BY_HAND) from error


def _make_links(links: dict[Path, str], top: Path, tree: Path, name: str) -> None:
    """Links come last, so that nothing is ever written through one."""
    for path, target in links.items():
        path.symlink_to(target)
    for path in links:
        if not Path(os.path.realpath(path)).is_relative_to(top.resolve()):
            raise _escapes(name, path.relative_to(tree).as_posix())


def _write(members: Iterator[_Member], tree: Path, name: str) -> dict[Path, str]:
    """Writes the files and folders, and gives the links that are still to be made."""
    links = {}
    size = 0
    for number, member in enumerate(members, 1):
        size += member.size
        _require_within_limits(name, size, number)
        if leaves_its_folder(member.name):
            raise _escapes(name, member.name)
        path = tree.joinpath(*PureWindowsPath(member.name).parts)  # splits on both kinds of slash
        is_folder = member.content is None and member.link is None
        folder = path if is_folder else path.parent
        folder.mkdir(parents=True, exist_ok=True)
        if member.link is not None:
            links[path] = member.link
        elif member.content is not None:
            with member.content, path.open("wb") as file:
                shutil.copyfileobj(member.content, file)
            if member.executable:
                path.chmod(path.stat().st_mode | 0o111)
            # This tells the survey the release's date. Code gets today's, which the bytecode cache goes by.
            if path.name in ("PKG-INFO", "METADATA") and 0 < member.made < time.time():
                os.utime(path, (member.made, member.made))
    for path in links:
        if path.exists():  # other members lie behind this link
            raise _escapes(name, path.relative_to(tree).as_posix())
    return links


def _tar_members(archive: Path, name: str) -> Iterator[_Member]:
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isdev() or (member.islnk() and member.linkname not in tar.getnames()):
                raise _escapes(name, member.name)
            if member.issym():
                yield _Member(member.name, link=member.linkname)
            else:
                yield _Member(
                    member.name,
                    tar.extractfile(member),
                    executable=bool(member.mode & stat.S_IXUSR),
                    made=member.mtime,
                    size=member.size,
                )


def _zip_members(archive: Path, name: str) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zip_file:
        _require_within_limits(name, sum(each.file_size for each in zip_file.infolist()), len(zip_file.infolist()))
        for member in zip_file.infolist():
            mode = member.external_attr >> 16
            if member.filename == "/":  # the zip that Dropbox makes of a folder begins so
                continue
            if stat.S_ISLNK(mode):
                yield _Member(member.filename, link=os.fsdecode(zip_file.read(member)))
            else:
                content = None if member.is_dir() else zip_file.open(member)
                made = time.mktime((*member.date_time, 0, 0, -1))
                yield _Member(member.filename, content, executable=bool(mode & stat.S_IXUSR), made=made)


def _require_within_limits(name: str, size: int, members: int) -> None:
    if size > limits.UNPACKED_GIB << 30 or members > limits.ARCHIVE_MEMBERS:
        raise VendorboxError(
            f"{name} unpacks to more than the limit of {limits.UNPACKED_GIB} GiB or {limits.ARCHIVE_MEMBERS:,} files",
            hint=f"if that is right, {_BY_HAND}",
        )


def _escapes(name: str, member: str) -> VendorboxError:
    return VendorboxError(
        f"{name} has a member that would escape its folder: {member!r}",
        hint=f"get it from another source; or, if you trust it, {_BY_HAND}",
    )


def _without_wrapper(tree: Path) -> Path:
    """The folder that holds the code.

    Releases wrap their files in one folder, `name-1.0/`. A lone package is not such a wrapper.
    """
    entries = [path for path in tree.iterdir() if path.name != "__MACOSX" and not path.name.startswith("._")]
    if len(entries) != 1 or not entries[0].is_dir():
        return tree
    is_package = entries[0].name.isidentifier() and (entries[0] / "__init__.py").exists()
    return tree if is_package else entries[0]
