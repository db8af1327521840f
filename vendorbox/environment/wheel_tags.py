"""Which of a package's wheels a target can install."""

from packaging import tags
from packaging.utils import parse_wheel_filename

from vendorbox.project.lock import File, Package, Request
from vendorbox.project.manifest.targets import Target
from vendorbox.project.systems import version_numbers

_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def wheel_for(package: Package, request: Request) -> File | None:
    """The best of its locked wheels. Without one it must be built."""
    order = tags_of(request)
    ranked = [(rank, file.name, file) for file in package.files if (rank := rank_of(file.name, order)) is not None]
    return min(ranked)[2] if ranked else None


def rank_of(file_name: str, order: list[tags.Tag]) -> int | None:
    offered = parse_wheel_filename(file_name)[3] if file_name.endswith(".whl") else ()
    return next((rank for rank, tag in enumerate(order) if tag in offered), None)


def tags_of(request: Request) -> list[tags.Tag]:
    """Those of the target, whatever this machine is."""
    python = version_numbers(request.python)[:2]
    interpreter = f"cp3{python[1]}"
    abi = f"{interpreter}m" if python < (3, 8) else interpreter
    platforms = _platforms_of(request.target)
    return [*tags.cpython_tags(python, [abi], platforms), *tags.compatible_tags(python, interpreter, platforms)]


def _platforms_of(target: Target) -> list[str]:
    """The platform tags that a target accepts, the best first. `packaging` lists Linux's only for this machine."""
    processor = target.platform.partition("-")[2]
    if target.glibc:
        names = []
        for minor in range(version_numbers(target.glibc)[1], 4, -1):
            names.append(f"manylinux_2_{minor}")
            if minor in _OLD_NAMES:
                names.append(_OLD_NAMES[minor])
        return [f"{name}_{processor}" for name in (*names, "linux")]
    if target.macos:
        return list(tags.mac_platforms((version_numbers(target.macos)[0], 0), processor))
    return ["win_amd64"]
