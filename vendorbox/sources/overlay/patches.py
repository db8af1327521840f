"""Applies a patch to a folder that is no repository, and says which hunk does not fit."""

import re
import tempfile
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.builds import Patch
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.errors import GitError
from vendorbox.support.files import decode

_LINES_SHOWN = 20


class PatchError(VendorboxError):
    """A patch does not fit the files of its box."""


def apply_patch(patch: Patch, tree: Path, box: str, *, reverse: bool = False) -> None:
    """Applies a patch of `box` to the files in `tree`, or with `reverse` takes it out of them."""
    text = _plain_text(patch)
    git = Git(tree)
    with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
        # Its bytes first, since it may change a file that is not UTF-8. Then as an editor or a shell has saved it.
        as_text = Path(scratch, "patch")
        as_text.write_bytes(text.encode())
        command = ["apply", "--whitespace=nowarn", f"-p{_levels_to_strip(text, tree)}"]
        if reverse:
            command.append("--reverse")
        # With the user's core.autocrlf, git would change the line ends of what it writes.
        for exactly in (["-c", "core.autocrlf=false"], []):
            if git.ask(*exactly, *command, patch.file.absolute()) is not None:
                return
        command += ["--ignore-whitespace", str(as_text)]
        try:
            git(*command)
        except GitError as error:
            is_applied = git.ask(*command, "--reverse", "--check") is not None
            hint = (
                f"the box has this change already: if you were editing it, run `vendorbox patch {box}`; if not, take"
                if is_applied
                else "mend the patch, or take"
            )
            lines = [f"patch {patch.name} does not apply to box `{box}`:", *_failed_hunk(error.reason, text)]
            raise PatchError("\n  ".join(lines), hint=f"{hint} it out of `patches`", cause="patch-conflict") from None


def patched_files(patch: Patch, tree: Path) -> list[str]:
    """The names of the files that a patch makes, changes or deletes."""
    text = _plain_text(patch)
    with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
        Path(scratch, "patch").write_bytes(text.encode())
        entries = Git(Path(scratch)).entries("apply", "--numstat", "-z", f"-p{_levels_to_strip(text, tree)}", "patch")
    return [entry.split("\t", 2)[-1] for entry in entries]


def _plain_text(patch: Patch) -> str:
    return decode(patch.read()).replace("\r\n", "\n").removesuffix("\n") + "\n"


def _levels_to_strip(text: str, tree: Path) -> int:
    """The `-p` that a patch needs. git writes a/ and b/ before its paths; `diff -u` and `--no-prefix` do not."""
    named = re.search(r'(?m)^(?:---|\+\+\+) "?(?!/dev/null)([^\t\n/]+)(/?)', text)
    if not named:
        return 1
    first_part, slash = named.groups()
    is_prefix = slash and (first_part in ("a", "b") or not (tree / first_part).is_dir())
    return 1 if is_prefix else 0


def _failed_hunk(reason: str, text: str) -> list[str]:
    """The lines that show the hunk of which git complained, or else git's own words."""
    if failed := re.search(r"patch failed: (.+):(\d+)", reason):
        file, first_line = failed.groups()
        for section in re.split(r"(?m)^(?=--- .*\n\+\+\+ )", text):
            header, *hunks = re.split(r"(?m)^(?=@@ |diff |-- $)", section)
            for number, hunk in enumerate(hunks, 1):
                if file in header and re.match(rf"@@ -{first_line}\b", hunk):
                    return [f"hunk {number} of {file} does not fit:", *hunk.splitlines()[:_LINES_SHOWN]]
    return [line.strip().removeprefix("error: ") for line in reason.splitlines()]
