"""A remote's copy in the cache. Pins are resolved in it, and checkouts are made from it.

So `lock` and a failing `add` never touch the project's git, and a second project needs no network.
"""

import hashlib
import logging
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from vendorbox.errors import VendorboxError, nearest
from vendorbox.project.lock import Submodule
from vendorbox.project.manifest.origins import is_safe_git_url
from vendorbox.sources.git.command import ALLOW_LOCAL, Git, object_format_of
from vendorbox.sources.git.errors import GitError
from vendorbox.sources.git.history import History
from vendorbox.sources.git.remotes import over_either_protocol
from vendorbox.sources.git.submodules import submodules_of_commit
from vendorbox.support.file_locks import exclusively
from vendorbox.support.moving import delete_whole
from vendorbox.support.urls import without_credentials
from vendorbox.support.user_folders import cache_path

log = logging.getLogger(__name__)

T = TypeVar("T")

PINS = "refs/vendorbox/pins"  # keeps a pinned commit when its branch moves away
_DEFAULT_BRANCH = "refs/vendorbox/default"
_DEFAULT_BRANCH_KEY = "vendorbox.defaultBranch"
_BUSY = "vendorbox-busy"  # a file in the mirror, which a command that is killed leaves there
_OTHER_FORMAT = re.compile("mismatched algorithms|does not support this repository's object format")
# Both come only from a remote that has answered. The second is for a branch whose commit it has lost.
_DAMAGED_REMOTE = re.compile("repository corruption on the remote side|upload-pack: not our ref")


def fetchable(url: str) -> str:
    """A URL with https:// in place of git://, which GitHub no longer serves."""
    return re.sub("^git://", "https://", url)


class Mirror:
    """The bare copy of one remote.

    A URL is `trusted` if the user gave it. One from a box's .gitmodules may not name local files.
    """

    def __init__(self, url: str, *, trusted: bool, offline: bool) -> None:
        self.address = fetchable(url)  # with its login, unlike `url`
        self._trusted = trusted
        self.is_offline = offline
        self.url = without_credentials(self.address)
        if not is_safe_git_url(self.address):
            raise VendorboxError(f"{self.url!r} is not a git URL", hint="correct it in that repo's .gitmodules")
        # Apart by trust, or a box could reach a local repo through the copy that another project made.
        key = hashlib.sha256(f"{self.url} {trusted}".encode(errors="surrogateescape")).hexdigest()[:20]
        self.folder = cache_path("git-v1", key)
        self._git = Git(self.folder, store=self.folder)
        self._history = History(self._git)

    def resolve(self, rev: str | None) -> str:
        """The commit that `rev`, or else the default branch, names on the remote now."""
        rev = None if rev == "HEAD" else rev
        with self._opened():
            if not (self.is_offline and self._git.commit_of(rev or _DEFAULT_BRANCH)):
                self._fetch_branches(needs_head=not rev)
            commit = self._git.commit_of(rev or _DEFAULT_BRANCH) or self._fetch_one(rev or "HEAD")
            if commit is None:
                otherwise = f"`git ls-remote {self.url}` lists its branches and tags"
                raise VendorboxError(
                    f"{self.url} has no revision `{rev}`",
                    hint=nearest(str(rev).removeprefix("origin/"), self._names(), otherwise),
                )
            if rev and not self._history.is_reached(commit, by=["--branches", "--tags"]):
                message = "no branch or tag of %s leads to %s, so the remote may drop that commit; a fork can keep it"
                log.warning(message, self.url, commit[:12])
            self._git("update-ref", f"{PINS}/{commit}", commit)
        return commit

    def provide(self, commit: str) -> None:
        """Makes sure that the mirror has a commit, and keeps it.

        It uses the network only if the commit is not here yet.
        """
        with self._opened(object_format_of(commit)):
            if self._git.commit_of(f"{PINS}/{commit}"):
                return
            self._fetch_branches()
            if not (self._git.has_whole(commit) or self._fetch_one(commit)):
                raise VendorboxError(
                    f"{self.url} does not have the commit {commit}",
                    hint="its history was rewritten, or the commit was never pushed; "
                    "`vendorbox update BOX` takes another, and with --git a fork",
                )
            self._git("update-ref", f"{PINS}/{commit}", commit)

    def has_led_to(self, rev: str, commit: str) -> bool:
        """Whether `rev` names that commit, or is a branch that has it in its history."""
        newest = self.resolve(rev)
        is_branch = rev == "HEAD" or self._git.commit_of(f"refs/heads/{rev}") is not None
        is_behind = is_branch and self._history.leads_to(commit, newest)
        return commit == newest or is_behind

    def files_at(self, commit: str) -> list[str]:
        """The paths of a commit's files."""
        return list(self._git.entries("ls-tree", "-r", "-z", "--name-only", commit))

    def receive(self, bundle: Path, commit: str) -> None:
        """Takes in a commit from a git bundle that has it as HEAD."""
        fetch = partial(self._git.fetch, "--", bundle, "+HEAD:refs/vendorbox/asked", settings=ALLOW_LOCAL)
        with self._opened(object_format_of(commit)):
            try:
                fetch()
            except GitError:
                if self._object_format() == object_format_of(commit) or not self._switch_format():
                    raise
                fetch()
            self._git("update-ref", f"{PINS}/{commit}", f"{commit}^{{commit}}")

    def submodules(self, commit: str) -> list[Submodule]:
        """A commit's submodules, without their own. A URL may be relative."""
        return submodules_of_commit(self._git, commit)

    def branches_and_tags(self) -> list[str]:
        """Their names on the remote now; offline, as of the last fetch."""
        if not self.is_offline:
            with suppress(GitError):  # the fetch below says what is wrong
                return re.findall(r"(?m)\trefs/(?:heads|tags)/([^\s^]+)$", self._list_remote("--heads", "--tags"))
        with self._opened():
            if not (self.is_offline and self._names()):
                self._fetch_branches()
            return self._names()

    def default_branch(self) -> str | None:
        """The branch that the remote's HEAD named at the last fetch, as far as that is known."""
        if stated := self._git.ask("config", "--local", _DEFAULT_BRANCH_KEY):
            return stated
        likely = self._branches_at_default() or self._names("refs/heads")
        return min(likely, key=lambda name: (name != "main", name != "master"), default=None)

    def _names(self, *kinds: str) -> list[str]:
        return self._git("for-each-ref", "--format=%(refname:lstrip=2)", *kinds or ("refs/heads", "refs/tags")).split()

    def _branches_at_default(self) -> list[str]:
        options = ["--format=%(refname:lstrip=2)", f"--points-at={_DEFAULT_BRANCH}"]
        return (self._git.ask("for-each-ref", *options, "refs/heads") or "").split()

    def _note_default_branch(self) -> None:
        """A fetch gives only HEAD's commit, so the remote is asked for the name where several branches are there."""
        names = self._branches_at_default()
        if len(names) > 1:
            names = re.findall(r"(?m)^ref: refs/heads/(\S+)\tHEAD$", self._list_remote("--symref", names=["HEAD"]))
        if names:
            self._git("config", "--local", _DEFAULT_BRANCH_KEY, names[0])

    @contextmanager
    def _opened(self, likely_format: str = "sha1") -> Iterator[None]:
        """Holds the mirror for this process alone, having made it or cleared up in it if need be."""
        with exclusively(self.folder.with_suffix(".lock"), self.url):
            busy = self.folder / _BUSY
            if not self.folder.exists():
                self._create(likely_format)
            elif busy.exists():
                for lock in self.folder.rglob("*.lock"):  # of a git that was killed
                    lock.unlink()
            busy.touch()
            yield
            busy.unlink()

    def _create(self, object_format: str) -> None:
        staged = self.folder.with_suffix(".new")
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        Git(staged).start_store(object_format)
        staged.rename(self.folder)

    def _object_format(self) -> str:
        return self._git("rev-parse", "--show-object-format")

    def _switch_format(self) -> bool:
        """Makes an empty mirror anew in the other object format, since only a fetch tells which a remote has.

        False if it is not empty: other projects may need its commits.
        """
        if self._git("for-each-ref", "--count=1"):
            return False
        other = "sha256" if self._object_format() == "sha1" else "sha1"
        delete_whole(self.folder)
        self._create(other)
        (self.folder / _BUSY).touch()
        return True

    def _fetch_branches(self, *, needs_head: bool = False) -> None:
        if self.is_offline:
            raise VendorboxError(f"{self.url} must be fetched", hint="run it once without --offline")
        log.info("Fetching %s", self.url)
        head = f"+HEAD:{_DEFAULT_BRANCH}" if needs_head else f"+HEAD*:{_DEFAULT_BRANCH}*"  # a pattern may match nothing
        fetch = partial(self._fetch, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", head, prune=True)
        try:
            try:
                fetch()
            except GitError as error:
                if not (_OTHER_FORMAT.search(error.reason) and self._switch_format()):
                    raise
                fetch()
        except GitError as error:
            raise VendorboxError(f"could not fetch {self.url}:\n  {error.reason}", hint=self._hint(error)) from error
        with suppress(GitError):  # only plain git commands need it
            self._note_default_branch()

    def _fetch_one(self, rev: str) -> str | None:
        """Fetches what is on no branch, such as a pull request's ref or a bare commit, and gives its commit."""
        try:
            self._fetch(f"+{rev}:refs/vendorbox/asked")
        except GitError:
            return None
        return self._git.commit_of("refs/vendorbox/asked")

    def _fetch(self, *refspecs: str, prune: bool = False) -> None:
        options = ["--prune"] if prune else []
        settings = self._rule_for_local_paths()
        activity = f"fetching {self.url}"
        self._ask_remote(
            lambda url, env: self._git.fetch(
                *options, "--", url, *refspecs, settings=settings, env=env, activity=activity
            )
        )

    def _list_remote(self, *options: str, names: Sequence[str] = ()) -> str:
        git = Git(self.folder.parent)  # the mirror may not be there yet
        command = [*self._rule_for_local_paths(), "ls-remote", *options, "--"]
        return self._ask_remote(lambda url, env: git(*command, url, *names, env=env))

    def _rule_for_local_paths(self) -> tuple[str, ...]:
        """Options for git. Before 2.38.1 it lets a submodule name a local path, unless the user has forbidden that."""
        if self._trusted:
            return ALLOW_LOCAL
        has_chosen = Git(self.folder.parent).ask("config", "--get-regexp", r"^protocol\.(file\.)?allow$")
        return () if has_chosen else ("-c", "protocol.file.allow=user")

    def _ask_remote(self, request: Callable[[str, dict[str, str]], T]) -> T:
        return over_either_protocol(self.address, request, trusted=self._trusted)

    def _hint(self, error: GitError) -> str:
        if "transport 'file' not allowed" in error.reason:
            return "a box's submodule names a local path; if you trust it, set protocol.file.allow=always in git"
        if "couldn't find remote ref HEAD" in error.reason:
            return "the repo is empty or has no default branch; name a branch with --rev"
        if _OTHER_FORMAT.search(error.reason):
            return f"the repo has changed between SHA-1 and SHA-256; move its old copy, {self.folder}, elsewhere"
        if _DAMAGED_REMOTE.search(error.reason):
            return (
                "the remote answers, but its repository seems damaged. Try once more; "
                "then ask its owner to run `git fsck` there, or use the address of a fork or another copy"
            )
        if "No space left on device" in error.reason or "Disk quota exceeded" in error.reason:
            return f"make room on the disk of {self.folder.parent}, or set VENDORBOX_CACHE_DIR to another disk"
        if str(self.folder) in error.reason and re.search("is corrupt|is empty", error.reason):
            return f"the cache's copy of the repo is damaged; move {self.folder} elsewhere, and run the command again"
        return "check the address and the network; a private repo needs an ssh key or a git credential helper"
