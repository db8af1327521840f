import ast
import re

from tests.docs.pages import DOCS
from tests.docs.reader import follow
from tests.helpers.lab import REPOSITORY


def test_first_steps(lab, flow):
    lab.write({"slurm-4242.out": "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"})
    assert "fix: " in follow("how-to/troubleshooting.md", lab.root)


def test_each_quoted_message_is_one_that_the_code_gives():
    nodes = (
        node for file in (REPOSITORY / "vendorbox").rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))
    )
    texts = "\n".join(node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    page = (DOCS / "how-to/troubleshooting.md").read_text("utf-8")
    quoted = [each for cell in re.findall(r"^\| (`.*?) \|", page, re.MULTILINE) for each in re.findall("`(.+?)`", cell)]
    assert len(quoted) > 20
    # The code has the names of the two files in constants.
    parts = [part.strip() for each in quoted for part in re.split(r"…|vendorbox\.(?:toml|lock)", each)]
    assert [part for part in parts if part not in texts] == []
