"""The format of a bundle: a zip file that is not compressed, with an index. See docs/reference/bundle.md."""

import hashlib
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Lock, format_lock
from vendorbox.runtime.edits import content_hash
from vendorbox.support.files import replacing

BUNDLE_VERSION = 1
INDEX = "bundle.json"
_LARGEST_INDEX = 16 << 20
_CHUNK = 1 << 20
_PLAIN_PATH = re.compile(r"(?!.*(^|/)\.\.?(/|$))[^/\\:\0]+(/[^/\\:\0]+)*")
_AGAIN = "copy it again, or make a new one with `vendorbox bundle FILE`"


@dataclass(frozen=True)
class BundleIndex:
    """What a bundle says of itself, in bundle.json."""

    lock: str
    target: str | None  # None if it has no packages, as with --env
    members: Mapping[str, str]  # their hashes
    builds: Mapping[str, Any]  # by key, what the cache says of each


def lock_digest(lock: Lock) -> str:
    """A hash of what a lock says, whatever its line ends and whichever release wrote it."""
    return _digest(format_lock(lock))


def _digest(lock_text: str) -> str:
    return hashlib.sha256(lock_text.replace("\r\n", "\n").partition("\n\n")[2].encode()).hexdigest()


def write_bundle(
    file: Path, lock: Lock, target: str | None, members: Mapping[str, Path], builds: Mapping[str, Any]
) -> None:
    """Writes the `members` with an index of their hashes. The file appears only once it is whole."""
    hashes = {name: content_hash(str(path.resolve())) for name, path in members.items()}
    index = {"version": BUNDLE_VERSION, **vars(BundleIndex(lock_digest(lock), target, hashes, builds))}
    with replacing(file) as staged, zipfile.ZipFile(staged, "w", strict_timestamps=False) as archive:
        archive.writestr(INDEX, json.dumps(index, indent=1))
        for name, path in members.items():
            archive.write(path, name)


def is_bundle(file: Path) -> bool:
    """Whether a file is a zip with a bundle's index, and so may be replaced by another bundle."""
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return INDEX in archive.namelist()


class Bundle:
    """An open bundle, whose members are known to match its index by name and to stay inside their folder."""

    def __init__(self, file: Path, archive: zipfile.ZipFile) -> None:
        self._file = file
        self._archive = archive
        if archive.getinfo(INDEX).file_size > _LARGEST_INDEX:
            raise ValueError("its index is too large")
        stated = json.loads(archive.read(INDEX))
        if stated["version"] > BUNDLE_VERSION:
            message = f"{file} has format version {stated['version']}, from a newer vendorbox"
            raise VendorboxError(message, hint="upgrade vendorbox")
        self.index = BundleIndex(stated["lock"], stated["target"], dict(stated["members"]), dict(stated["builds"]))
        for name in (*archive.namelist(), *self.index.members):
            if not _PLAIN_PATH.fullmatch(name):
                raise self.altered(f"its member {name!r} would escape it")
        if disputed := set(archive.namelist()) ^ {INDEX, *self.index.members}:
            raise self.altered(f"its index and its contents disagree on {min(disputed)}")

    def is_made_for(self, lock: Lock, text: str) -> bool:
        """Whether this is the lock's bundle. The lock's own `text` may have parameters in URLs that reading drops."""
        return self.index.lock in (lock_digest(lock), _digest(text))

    def altered(self, how: str) -> VendorboxError:
        """The error for a bundle that is not as it was made."""
        return VendorboxError(f"{self._file} was altered: {how}", hint=_AGAIN)

    def unpack(self, folder: Path) -> None:
        """Writes every member into a folder, and checks its hash on the way."""
        for name, expected in self.index.members.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            digest = hashlib.sha256()
            with self._archive.open(name) as source, (folder / name).open("xb") as copy:
                while chunk := source.read(_CHUNK):
                    digest.update(chunk)
                    copy.write(chunk)
            if digest.hexdigest() != expected:
                raise self.altered(f"{name} has the wrong hash")


@contextmanager
def open_bundle(file: Path) -> Iterator[Bundle]:
    """Opens a bundle. Damage that shows while it is read becomes one clear error."""
    try:
        with zipfile.ZipFile(file) as archive:
            yield Bundle(file, archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, KeyError, TypeError, ValueError) as error:
        raise VendorboxError(f"{file} is cut off, damaged, or no bundle: {error}", hint=_AGAIN) from error
