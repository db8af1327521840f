"""Runs a command on a real pseudo-terminal."""

import os
import re
import subprocess
import sys

import pytest

needs_a_terminal = pytest.mark.skipif(sys.platform == "win32", reason="it has no pseudo-terminals")
_CODE_OR_CHARACTER = re.compile(r"\x1b\[[?\d;]*[A-Za-z]|.", re.DOTALL)


def on_a_terminal(command, *, columns=80, until=None, **options):
    """Gives all that a command sends to its terminal. Once the text `until` has come, the command's input ends."""
    import termios

    ours, its = os.openpty()
    termios.tcsetwinsize(its, (24, columns))
    env = {name: value for name, value in os.environ.items() if name not in ("COLUMNS", "LINES", "NO_COLOR")}
    options = {"stdout": its, "env": env | {"TERM": "xterm"}, **options}
    sent = b""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=its, **options) as child:
        os.close(its)
        while chunk := _read(ours):
            sent += chunk
            if until and until.encode() in sent:
                child.stdin.close()
    os.close(ours)
    assert child.returncode == 0, sent
    return sent.decode()


def _read(descriptor):
    try:
        return os.read(descriptor, 4096)
    except OSError:  # on Linux, the end of a terminal's output
        return b""


def left_on_screen(sent):
    """The lines that stay, once the cursor's moves and the erasures have been carried out."""
    lines, row = [""], 0
    for piece in _CODE_OR_CHARACTER.findall(sent):
        if piece == "\n":
            row += 1
            lines += [""] * (row + 1 - len(lines))
        elif piece == "\x1b[1A":
            row -= 1
        elif piece == "\x1b[2K":
            lines[row] = ""
        elif len(piece) == 1 and piece != "\r":
            lines[row] += piece
    return "\n".join(lines).rstrip().splitlines()
