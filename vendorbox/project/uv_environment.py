"""Whether uv's `.venv` is as the last sync left it. `run` asks this too, so it loads little."""

import os
import sys

from vendorbox.runtime import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_as_recorded(record: "dict[str, Any]", prefix: str, top: str) -> bool:
    """Whether uv.lock and the installed packages are those of the last sync."""
    lock = layout.fingerprint(os.path.join(top, layout.UV_LOCK))
    return bool(record["files"][-1] == lock and record["listing"] == listing_of(prefix))


def listing_of(prefix: str) -> list[str]:
    """The names of an environment's folders of metadata, which hold the versions."""
    library = os.path.join(prefix, "Lib" if sys.platform == "win32" else "lib")
    places = [library] if sys.platform == "win32" else [os.path.join(library, each) for each in os.listdir(library)]
    folders = filter(os.path.isdir, (os.path.join(each, "site-packages") for each in places))
    return sorted(name for folder in folders for name in os.listdir(folder) if name.endswith(".dist-info"))
