"""`make bench`. Names given as arguments choose among the benchmarks."""

import importlib
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
for name in sys.argv[1:] or [
    "sandbox",
    "commands",
    "fresh_clone",
    "targets",
    "smoke",
    "finding",
    "survey",
    "native",
    "bridge",
    "bundle",
]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ):
        (config := Path(folder, "gitconfig")).write_text("[user]\nname = bench\nemail = bench@example.invalid\n")
        os.environ.update(GIT_CONFIG_GLOBAL=str(config), VENDORBOX_CACHE_DIR=f"{folder}/cache")
        os.environ.update(VENDORBOX_TORCH_INDEX=f"{folder}/no-torch-index", UV_PYTHON_DOWNLOADS="never")
        for figure in importlib.import_module(f"tests.benchmarks.{name}").figures(Path(folder)):
            print(figure, flush=True)
