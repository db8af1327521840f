"""Serves the downloads of torch and urllib from pinned files."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from functools import partial, wraps
from types import FunctionType
from urllib.parse import urlparse

from vendorbox.runtime.edits import content_hash
from vendorbox.runtime.sandbox.hub.pinned import Served, file_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def route_urllib(request: Any) -> None:
    """Answers a plain GET of a pinned address, which is how `download_url_to_file` and `urlretrieve` ask."""
    original = request.OpenerDirector.open

    @wraps(original)
    def open_or_serve(opener: Any, fullurl: Any, data: Any = None, *arguments: Any, **options: Any) -> Any:
        asked = request.Request(fullurl) if isinstance(fullurl, str) else fullurl
        is_plain = data is None and asked.get_method() in ("GET", "HEAD") and not asked.has_header("Range")
        served = file_for(asked.full_url) if is_plain and asked.type in ("http", "https") else None
        if served is None:
            return original(opener, fullurl, data, *arguments, **options)
        return _response(request, asked.full_url, served.checked_path())

    request.OpenerDirector.open = open_or_serve


def _response(request: Any, url: str, path: str) -> Any:
    size = os.path.getsize(path)
    headers = request.http.client.HTTPMessage()
    headers["Content-Type"] = "application/octet-stream"
    headers["Content-Length"] = str(size)
    response = request.addinfourl(open(path, "rb"), headers, url, 200)  # noqa: SIM115
    vars(response).update(status=200, reason="OK", length=size, getheader=headers.get, getheaders=headers.items)
    return response


def route_torch(module: Any) -> None:
    """Makes `load_state_dict_from_url`, which was `load_url` at first, read a pin and pass torch's cache by.

    That cache goes by a file's name alone, so it may hold somebody else's `model.pth`.
    """
    for name in ("load_state_dict_from_url", "load_url"):
        divert(module, name, _load_state_dict)


def _load_state_dict(original: Any, url: str, model_dir: Any = None, *arguments: Any, **options: Any) -> Any:
    served = file_for(url)
    if served is None:
        return original(url, model_dir, *arguments, **options)
    given = {**dict(zip(("map_location", "progress", "check_hash", "file_name"), arguments)), **options}
    name = given.get("file_name") or os.path.basename(urlparse(url).path)
    path = served.checked_path()
    if given.get("check_hash"):
        _require_hash_in(name, served)
    if model_dir is not None and not os.path.lexists(os.path.join(model_dir, name)):  # the caller may look there
        copy_out(path, os.path.join(model_dir, name))
    with tempfile.TemporaryDirectory() as folder:
        os.symlink(path, os.path.join(folder, os.path.basename(name)))
        if options.get("file_name"):
            options["file_name"] = os.path.basename(name)
        return original(url, folder, *arguments, **options)


def _require_hash_in(name: str, served: Served) -> None:
    stated = re.search(r"-([a-f0-9]*)\.", name)
    found = served.sha256 or content_hash(served.path)
    if stated and not found.startswith(stated[1]):
        raise RuntimeError(f'invalid hash value (expected "{stated[1]}", got "{found}" for the pinned {served.path})')


def copy_out(pinned: str, path: str) -> None:
    """Gives a caller a copy of its own, in one step, since each rank of a job may be asking."""
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    staged = f"{path}.{os.urandom(4).hex()}.partial"
    shutil.copyfile(pinned, staged)
    os.replace(staged, path)


def divert(module: Any, name: str, handler: Callable[..., Any]) -> None:
    """Sends the calls of a library's function to `handler`, which gets the function as it was before its arguments.

    The function itself is changed, since other modules may have imported it by name long before.
    """
    function: Any = vars(module).get(name)
    if getattr(function, "__module__", None) != module.__name__:  # this release defines it elsewhere, or not at all
        return
    while function.__closure__ and hasattr(function, "__wrapped__"):
        function = function.__wrapped__
    if function.__closure__:  # no other code fits it
        setattr(module, name, wraps(function)(partial(handler, getattr(module, name))))
        return
    original = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__
    function.__code__ = _diverted.__code__
    function.__defaults__ = None
    function.__kwdefaults__ = {"_vendorbox_handler": partial(handler, original)}
    function.__wrapped__ = original  # for its signature


def _diverted(*arguments: Any, _vendorbox_handler: Any, **options: Any) -> Any:
    return _vendorbox_handler(*arguments, **options)
