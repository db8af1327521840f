"""Requirements of the form `NAME @ git+URL@REV`, as the sources of boxes."""

import logging
import re
from typing import NamedTuple

from packaging.requirements import Requirement

from vendorbox.errors import VendorboxError
from vendorbox.sources.git.mirror import Mirror
from vendorbox.survey.declared.declarations import Declarations
from vendorbox.survey.repo_files import join_within_repo

log = logging.getLogger(__name__)

# The text is a stranger's: no path on this machine, no login, and no transport that runs a command.
_FOR_ANYONE = re.compile(r"git\+(https?://\w[\w.:-]*/[^\s@#]+)(?:@(\w[\w./+-]*))?(?:#(.*))?")
_MOST_LOOKED_INTO = 5


class GitDependency(NamedTuple):
    """Where a requirement's code lies."""

    url: str
    rev: str | None
    folder: str  # of the package's project, in the repo

    def is_at(self, url: str) -> bool:
        """Whether an address names the same repo."""
        return _plain(url) == _plain(self.url)


def git_dependency(requirement: Requirement) -> GitDependency | None:
    """The repo of a requirement. None unless it is one that anyone may fetch."""
    found = _FOR_ANYONE.fullmatch(requirement.url or "")
    if found is None:
        return None
    subdirectory = re.search(r"(?:^|&)subdirectory=([^&]+)", found[3] or "")
    folder = join_within_repo(".", subdirectory[1]) if subdirectory else "."
    return GitDependency(found[1], found[2], folder) if folder else None


def git_provider_of(module: str, stated: Declarations, *, offline: bool) -> Requirement | None:
    """The repo's own git requirement that has this module. Their names often do not tell, so it looks into them."""
    top = module.partition(".")[0]
    declared = [each.requirement for each in stated.packages.values() if git_dependency(each.requirement)]
    for requirement in sorted(declared, key=lambda each: top.lower() not in each.name)[:_MOST_LOOKED_INTO]:
        source = git_dependency(requirement)
        assert source is not None
        try:
            mirror = Mirror(source.url, trusted=True, offline=offline)
            files = mirror.files_at(mirror.resolve(source.rev))
        except VendorboxError as error:
            log.debug("%s", error)
            continue
        start = "" if source.folder == "." else re.escape(f"{source.folder}/")
        if any(re.fullmatch(rf"{start}(src/)?{re.escape(top)}(/.*)?\.py", each) for each in files):
            return requirement
    return None


def _plain(url: str) -> str:
    return re.sub(r"^(\w+://)?([^/@]*@)?|(\.git)?/*$", "", url.lower()).replace(":", "/")
