"""Keeps credentials in a URL out of every file and message."""

import re
from urllib.parse import unquote

# Over ssh the user name is part of the address. Anywhere else it may well be a token.
_USER = re.compile(r"(?P<scheme>\b[a-z][a-z0-9+.-]*://)(?P<login>[^\s/]*)@", re.IGNORECASE)
_QUERY = re.compile(r"""(?P<address>://[^\s?#'"`]*)\?(?P<query>[^\s#'"`)]+)""")
# These are part of a share link of Dropbox's or Google Drive's. They open the one file, and no account.
_SHARE_KEYS = {"rlkey", "resourcekey"}
# A token can go by any name, so these are the only ones that are kept. They choose a file, or its form.
_PUBLIC_PARAMETERS = frozenset(
    {"at", "branch", "ref", "ref_type", "rev", "revision", "sha", "tag", "v", "version", "versionid"}
    | {"file", "filename", "files", "id", "job", "path"}
    | {"confirm", "dl", "download", "export", "format", "inline", "raw", "usp"}
    | _SHARE_KEYS
)
_SWITCHES = ("0", "1", "true", "false")
_NAMED_AS_SECRET = re.compile(
    rf"[?&](?!(?:{'|'.join(_SHARE_KEYS)})=)[\w-]*(?:token|key|sig|signature|secret|password|auth|credential)=",
    re.IGNORECASE,
)


def without_credentials(text: str) -> str:
    """Takes all that may be a credential out of a URL, or out of text that quotes URLs."""
    return _QUERY.sub(_with_public_parameters, _USER.sub(_with_ssh_user, text))


def without_share_keys(url: str) -> str:
    """A URL for the public, with no credentials and no key that would open a shared folder."""
    return re.sub(rf"\b(?:{'|'.join(_SHARE_KEYS)})=[^&#]*&?", "", without_credentials(url)).rstrip("?&")


def holds_login(url: str) -> bool:
    """Whether a URL is certain to hold a credential. A parameter with an unknown name does not count."""
    return _USER.sub(_with_ssh_user, url) != url or (is_url(url) and _NAMED_AS_SECRET.search(url) is not None)


def _with_ssh_user(match: re.Match[str]) -> str:
    user = match["login"].partition(":")[0]
    return match["scheme"] + (f"{user}@" if "ssh" in match["scheme"].lower() else "")


def _with_public_parameters(match: re.Match[str]) -> str:
    query = "&".join(filter(_is_public, match["query"].split("&")))
    return match["address"] + (f"?{query}" if query else "")


def _is_public(parameter: str) -> bool:
    name, _, value = parameter.partition("=")
    if re.search(r"[?;]|%3F", value, re.IGNORECASE) and "=" in unquote(value):  # it has parameters of its own
        return False
    return name.lower() in _PUBLIC_PARAMETERS or value.lower() in _SWITCHES


def without_revision(address: str) -> str:
    """A requirement's git address without the `@REV` at its end. A login stays."""
    return re.sub(r"(://[^/]*/[^@]*)@.*", r"\1", address)


def has_broken_login(url: str) -> bool:
    """Whether a URL has a login that cannot be told from the rest.

    That is a password with `/`, `#`, `?` or a space in it, or a login with no scheme.
    """
    scheme, _, rest = url.rpartition("://") if is_url(url) else ("", "", url)
    found = re.match(r"[^/@:\[]+:(?!\d*(?:/|$))([^@]*)@", rest)
    return found is not None and (not scheme or re.search(r"[/#?\s]", found[1]) is not None)


BROKEN_LOGIN_HINT = "write https://USER:PASSWORD@HOST/…, with special characters percent-encoded"


def is_url(text: str) -> bool:
    """Whether text begins with a scheme, such as `https://`."""
    return re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*://", text) is not None


def is_scp_address(text: str) -> bool:
    """Whether text is like `git@host:repo.git`, or `host:repo.git` with an alias from ssh's configuration."""
    return re.match(r"[\w.-]+@[\w.-]+:(?!:)|[\w.-]{2,}:(?![:/]).*(/|\.git$)", text) is not None
