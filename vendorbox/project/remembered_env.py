"""The environment that a project was given with --env, and keeps to. `run` reads this too, so it loads little."""

import os

from vendorbox.errors import VendorboxError
from vendorbox.runtime import layout
from vendorbox.runtime.stored_json import read_json


class EnvironmentGone(VendorboxError):
    """The remembered interpreter is not on this machine. To make an environment unasked would download torch."""

    def __init__(self, python: str) -> None:
        super().__init__(
            f"this project uses the environment of {python}, which is not there",
            hint="name another with `vendorbox sync --env PYTHON`, or have one made with `vendorbox sync --managed`",
        )


def remembered_interpreter(state_folder: str) -> str | None:
    """The interpreter that --env last named, unless the project has an environment of vendorbox's too."""
    state = read_json(os.path.join(state_folder, layout.STATE)) or {}
    python: str | None = state.get("env")
    if python is None or state.get("uv") or _has_managed_environment(state_folder):
        return None
    return python


def _has_managed_environment(state_folder: str) -> bool:
    environments = os.path.join(state_folder, layout.ENVIRONMENTS)
    if not os.path.isdir(environments):
        return False
    return any(
        layout.owner_of(name) is None and os.path.exists(os.path.join(environments, name, layout.ENVIRONMENT_RECORD))
        for name in os.listdir(environments)
    )
