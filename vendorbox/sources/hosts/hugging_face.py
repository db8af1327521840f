"""Files on the Hugging Face Hub, through huggingface_hub, which knows the user's token, mirror and cache.

That library is slow to load, so this module is imported only for a download.
"""

import logging
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from vendorbox.runtime.native.store import Store
from vendorbox.runtime.pinned.addresses import HubAddress
from vendorbox.sources.hosts.refusals import Refusal, Retries, causes_of, refusal_of, refusal_of_status
from vendorbox.support.moving import delete_whole
from vendorbox.support.user_folders import cache_folder

T = TypeVar("T")

_LOG_IN = "set HF_TOKEN, or run `hf auth login`"
_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class RepoListing:
    """A repo at one commit."""

    repo: str  # with its owner, which the oldest models can be asked for without
    commit: str
    files: list[str]


def list_repo(address: HubAddress) -> RepoListing:
    """The commit that an address's revision stands for now, and the repo's files there."""
    api = huggingface_hub.HfApi()
    found = _ask(
        address,
        lambda: api.repo_info(
            address.repo, revision=address.revision, repo_type=address.kind, timeout=_TIMEOUT_SECONDS
        ),
    )
    return RepoListing(
        address.repo if "/" in address.repo else found.id,
        str(found.sha),
        [each.rfilename for each in getattr(found, "siblings", None) or ()],
    )


def fetch(address: HubAddress, part: Path) -> None:
    """Downloads one file to `part`."""
    folder = Path(Store(str(cache_folder())).staging, part.name)  # where `cache prune` finds what a break has left
    fetched = _ask(
        address,
        lambda: huggingface_hub.hf_hub_download(
            address.repo, address.path, repo_type=address.kind, revision=address.revision, local_dir=folder
        ),
    )
    Path(fetched).replace(part)
    delete_whole(folder)


def _ask(address: HubAddress, request: Callable[[], T]) -> T:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # its warnings quote signed addresses
    if not sys.stderr.isatty():
        disable_progress_bars()
    retries = Retries()
    while True:
        try:
            return request()
        except Exception as error:  # the errors of its HTTP library and of its Xet client share no other base
            refusal = _refusal_of(address, error)
            refusal.__cause__ = error
        retries.wait_or_raise(refusal)


def _refusal_of(address: HubAddress, error: Exception) -> Refusal:
    url = str(address)
    has_token = huggingface_hub.get_token() is not None
    for each in causes_of(error):
        match each:
            case errors.OfflineModeIsEnabled():
                return Refusal(url, "HF_HUB_OFFLINE is set", "offline", "unset it for this command")
            case errors.GatedRepoError():
                page = f"{huggingface_hub.constants.ENDPOINT}/{str(address._replace(revision=None, path=''))[5:]}"
                then = "with the account that your token is from" if has_token else f"and {_LOG_IN}"
                return Refusal(url, "the repo is gated", "gated", f"accept its terms at {page}, {then}")
            case errors.RepositoryNotFoundError():
                private = "your token must be allowed to read it" if has_token else _LOG_IN
                hint = f"check its name; a data set is hf://datasets/OWNER/REPO. If it is private, {private}"
                return Refusal(url, "there is no such repo, or it is private", "no-repo", hint)
            case errors.RevisionNotFoundError():
                hint = "give a branch, a tag or a commit that the repo has"
                return Refusal(url, f"the repo has no revision `{address.revision}`", "no-revision", hint)
            case errors.LocalEntryNotFoundError():
                continue
            case errors.EntryNotFoundError():
                return Refusal(url, "the repo has no such file", "not-found", "check the path and the revision")
            case errors.HfHubHTTPError() if each.response.status_code == 401:
                return Refusal(url, "the Hub does not accept your token", "bad-token", f"make a new one, and {_LOG_IN}")
            case errors.HfHubHTTPError() if each.response.status_code == 403:
                hint = "let your token read this repo, in the Hub's settings; a mirror may not carry every repo"
                return Refusal(url, "403 Forbidden", "forbidden", hint)
            case errors.HfHubHTTPError():
                return refusal_of_status(url, each.response.status_code, each.response.headers.get("Retry-After"))
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:  # it says only that nothing is cached
        return refusal_of(url, error.__cause__)
    return refusal_of(url, error)
