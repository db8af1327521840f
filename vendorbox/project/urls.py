"""Keeps credentials in a URL out of every file and message."""

import re

# Over ssh the user name is part of the address. Anywhere else it may well be a token.
_USER = re.compile(r"(?P<scheme>\b[a-z][a-z0-9+.-]*://)(?P<login>[^\s/]*)@", re.IGNORECASE)
_SECRET_PARAMETER = re.compile(
    r"(?<=[?&])[\w-]*(?:token|key|sig|signature|secret|password|auth|credential)=[^\s&#'\"`)]*&?", re.IGNORECASE
)


def without_credentials(text: str) -> str:
    """`text` is a URL, or anything that may quote some."""

    def keep_ssh_user(match: re.Match[str]) -> str:
        user = match["login"].partition(":")[0]
        return match["scheme"] + (f"{user}@" if "ssh" in match["scheme"].lower() else "")

    def drop_secrets(match: re.Match[str]) -> str:
        url, dropped = _SECRET_PARAMETER.subn("", match[0])
        return url.rstrip("?&") if dropped else url

    return re.sub(r"://\S*\?[^\s'\"`)]+", drop_secrets, _USER.sub(keep_ssh_user, text))


def has_broken_login(url: str) -> bool:
    """A password with `/`, `#`, `?` or a space in it, or a login with no scheme. It cannot be told from the rest."""
    scheme, _, rest = url.rpartition("://") if is_url(url) else ("", "", url)
    found = re.match(r"[^/@:\[]+:(?!\d*(?:/|$))([^@]*)@", rest)
    return found is not None and (not scheme or re.search(r"[/#?\s]", found[1]) is not None)


BROKEN_LOGIN_HINT = "write https://USER:PASSWORD@HOST/…, with special characters percent-encoded"


def is_url(text: str) -> bool:
    return re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*://", text) is not None


def is_scp_address(text: str) -> bool:
    """`git@host:repo.git`, or `host:repo.git` with an alias from ssh's configuration."""
    return re.match(r"[\w.-]+@[\w.-]+:(?!:)|[\w.-]{2,}:(?![:/]).*(/|\.git$)", text) is not None
