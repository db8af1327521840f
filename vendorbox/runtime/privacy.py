"""Tells what is secret among a user's variables and files. `redaction` takes those secrets out of text."""

from __future__ import annotations

import os
import re
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote

_SECRET_VARIABLE = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|APIKEY|ACCESSKEY|CREDENTIALS?|WEBHOOK)(_|\d|$)"
    r"|(^|_)(KEY|KEYS|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|JWT|DSN|CONNECTION_STRING)(_|\d|$)|_PWD$"
)
_LOGIN = re.compile(r"://([^/@\s:]*):?([^/\s]*)@")
_SHORTEST = 6  # a shorter value is a switch or a number, and would be found all over any text

SECRET_FILES = (
    *(".env", ".env.*", "*.env", ".envrc", ".netrc", "_netrc", ".pypirc", ".npmrc", ".pgpass", ".git-credentials"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "*.pem", "*.key", "*.p12", "*.pfx", "*.token", "token", ".token"),
    *("credentials", "*credentials.json", "secret.*", "secrets.*", ".secrets*", "client_secret*.json", "kaggle.json"),
    *("*api_key*.txt", "*_token.txt", "token.txt", "token.json", "service_account*.json", "service-account*.json"),
    *("credentials.*", "api_key.*", "api_keys.*", "local_settings.py"),
)
_TEMPLATES = (".example", ".sample", ".template")
# Keys that their issuers have made recognisable.
_ISSUED_KEY = re.compile(
    rb"-----BEGIN [A-Z ]*PRIVATE KEY-----"
    rb"|\b(hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|AKIA[A-Z0-9]{16}"
    rb"|sk-[\w-]{32,}|xox[abprs]-[\w-]{20,}|AIza[\w-]{35})"
)
# A long run of letters and digits that is given to a name such as WANDB_API_KEY, or to a login.
_ASSIGNED_KEY = re.compile(
    rb"""(?:(?:api|access|secret)[_-]?key|token|secret|password|login\((?:key)?)["']?\]?[ \t]*[:=,]?[ \t]*["']?"""
    rb"""(?<=[ \t:="'])(?=[a-z+/]{0,60}\d)[a-z\d+]{20,}""",
    re.IGNORECASE,
)
_PASSWORD_IN_URL = re.compile(rb"://[\w.%+-]*:([\w.~%!+=-]{6,})@")
_PLACEHOLDER = re.compile(rb"(my|your)?[_-]?(password|passwd|secret|token)|x+|\.+|%s.*", re.IGNORECASE)
_LARGEST_SEARCHED = 1 << 20


def secret_values() -> dict[str, str]:
    """The secrets in this process's variables, each with its variable's name."""
    found = {}
    for name, value in os.environ.items():
        values = [password or user for user, password in _LOGIN.findall(value) if password or len(user) >= 20]
        if _SECRET_VARIABLE.search(name.upper()) and not (os.path.isabs(value) and os.path.exists(value)):
            values += [value.strip(), *(line.strip() for line in value.splitlines())]
        for each in values:
            if len(each) >= _SHORTEST:
                found.update(dict.fromkeys([each, quote(each, safe="", errors="replace"), unquote(each)], name))
                found[repr(each)[1:-1]] = name
    return found


def is_secret_option(name: str, value: object) -> bool:
    """Whether an option seems to hold a key or a password. `token_mixer = "attention"` does not."""
    name = name.lstrip("-").replace("-", "_").upper()
    if not isinstance(value, str) or not _SECRET_VARIABLE.search(name):
        return False
    return bool(re.search("PASSW|SECRET", name) or re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.-]{10,}", value))


def has_secret_name(path: str) -> bool:
    """Whether a file is named as those that hold keys or logins are. A template for one does not count."""
    name = os.path.basename(path).lower()
    return not name.endswith(_TEMPLATES) and any(fnmatchcase(name, pattern) for pattern in SECRET_FILES)


def is_secret_file(path: str) -> bool:
    """Whether a file must not be passed on, by its name or by what it holds."""
    if has_secret_name(path):
        return True
    if not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_SEARCHED:
        return False
    with open(path, "rb") as file:
        return holds_secret(file.read())


def holds_secret(data: bytes) -> bool:
    """Whether the data has a key, a URL's password or the value of a secret variable in it."""
    if not all(map(_PLACEHOLDER.fullmatch, _PASSWORD_IN_URL.findall(data))):
        return True
    if _ISSUED_KEY.search(data) or _ASSIGNED_KEY.search(data):
        return True
    return any(os.fsencode(value) in data for value in secret_values())
