"""Which licence a repo is under."""

import email
import re

from vendorbox.survey.repo_files import RepoFiles

# The first that matches counts, so that a restriction is never taken for the licence that it is added to.
_LICENCES = {
    "CC-BY-NC-SA-4.0": r"attribution.noncommercial.sharealike 4|cc.by.nc.sa",
    "CC-BY-NC-ND-4.0": r"attribution.noncommercial.noderiv\w* 4|cc.by.nc.nd",
    "CC-BY-NC-4.0": r"attribution.noncommercial 4|cc.by.nc",
    "MPL-2.0": r"mozilla public license,? v(ersion|\.) 2",
    "AGPL-3.0": r"^.{0,200}gnu affero general public",
    "LGPL": r"^.{0,200}gnu (lesser|library) general public",
    "GPL-3.0": r"gnu general public license,? version 3",
    "GPL-2.0": r"gnu general public license,? version 2",
    "Unlicense": r"free and unencumbered software",
    "custom, non-commercial": r"non-?commercial|(research|academic)[\w ]{0,30} (purposes|use) only",
    "Apache-2.0": r"apache license,? version 2",
    "MIT": r"permission is hereby granted, free of charge|^(the )?mit license",
    "BSD-3-Clause": r"redistribution and use in source and binary forms.*neither the names? ",
    "BSD-2-Clause": r"redistribution and use in source and binary forms",
    "ISC": r"permission to use, copy, modify, and(/or)? distribute this software for any purpose with or without fee",
    "CC-BY-4.0": r"attribution 4\.0 international",
    "CC0-1.0": r"cc0 1\.0",
}


def find_licence(repo: RepoFiles) -> str | None:
    """Names a repo's licence, from its licence file, or else its metadata, or else its README."""
    at_top = [name for name in repo.shallow if "/" not in name or ".dist-info/" in name]
    for name in at_top:
        if re.match(r"(.*/)?(un)?(licen[cs]e|copying)", name, re.I) and not name.endswith(".py"):
            return _named_in(repo.read(name)) or f"custom: see {name}"
    for name in at_top:
        if name.endswith(("METADATA", "PKG-INFO")):
            message = email.message_from_string(repo.read(name))
            said = str(message["License-Expression"] or message["License"] or "UNKNOWN").strip()
            if said != "UNKNOWN":
                return _named_in(said) or said.partition("\n")[0][:60]
    for name in at_top:
        if not name.lower().startswith("readme"):
            continue
        if section := re.search(r"(?is)\n#*\s*licen[cs]e\s*\n(.{1,600})", repo.read(name)):
            return _named_in(section[1].strip()) or f"see {name}"
    return None


def _named_in(text: str) -> str | None:
    plain = " ".join(text[:50_000].lower().split())
    return next((name for name, pattern in _LICENCES.items() if re.search(pattern, plain)), None)
