"""Which file a check was about to download when it was refused the network, for the hint that pins that file."""

from __future__ import annotations

import sys
import traceback
from types import FrameType

from vendorbox.runtime.pinned.addresses import HubAddress


def address_being_fetched() -> str | None:
    """The address that the callers are downloading, as the outermost of the libraries among them was given it."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    return next(filter(None, map(_address_in, reversed(frames))), None)


def _address_in(frame: FrameType) -> str | None:
    module = str(frame.f_globals.get("__name__"))
    function = frame.f_code.co_name
    if not module.startswith(("huggingface_hub.", "urllib.request")):
        return None
    given = frame.f_locals
    if function in ("hf_hub_download", "snapshot_download") and "repo_id" in given:
        revision = given.get("revision") if given.get("revision") != "main" else None
        is_whole = _is_for_a_model(frame) or "/" not in given["repo_id"]
        path = "" if is_whole else given.get("filename", "")  # which has its subfolder by now
        return str(HubAddress(given.get("repo_type") or "model", given["repo_id"], revision, path))
    if function == "open" and "req" in given and given["req"].get_method() == "GET":
        return str(given["req"].full_url)
    return None


def _is_for_a_model(frame: FrameType) -> bool:
    """`from_pretrained` goes on to ask for the repo's other files."""
    return any(each.f_code.co_name == "from_pretrained" for each, _ in traceback.walk_stack(frame))
