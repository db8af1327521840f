"""The refusal of a source that holds no Python."""

from vendorbox.engine.onboarding.newcomers import Newcomer
from vendorbox.errors import VendorboxError
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.history import History
from vendorbox.survey.repo_files import list_repo_files


def require_python(box: Newcomer) -> None:
    """Raises for a checked-out box with no Python file. Authors empty a repo's head when they retire or move it."""
    if list_repo_files(box.folder).python:
        return
    as_it_is = "give --no-python if it is meant to hold only other files, such as headers or data"
    if "git" not in box.keys:
        raise VendorboxError(f"`{box.name}` has no Python file", hint=f"check the source, or {as_it_is}")
    earlier = History(Git(box.folder)).last_commit_with("*.py")
    remedy = f"`--rev {earlier[:12]}` takes the last commit that had any" if earlier else "--rev takes another branch"
    raise VendorboxError(f"`{box.name}` has no Python file at {box.pin}", hint=f"{remedy}; or {as_it_is}")
