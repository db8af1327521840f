"""Requirements files, and conda's environment files."""

import re

from vendorbox.survey import names
from vendorbox.survey.declared.declarations import Declarations
from vendorbox.survey.declared.install_commands import INSTALL, logical_lines, read_arguments, read_commands
from vendorbox.survey.declared.requirement_lines import NAME, read_conda_line, read_pip_line
from vendorbox.survey.repo_files import folder_of, join_within_repo

_MOST_ALIASES = 20
_MOST_INCLUDES = 200
_HEADING = re.compile(r"Package\s+Version.*|[-=\s]+|@EXPLICIT|\[.*\]|`{3}\w*|.*:")


class ListReader:
    """Reads lists of packages into `Declarations`. It reads each file once, so that a cycle of includes ends."""

    def __init__(self, found: Declarations) -> None:
        self._found = found
        self._seen: set[str] = set()

    def include(self, written: str) -> None:
        """Reads a list that the current file names, as with `-r`, if the repo has it."""
        found = self._found
        asker = self._found.file
        candidates = (join_within_repo(folder, written) for folder in (folder_of(asker), "."))
        name = next((each for each in candidates if each and found.repo.holds(each)), None)
        if name is None or len(self._seen) > _MOST_INCLUDES:
            found.note(f"the included list {written} is not read, since the repo has no such file")
            return
        self.read(name)
        found.file = asker

    def read(self, name: str) -> None:
        """Reads a file as a conda environment or as requirements, by its content."""
        if name not in self._seen:
            self._seen.add(name)
            self._found.file = name
            text = self._found.repo.read(name)
            if re.search(r"(?m)^dependencies\s*:", text):
                self._read_environment(text)
            elif not name.endswith((".yml", ".yaml")):
                self.read_requirements(text)

    def read_requirements(self, text: str) -> None:
        """Reads text in the form of a requirements file."""
        is_conda = re.search(r"(?m)^#.*(conda create|packages in environment)", text) is not None
        for line in logical_lines(text):
            self._read_line(re.sub(r"(^|\s)#.*", "", line).strip(), is_conda)

    def _read_line(self, line: str, is_conda: bool) -> None:
        found = self._found
        line = re.sub(r"^([-*•]|\d+[.)])\s+", "", line if "://" in line else line.partition("#")[0])
        if not line or _HEADING.fullmatch(line):
            return
        if INSTALL.search(line):
            read_commands(line, found, self.include)
        elif re.match(r"(-r|--requirement)[\s=]", line):
            self.include(re.split(r"[\s=]+", line, maxsplit=1)[1].strip("\"'"))
        elif line.startswith(("-", ".", "/")) and not line.endswith(".whl"):
            read_arguments(line, found, self.include)
        elif not (is_conda and "://" not in line and read_conda_line(line, found)):
            self._read_packages(*re.split(r"\s+(?=--?[a-z])", line, maxsplit=1))

    def _read_packages(self, packages: str, options: str = "") -> None:
        found = self._found
        found.state_cuda_tag(options)
        if not read_pip_line(packages, found):
            # Several on a line look like prose, unless each is known or has a version.
            words = re.split(r"[\s,]+(?=[A-Za-z])", packages)
            if options or all(
                re.match(rf"{NAME}\s*[<>=~]", each) or names.distribution_meant_by(each) in names.known_distributions()
                for each in words
            ):
                read_arguments(" ".join(words), found, self.include)
            else:
                found.note(f"a line is skipped, since it is not a valid requirement: {packages}")

    def _read_environment(self, text: str) -> None:
        for entry in self._dependencies(text):
            if isinstance(entry, str) and not read_conda_line(entry, self._found):
                self._read_line(entry, is_conda=False)
            for_pip = entry.get("pip") if isinstance(entry, dict) else None
            if isinstance(for_pip, list):
                for line in for_pip:
                    if isinstance(line, str):
                        self.read_requirements(re.sub(r"^-r +file:", "-r ", line))

    def _dependencies(self, text: str) -> list[object]:
        import yaml

        text = text.expandtabs(2)
        try:
            if sum(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text, yaml.BaseLoader)) > _MOST_ALIASES:
                self._found.note("skipped, since the file has too many YAML aliases")
                return []
            entries = yaml.load(text, yaml.BaseLoader)["dependencies"]  # which builds only strings, lists and dicts
        except (yaml.YAMLError, RecursionError, TypeError, KeyError):
            self._found.note("this file is not valid YAML, so its packages are read line by line")
            return re.findall(
                r"(?m)^\s*-\s*([^\s#][^#\r\n]*)", re.split(r"(?m)^\w+:", text.partition("dependencies")[2])[0]
            )
        return entries if isinstance(entries, list) else []
