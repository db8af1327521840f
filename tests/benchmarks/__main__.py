"""`make bench`. Names given as arguments choose among the benchmarks."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
for name in sys.argv[1:] or ["sandbox", "commands"]:
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "gitconfig")).write_text("[user]\nname = bench\nemail = bench@example.invalid\n")
        os.environ.update(GIT_CONFIG_GLOBAL=str(config), VENDORBOX_CACHE_DIR=f"{folder}/cache")
        for figure in importlib.import_module(f"tests.benchmarks.{name}").figures(Path(folder)):
            print(figure, flush=True)
