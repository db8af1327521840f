"""Which of a package's wheels a target can install."""

from packaging import tags
from packaging.utils import parse_wheel_filename

from vendorbox.project.lock import File, Package, Request
from vendorbox.project.manifest.targets import Target
from vendorbox.project.systems import version_numbers

_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def wheel_for(package: Package, request: Request) -> File | None:
    """The best of a package's locked wheels for a target. Without one the package must be built."""
    wheels = sorted((file for file in package.files if file.name.endswith(".whl")), key=lambda file: file.name)
    best_first = tags.create_compatible_tags_selector(_tags_of(request))
    return next(best_first((file, parse_wheel_filename(file.name)[3]) for file in wheels), None)


def can_install(file_name: str, request: Request) -> bool:
    """Whether a file is a wheel that the target can install."""
    return file_name.endswith(".whl") and not parse_wheel_filename(file_name)[3].isdisjoint(_tags_of(request))


def _tags_of(request: Request) -> list[tags.Tag]:
    """The tags that a target accepts, the best first, whatever this machine is."""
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
