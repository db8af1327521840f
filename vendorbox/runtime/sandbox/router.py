"""Starts the router, in this process and in those that it spawns. A forked process has the router already."""

from __future__ import annotations

import _thread
import sys

from vendorbox.runtime import debugging, layout
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.sandbox import authors, by_path, children, lookups, missing, places
from vendorbox.runtime.sandbox.finder import Finder
from vendorbox.runtime.sandbox.importlib_bootstrap import extensions, hooks
from vendorbox.runtime.sandbox.namespace import Namespace, boxes_with, namespace_of, namespaces, plain_names
from vendorbox.runtime.state import Lab, current_lab, find_box, require_unmoved, set_current_lab

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_SPAWNERS = ("multiprocessing.spawn", "loky.backend.spawn", "joblib.externals.loky.backend.spawn")
_TAKE_WORK = (
    "threading",
    "multiprocessing.process",
    "multiprocessing.pool",
    "concurrent.futures._base",
    "concurrent.futures.thread",
    "concurrent.futures.process",
    "asyncio.threads",
    "loky.process_executor",
    "joblib.externals.loky.process_executor",
)

_starting = _thread.RLock()
_finder: list[Finder] = []


def start() -> Finder:
    """Installs the router, once and for the life of the process."""
    with _starting:
        if not _finder:
            current_lab()  # with no project, fail before anything is changed
            finder = Finder()
            finder.install()
            hooks.install()
            if sys.version_info >= (3, 15):
                from vendorbox.runtime.sandbox.importlib_bootstrap import lazy_imports

                lazy_imports.install()
                finder.when_imported("traceback", missing.adapt_traceback)
            extensions.install()
            lookups.install(finder)
            finder.when_imported("warnings", _route_deprecations)
            by_path.install(finder)
            for module in _SPAWNERS:
                finder.when_imported(module, _hand_over_on_spawn)
            for module in _TAKE_WORK:
                finder.when_imported(module, _route_errands)
            children.install(finder)
            if any(box.private_folder for box in current_lab().boxes.values()):
                finder.when_imported("logging", _route_loggers)
                finder.when_imported("torch.utils.data.datapipes.datapipe", _route_datapipes)
            finder.when_imported("torch.hub", _route_hub)
            _serve_downloads(finder)
            debugging.install(finder.when_imported)
            _finder.append(finder)
    return _finder[0]


def enter(name: str) -> Namespace:
    """The namespace of a box that is ready, with the router installed."""
    namespace = namespaces.get(name) or namespace_of(find_box(name))
    start()
    return namespace


def find_for_pickle(top: str) -> ModuleSpec | None:
    """The module behind a plain name in a pickle that is read outside any block. It must be clear whose it is."""
    try:
        boxes = boxes_with(top)
    except BoxError:
        return None  # there is no project
    if len(boxes) == 1 and enter(boxes[0].name).real_name(top) == top:
        return start().find_spec(top)
    if boxes:
        raise missing.not_found(top, None)
    return None


def _route_deprecations(warnings: Any) -> None:
    from vendorbox.runtime.sandbox import deprecations

    deprecations.route(warnings)


def _route_errands(module: Any) -> None:
    from vendorbox.runtime.sandbox import errands

    errands.route(module)


def _route_loggers(logging: Any) -> None:
    from vendorbox.runtime.sandbox.private import loggers

    loggers.route(logging)


def _route_datapipes(datapipe: Any) -> None:
    from vendorbox.runtime.sandbox.private import datapipes

    datapipes.route(datapipe)


def _route_hub(hub: Any) -> None:
    from vendorbox.runtime.sandbox.hub import loading

    loading.route(hub)


def _serve_downloads(finder: Finder) -> None:
    records, _ = current_lab().downloads
    if records:
        finder.when_imported("urllib.request", _route_urllib)
        for module in ("torch.hub", "torch.utils.model_zoo"):
            finder.when_imported(module, _route_torchs_downloads)
    if any("hub" in record for record in records):
        for module in ("file_download", "_snapshot_download", "hf_api"):
            finder.when_imported(f"huggingface_hub.{module}", _route_hugging_face)


def _route_urllib(request: Any) -> None:
    from vendorbox.runtime.sandbox.hub import downloads

    downloads.route_urllib(request)


def _route_torchs_downloads(module: Any) -> None:
    from vendorbox.runtime.sandbox.hub import downloads

    downloads.route_torch(module)


def _route_hugging_face(module: Any) -> None:
    from vendorbox.runtime.sandbox.hub import hugging_face

    hugging_face.route(module)


class _CallWhenUnpickled:
    """Makes this call in the process that unpickles it."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._call = (function, arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._call


def _hand_over_on_spawn(spawn: Any) -> None:
    original = spawn.get_preparation_data

    def get_preparation_data(*arguments: Any, **options: Any) -> dict[str, Any]:
        return {**original(*arguments, **options), "vendorbox": hand_over()}

    spawn.get_preparation_data = get_preparation_data


def hand_over() -> object:
    """An object that gives the router, with the boxes as they stand here, to whichever process unpickles it."""
    from vendorbox.runtime.sandbox.deprecations import shown
    from vendorbox.runtime.sandbox.side_effects import variables

    for owner in [each for each in namespaces.values() if each.owns_process]:
        require_unmoved(owner.box, layout.NEVER)  # the child would refuse to start, and a Pool would try for ever
    # The child reads it before it has the parent's sys.path, which may be what leads to vendorbox.
    code = f"import sys; sys.path.insert(0, {layout.SHIM!r}); import vendorbox; del sys.path[0]"
    boxes = {name: (each.path, each.installed, each.homes) for name, each in namespaces.items()}
    holders = {top: holder.box.name for top, holder in plain_names.items()}
    scripts = {file: author.box.name for file, author in authors.scripts.items()}
    return [
        _CallWhenUnpickled(exec, code, {}),
        _CallWhenUnpickled(_take_over, current_lab(), places.script_folder(), boxes, holders, scripts),
        _CallWhenUnpickled(variables.take_over, *variables.for_child()),
        _CallWhenUnpickled(shown.take_over, *shown.for_child()),
    ]


def _take_over(
    lab: Lab, script_folder: str | None, boxes: dict[str, Any], holders: dict[str, str], scripts: dict[str, str]
) -> None:
    """Gives a child its parent's boxes, even if the project has been synced anew since the parent started."""
    set_current_lab(lab)
    places.script_folder(script_folder)
    start()
    for name, (path, installed, homes) in boxes.items():
        namespace = namespace_of(lab.boxes[name])
        namespace.path = path
        namespace.installed = installed
        namespace.homes.update(homes)
        namespace.reported_by_parent = namespace.box.side_effects[:]
    plain_names.update((top, namespaces[name]) for top, name in holders.items())
    authors.scripts.update((file, namespaces[name]) for file, name in scripts.items())
