"""Which installed library lacks a name, a module or an argument, judged by where things lie and who asks.

Code that ran for its authors asks only for what its libraries once had. So a library is named where the log shows
that the thing is the library's, and nothing shows a slip of the caller's or a damaged installation.
"""

import re
import sys
from difflib import SequenceMatcher
from typing import NamedTuple

from vendorbox.diagnosis.frames import Frame, library_at
from vendorbox.diagnosis.installation import Installation, imported_in, lies_beside
from vendorbox.diagnosis.names import MissingName, listed, table

NO_ARGUMENT = (r"TypeError: (?P<owner>[\w.<>]+)\(\) got an unexpected keyword argument '(?P<name>\w+)'",)
NO_MEMBER = (r"AttributeError: (?:type object )?'(?P<owner>\w+)' (?:object )?has no attribute '(?P<name>\w+)'",)
SAID_REMOVED = (
    r"(?:Attribute|Import|Type|NotImplemented|Value)Error: (?:(?:\w+ ){0,2}'?(?P<name>\w+[._][\w.]+)|)"
    r".*(?:was|were|has been|have been) removed (?:in|from|since) ",
)

_JUDGED_BY_NAME = ("torch", "torchvision")  # their names are listed, which tells an old release from a new one
_LOOKUPS = ("__getattr__", "getattr", "_getattr", "_get_module", "__getattribute__")
_PASSES_ON = re.compile(r"\*\*\w+")


class Dropped(NamedTuple):
    """What a library no longer has."""

    library: str  # its top-level module; empty if the log only shows that it is one which the asker uses
    what: str  # in words
    asker: str  # the library that asks for it; empty if other code does


def dropped_name(missing: MissingName) -> Dropped | None:
    """For a module, or a name in a module."""
    library, asker = missing.top, _asker(missing)
    if library in _JUDGED_BY_NAME or library == missing.dotted or "partially initialized" in missing.site:
        return None
    if asker.library == library or missing.file == "unknown location" or missing.name in ("__version__", "__file__"):
        return None  # its files are of two releases, or only a folder of that name was found
    here = Installation(missing.frames)
    if not (library_at(missing.file) == library if missing.file else _is_library(library, missing, here)):
        return None
    if not missing.owner:
        is_whole = library in listed("namespaces") or f"named {missing.name}" in missing.site  # as Python 2 puts it
        return None if is_whole else Dropped(library, f"the module {missing.name}", asker.library)
    if here.file_of(missing.dotted) or missing.dotted in listed("submodules"):
        return None  # it only wants importing
    is_listed = library == "numpy" and "has no attribute" in missing.site
    if not asker.library and (is_listed or _is_slip(missing, here.words_in(missing.owner))):
        return None
    return Dropped(library, missing.dotted, asker.library)


def dropped_member(missing: MissingName) -> Dropped | None:
    """For an attribute of a class or of its instance. The failing file must take that class from a library."""
    asker = missing.frames[0] if missing.frames else Frame("", "", "")
    library = _library_behind(missing.owner, asker, missing)
    if library in ("", asker.library, "numpy", *_JUDGED_BY_NAME) or _is_slip(missing, set()):
        return None
    return Dropped(library, missing.dotted, asker.library)


def dropped_argument(missing: MissingName) -> Dropped | None:
    """For a keyword argument. A traceback has no frame of the function that refuses one, so the call must tell."""
    parts = missing.owner.split(".")
    callee = parts[-2] if parts[-1] in ("__init__", "__new__") and len(parts) > 1 else parts[-1]
    if callee in ("forward", "__call__") or _is_slip(missing, set()):
        return None
    # Old Pythons do not say whose `__init__` it is.
    pattern = r"[A-Z]\w*" if callee == "__init__" else re.escape(callee)
    wrappers = []
    for frame in missing.frames:
        if call := re.search(rf"(?<![\w.])(?:\w+\.)*({pattern})\(", frame.code):
            break
        if not (frame.library and _PASSES_ON.search(frame.code)):
            return None
        wrappers.append(frame.library)
    else:
        return None
    written = call[0].removesuffix("(")
    first, imported = written.partition(".")[0], imported_in(frame.file)
    library = _library_behind(written, frame, missing)
    if not library and len(parts) > 1:
        library = _library_behind(parts[0], frame, missing)
    if not library and wrappers and wrappers[0] not in listed("wrap-other-code") and first not in imported:
        library = wrappers[0]
    if library in _JUDGED_BY_NAME or (library and library == frame.library):
        return None
    if frame.library and _PASSES_ON.search(frame.code) and f"{missing.name}=" not in frame.code:
        return None  # the library may only hand on what it was given
    is_method = "." in call[0] and not call[1][0].isupper()  # of an object that may be anybody's
    if not library and (frame.library in ("", *_JUDGED_BY_NAME) or is_method or first in imported):
        return None
    return Dropped(library, f"the argument `{missing.name}` of {call[1]}()", frame.library)


def dropped_by_its_own_word(missing: MissingName) -> Dropped | None:
    """For an error in which a library says that it has removed something."""
    library = missing.frames[0].library if missing.frames else ""
    asker = next((each.library for each in missing.frames if each.library != library), "")
    return Dropped(library, missing.name or "what the error names", asker) if library else None


def _asker(missing: MissingName) -> Frame:
    """The innermost frame, but for those in which a library looks up its own names."""
    asking = (each for each in missing.frames if not (each.library and each.function.rpartition(".")[2] in _LOOKUPS))
    return next(asking, Frame("", "", ""))


def _library_behind(written: str, frame: Frame, missing: MissingName) -> str:
    """The library that a name in a frame's code stands for, if it stands for one."""
    if "." not in written and (dotted := re.search(rf"(?<![\w.])(?:\w+\.)+{re.escape(written)}\b", frame.code)):
        written = dotted[0]
    first, dot, _ = written.partition(".")
    imported = imported_in(frame.file)
    usual = table("names.toml", "aliases").get(first, first) if dot and not imported else ""
    top = imported.get(first, usual).partition(".")[0]
    is_known = top in _JUDGED_BY_NAME or (top and _is_library(top, missing, Installation(missing.frames)))
    return top if is_known else ""


def _is_library(top: str, missing: MissingName, here: Installation) -> bool:
    """Whether a top-level module is an installed one, and no part of Python or of the code that was run."""
    if top in sys.stdlib_module_names or top in listed("generic") - listed("generic-packages") or top == "vendorbox":
        return False
    if any(each.library == top for each in missing.frames):
        return True
    own = [each.file for each in missing.frames if not each.library]
    if any(re.search(rf"(?:^|/){re.escape(top)}(?:/|\.py$)", file) or lies_beside(file, top) for file in own):
        return False
    return top in listed("libraries") | listed("more-libraries") or here.file_of(top) is not None


def _is_slip(missing: MissingName, names: set[str]) -> bool:
    """Whether the name is a slip of the keyboard from one of these, or from the one that Python suggests."""
    if missing.name in names:
        return False
    for name in {*names, *re.findall(r"Did you mean:? '(\w+)'", missing.site)}:
        if name.lower() == missing.name.lower():
            return True
        if len(name) > 4 and abs(len(name) - len(missing.name)) <= 1:
            edits = [each for each in SequenceMatcher(None, name, missing.name).get_opcodes() if each[0] != "equal"]
            changed = "".join(name[a:b] + missing.name[c:d] for _, a, b, c, d in edits)
            # A capital or a digit tells two names apart, as in CLIPModel and CLAPModel.
            if re.fullmatch(r"([a-z])\1?", changed) or (len(edits) == 1 and re.fullmatch("[a-z]{2}", changed)):
                return True
    return False
