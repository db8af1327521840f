"""Does something at a chosen moment of a command: just before one of its calls of git."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

KILL = 'kill -9 "$COMMAND"'


def during(lab, word, script, skip=0):
    """Gives the variables under which `script` runs once, in the project, at a git call that has this word."""
    folder = Path(tempfile.mkdtemp(dir=lab.root.parent))
    (folder / "script").write_text(script)
    here, path = shlex.quote(str(folder)), shlex.quote(os.environ["PATH"])
    (folder / "git").write_text(
        f"""#!/bin/sh
        case " $* " in *{shlex.quote(f" {word} ")}*)
            echo >> {here}/calls
            if [ "$(wc -l < {here}/calls)" -eq {skip + 1} ]; then
                (cd {shlex.quote(str(lab.root))} && unset GIT_DIR GIT_WORK_TREE GIT_CEILING_DIRECTORIES &&
                 COMMAND=$PPID PATH={path} sh -e {here}/script >&2)
                grep -q 'kill -9' {here}/script && exit 1
            fi
        esac
        exec {shlex.quote(shutil.which("git"))} "$@"
        """
    )
    (folder / "git").chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
