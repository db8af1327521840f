"""Install commands, in a README, a Dockerfile or a shell script; and the versions that prose states."""

import re
import shlex
from collections.abc import Callable, Iterator

from vendorbox.survey import names
from vendorbox.survey.declared.declarations import Declarations
from vendorbox.survey.declared.requirement_lines import NAME, read_conda_line, read_editable, read_pip_line

INSTALL = re.compile(
    r"(?<![\w-])(pip[\d.]*|mim|conda|mamba|micromamba)(?: +-[-\w]+)* +(install|create)(?![\w-])([^`&;|#\n]*)"
)

_TAKES_A_VALUE = frozenset(
    [
        "-c",
        "--channel",
        "-n",
        "--name",
        "-p",
        "--prefix",
        "-f",
        "--find-links",
        "-i",
        "--index-url",
        "--extra-index-url",
        "--trusted-host",
        "-t",
        "--target",
        "--constraint",
        "--global-option",
        "--install-option",
        "--config-settings",
        "-C",
        "--no-binary",
        "--only-binary",
        "--upgrade-strategy",
        "--timeout",
        "--default-timeout",
        "--retries",
        "--hash",
        "--cache-dir",
        "--root",
        "--src",
        "--clone",
        "--proxy",
    ]
)
_VERSION = r"[\s*`\]:]*(?:\([^()\s]*://[^()\s]*\))?[\s*`(]*(?:version\s*)?"  # a link may come between
_VERSION += r"([<>=≥~]*\s*v?\d\d?\.\d[\dx.]*\+?)( (?:or|and) (?:later|above|higher|newer))?"
_ENDS_A_SENTENCE = frozenset("and or to then if for with in is before after from which first".split())  # noqa: SIM905

Include = Callable[[str], None]


def logical_lines(text: str) -> list[str]:
    """The lines of a text, with each that ends in a backslash joined to the next."""
    return re.sub(r"\\[ \t]*\r?\n", " ", text).splitlines()


def read_arguments(arguments: str, found: Declarations, include: Include, *, is_conda: bool = False) -> None:
    """Reads the packages that follow `pip install` or `conda install`.

    An index is only ever evidence of the CUDA version.
    """
    words = _words(arguments)
    for word in words:
        option, has_value, value = word.partition("=")
        if word in _ENDS_A_SENTENCE:
            return
        if option in ("-r", "--requirement", "--file"):
            include(value or next(words, ""))
        elif re.match(r"-r[\w./]", word):
            include(word[2:])
        elif option in ("-e", "--editable"):
            read_editable(value or next(words, ""), found)
        elif option in _TAKES_A_VALUE:
            found.state_cuda_tag(value if has_value else next(words, ""))
        elif not re.match(r"[-./~$<{\[]|[\w.-]+/|.*\.(txt|ya?ml)$", word) or "::" in word:
            read_line = read_conda_line if is_conda else read_pip_line
            read_line(word, found)


def _words(arguments: str) -> Iterator[str]:
    joined = re.sub(r"\s*(==|>=|<=|~=)\s*|\s+(@)\s+", r"\1\2", arguments[:5000])
    try:
        words = shlex.split(joined.replace("\\", "/"))
    except ValueError:
        words = joined.split()
    return (word.rstrip(".,:)") or word for word in words)


def read_commands(text: str, found: Declarations, include: Include) -> None:
    """Reads every install command in a text."""
    for line in logical_lines(text):
        for program, _, arguments in INSTALL.findall(line):
            read_arguments(arguments, found, include, is_conda=not program.startswith(("pip", "mim")))


def read_dockerfile(text: str, found: Declarations, include: Include) -> None:
    """Reads a Dockerfile's install commands, and the versions that its base image shows."""
    text = re.sub(r"(?m)^[ \t]*#.*\n", "", text)
    values = dict(re.findall(r"(?im)^\s*(?:ARG|ENV)\s+(\w+)[= ]\"?([\w.+-]+)", text))
    text = re.sub(r"\$\{?(\w+)\}?", lambda each: values.get(each[1], each[0]), text)
    read_commands(text, found, include)
    for image, tag in re.findall(r"(?im)^\s*FROM\s+(?:--\S+\s+)?(\S+):(\S+)", text):
        if image.endswith("pytorch/pytorch"):
            read_pip_line("torch " + re.split("[-_]", tag)[0], found)
        if subject := next((each for each in ("cuda", "python") if image.endswith(each)), None):
            found.state(subject, tag)
        found.state_cuda_tag(tag)


def read_readme(text: str, found: Declarations, include: Include) -> None:
    """Reads a README's install commands, the versions that it states, and its lists of known packages."""
    text = "\n".join(" ".join(line.split()) for line in text.splitlines() if line.strip())  # or searching is quadratic
    read_commands(text, found, include)
    for name, subject in (
        ("(?:py)?torch", "torch"),
        ("torchvision", "torchvision"),
        ("python ?", "python"),
        ("cuda", "cuda"),
    ):
        if said := re.search(rf"(?i)(?<![\w/-]){name}{_VERSION}", text):
            version, or_later = said.groups()
            if or_later:
                version = ">=" + version.lstrip(">=")
            read_pip_line(f"{subject} {version}", found)
    for item in re.findall(
        rf"(?m)^\s*[-*+]\s+[`\[]?({NAME})[`\]]?(?:\(\S*://\S*\))?([\s(]*[<>=~]*\s*v?\d[\d.+]*)?\)?\s*$", text
    ):
        if names.distribution_meant_by(item[0]) in names.known_distributions():
            read_pip_line(" ".join(item).replace("(", ""), found)
