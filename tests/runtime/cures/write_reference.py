"""Writes the tables of docs/reference/cures.md: `python -m tests.runtime.cures.write_reference`."""

import re
import tomllib
from pathlib import Path

from vendorbox.runtime.cures import CURES
from vendorbox.runtime.cures.catalogue.silent import CHANGES
from vendorbox.runtime.cures.cure import BY_AGE

PAGE = Path(__file__).parents[3] / "docs/reference/cures.md"


def reference():
    cases = tomllib.loads(Path(__file__).with_name("cases.toml").read_text("utf-8"))["case"]
    olds = {case["cure"]: case.get("old", "") for case in cases}
    errors = [
        f"| `{cure.id}` | {cure.summary} | {cure.broke_in} | {cure.fidelity} | {cure.turned_on} | {olds[cure.id]} |"
        for cure in sorted(CURES.values(), key=lambda cure: cure.id)
        if cure.turned_on != BY_AGE
    ]
    silent = [
        f"| {f'`{id}`' if can_be_undone else 'None'} | {version} | {what} | {olds.get(id, '')} |"
        for id, version, what, _, _, can_be_undone in CHANGES
    ]
    tables = iter([errors, silent])
    pattern = r"(?m)^(\| (?:Id|Cure) \|.*\n\|[-|]+\n)(?:\|.*\n)*"
    return re.sub(pattern, lambda found: found[1] + "\n".join(next(tables)) + "\n", PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
