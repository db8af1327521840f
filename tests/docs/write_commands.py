"""Writes docs/reference/commands.md from the command line's own definitions: `make docs`."""

import textwrap

import click

from tests.cli.definitions import COMMANDS
from tests.docs.pages import DOCS
from vendorbox.cli.app import SECTIONS

PAGE = DOCS / "reference/commands.md"

_OPENING = """\
<!-- `make docs` writes this page from vendorbox/cli. Edit the definitions there. -->

# Commands

This page has the same text as `vendorbox COMMAND --help`. [The glossary](glossary.md) explains words such as *box* and
*target*. [Settings](settings.md) has the environment variables and exit statuses, and [JSON output](json.md) has what
`--json` prints.

Every command takes `-h` or `--help`, and `-v` or `--verbose`. With `-v`, a command shows every column of a table, each
program that it starts, and any traceback. For `run`, write `vendorbox -v run`.
"""
# Where to read on.
_PAGES = {
    "add": ["how-to/add-a-repo", "reference/survey"],
    "smoke": ["how-to/write-a-check", "how-to/choose-a-repair", "reference/checks"],
    "run": ["how-to/run-a-box-script", "reference/running"],
    "sync": ["how-to/use-git", "how-to/use-your-own-environment", "reference/git-boxes"],
    "update": ["how-to/change-a-box", "reference/git-boxes"],
    "remove": ["reference/git-boxes"],
    "edit": ["how-to/change-a-box"],
    "patch": ["how-to/change-a-box"],
    "files": ["how-to/pin-weights", "reference/pinned-files"],
    "recipes": ["how-to/write-a-recipe", "reference/catalogue"],
    "adopt": ["how-to/adopt-a-project"],
    "lock": ["reference/lock"],
    "target": ["how-to/add-a-machine", "reference/targets"],
    "join": ["how-to/work-in-a-uv-project"],
    "ide": ["how-to/set-up-an-editor"],
    "doctor": ["reference/targets"],
    "explain": ["reference/causes"],
    "inspect": ["reference/survey"],
    "compare": ["how-to/compare-with-an-old-torch"],
    "solve": ["reference/targets"],
    "snapshot": ["how-to/queue-a-job"],
    "bundle": ["how-to/work-offline"],
    "export": ["how-to/publish", "how-to/build-an-image", "reference/exports"],
    "cache": ["reference/state-folder"],
}


def page():
    parts = [_OPENING, _overview()]
    for heading, commands in SECTIONS.items():
        parts.append(f"## {heading}\n")
        names = [command.name for command in commands]
        parts += [_section(name, command) for name, command in COMMANDS.items() if name.split()[0] in names]
    return "\n".join(parts)


def _overview():
    rows = [
        f"| {heading} | {', '.join(f'[`{each.name}`](#{each.name})' for each in commands)} |\n"
        for heading, commands in SECTIONS.items()
    ]
    return "".join(["| Group | Commands |\n|---|---|\n", *rows])


def _section(name, command):
    context = click.Context(command)
    usage = " ".join(["vendorbox", name, *command.collect_usage_pieces(context)])
    paragraphs = [" ".join(each.split()) for each in command.help.split("\n\n")]
    if name in _PAGES:
        paragraphs.append(f"See also: {'; '.join(map(_link, _PAGES[name]))}.")
    parts = [
        f"{'####' if ' ' in name else '###'} `{name}`",
        f"```text\n{usage}\n```",
        *(textwrap.fill(each, 120, break_on_hyphens=False, break_long_words=False) for each in paragraphs),
        _options(command, context),
        "\n".join(["```sh", *command.examples, "```"]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _link(name):
    title = (DOCS / f"{name}.md").read_text("utf-8").partition("\n")[0].removeprefix("# ")
    return f"[{title}](../{name}.md)"


def _options(command, context):
    options = [each for each in command.params if isinstance(each, click.Option) and each.name != "verbose"]
    rows = []
    for option in options:
        flags, about = (cell.replace("|", "\\|") for cell in option.get_help_record(context))
        rows.append(f"| `{flags}` | {about} |")
    return "\n".join(["| Option | Meaning |", "|---|---|", *rows]) if rows else ""


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
