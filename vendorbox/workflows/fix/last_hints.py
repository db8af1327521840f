"""The hints of the checks that `smoke --fix` could not mend. None may send the user to `--fix` again."""

import re
from collections.abc import Sequence
from dataclasses import replace

from vendorbox.smoke.hints import WITHOUT_REDIRECT, lacks_cuda
from vendorbox.smoke.results import Result

_AS_ONE_OF_TWO = re.compile(r"[Rr]un `(?:vendorbox )?smoke --fix`[^.,]*, or ")
# What follows that sentence is the alternative to it, and does not stand alone.
_FROM_ITS_SENTENCE_ON = re.compile(r"(?:^|(?<=\. ))(?:(?!\. ).)*smoke --fix`.*")
_BY_HAND = (
    "What is left: patch in a replacement (`vendorbox edit {box}`), "
    'or give the box an older Python and packages of its own (`isolation = "process"`).'
)


def with_last_hint(result: Result, dead_ends: Sequence[str] = ()) -> Result:
    """The result, with what is left to do by hand. `dead_ends` say why no older release was found."""
    if "smoke --fix`" not in result.hint:
        return result
    if _AS_ONE_OF_TWO.search(result.hint):
        other_way = _AS_ONE_OF_TWO.sub("", result.hint)
        return replace(result, hint=other_way[0].upper() + other_way[1:])
    parts = [_FROM_ITS_SENTENCE_ON.sub("", result.hint).strip()]
    if result.cause == "removed-python-api":
        parts += [*dead_ends, _BY_HAND.format(box=result.box)]
    elif lacks_cuda(result.message):
        parts.append(WITHOUT_REDIRECT)
    return replace(result, hint=" ".join(filter(None, parts)))
