"""Follows a page of the manual as a reader does: block by block, in one shell."""

import os
import re
import shlex
import subprocess
import sys

from tests.docs.pages import DOCS, blocks_of, exchanges_in

_NEXT_STEP = "--- the next step ---"
# Versions, times, counts and hashes differ from one run to the next.
_VARYING = re.compile(r"\b[0-9a-f]{7,64}\b|\d+(?:\.\d+)*(?:\+\w+)?")


def follow(page, folder, *, stand_ins=None, **variables):
    """Runs a page's blocks from that folder, compares the output that it shows, and gives all that was printed.

    `stand_ins` maps text on the page, such as an address at example.org, to what takes its place here.
    """

    def here(text):
        for written, stand_in in (stand_ins or {}).items():
            text = text.replace(written, str(stand_in))
        return text

    steps = [step for block in blocks_of(DOCS / page) for step in _steps_of(block)]
    assert steps
    script = "".join(f"echo '{_NEXT_STEP}'\n{here(command)}\n" for command, _ in steps)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        cwd=folder,
        env={**os.environ, "PATH": path, **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    outputs = done.stdout.split(f"{_NEXT_STEP}\n")[1:]
    assert done.returncode == 0, f"{page} stops at:\n{steps[len(outputs) - 1][0]}\n{outputs[-1]}"
    for (command, shown), printed in zip(steps, outputs, strict=True):
        absent = [line for line in shown if not is_printed(here(line), printed)]
        assert not absent, f"{page} shows {absent}, but `{command}` printed:\n{printed}"
    return "".join(outputs)


def _steps_of(block):
    """Shell commands, each with the lines that it must print."""
    if block.directive == "not run":
        return []
    if block.directive in ("write", "append"):
        redirection = ">" if block.directive == "write" else ">>"
        text = block.text if block.directive == "write" else f"\n{block.text}"
        file = shlex.quote(block.argument)
        return [(f"mkdir -p \"$(dirname {file})\"\ncat {redirection} {file} <<'END OF BLOCK'\n{text}END OF BLOCK", [])]
    if block.directive == "under":
        # The block is lines for a table that the manifest has already.
        code = (
            "import pathlib, sys; file = pathlib.Path('vendorbox.toml'); "
            "before, table, after = file.read_text().partition(sys.argv[1] + '\\n'); assert table; "
            "file.write_text(before + table + sys.stdin.read() + after)"
        )
        command = shlex.join([sys.executable, "-c", code, block.argument])
        return [(f"{command} <<'END OF BLOCK'\n{block.text.removeprefix(block.argument)}END OF BLOCK", [])]
    if block.directive == "run":
        return [(f"vendorbox run python - <<'END OF BLOCK'\n{block.text}END OF BLOCK", [])]
    if block.language not in ("sh", "console"):
        return []
    steps = exchanges_in(block)
    if block.directive == "fails":
        command, shown = steps.pop()
        steps.append((f"if {command.rstrip()}\nthen echo 'this should have failed'; exit 1; fi", shown))
    return steps


def is_printed(line, printed):
    """Whether a line that a page shows is in the output. `…` stands for any text."""
    pattern = ".*".join(re.escape(part) for part in _masked(line).split("…"))
    return any(re.fullmatch(pattern, _masked(each)) for each in printed.splitlines())


def _masked(line):
    return _VARYING.sub("N", " ".join(line.split()))
