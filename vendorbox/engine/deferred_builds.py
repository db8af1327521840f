"""Which deferred build a failure has run into."""

import re
from pathlib import Path

from vendorbox.project.manifest.document import Manifest
from vendorbox.runtime.native.absent import DEFERRED
from vendorbox.support.files import bytes_of

_NO_SUCH_OPERATOR = re.compile(r"_OpNamespace|No such operator|operator \S+ does not exist")
_NOT_BORROWED = re.compile(r"-packages/|^<|/runtime/|/lib/python")


def deferred_build_behind(failure: str, manifest: Manifest, box: str) -> str | None:
    """The box whose `deferred` build a failure of this box's calls for: itself, or one that it needs.

    `failure` is the message with the traceback. `ManifestText.stop_deferring` is the remedy.
    """
    boxes = [manifest.boxes[box], *manifest.needed_boxes(box)]
    deferred = [each.name for each in boxes if each.build and any(script.deferred for script in each.build.setups)]
    if named := [name for name in deferred if f"{DEFERRED}, in box `{name}`" in failure]:
        return named[0]
    # A library of operators has no stand-in. Its package says in its own words that the file is missing.
    files = [each.replace("\\", "/") for each in re.findall(r'File "([^"]+)", line', failure)]
    last = next((each for each in reversed(files) if not _NOT_BORROWED.search(each)), "")
    owner = next((name for name in deferred if re.search(rf"/builds/[^/]+/{re.escape(name)}/", last)), None)
    if owner is None or _NO_SUCH_OPERATOR.search(failure):
        return owner
    is_refusal = re.search("ImportError|OSError", failure) and not re.search("No module named|cannot import", failure)
    return owner if is_refusal and b"load_library" in (bytes_of(Path(last)) or b"") else None
