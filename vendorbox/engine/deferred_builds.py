"""Which deferred build a failure has run into."""

import re

from vendorbox.project.manifest.document import Manifest
from vendorbox.runtime.native.absent import DEFERRED

# A library of operators has no stand-in. Its package looks for the file, and says in its own words that there is none.
_MISSES_A_BINARY = re.compile(
    r"ImportError|ModuleNotFoundError|OSError|_OpNamespace|No such operator|operator \S+ does not exist"
)


def deferred_build_behind(failure: str, manifest: Manifest, box: str) -> str | None:
    """The box whose `deferred` build a failure of this box's calls for: itself, or one that it needs.

    `failure` is the message with the traceback. `ManifestText.stop_deferring` is the remedy.
    """
    boxes = [manifest.boxes[box], *manifest.needed_boxes(box)]
    deferred = [each.name for each in boxes if each.build and any(script.deferred for script in each.build.setups)]
    if named := [name for name in deferred if f"{DEFERRED}, in box `{name}`" in failure]:
        return named[0]
    if not _MISSES_A_BINARY.search(failure) or re.search(r"No module named '\w+'|cannot import name", failure):
        return None
    files = re.findall(r'File "([^"]+)", line', failure)
    borrowed = [
        each for each in files if not re.search(r"-packages[/\\]|^<|[/\\]runtime[/\\]|[/\\]lib[/\\]python", each)
    ]
    last = borrowed[-1].replace("\\", "/") if borrowed else ""
    return next((name for name in deferred if re.search(rf"/builds/[^/]+/{re.escape(name)}/", last)), None)
