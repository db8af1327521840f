"""The tests mirror the package, and no folder of either grows into a heap."""

from collections import Counter
from pathlib import Path

from tests.helpers.lab import REPOSITORY

PACKAGE = REPOSITORY / "vendorbox"
TESTS = REPOSITORY / "tests"
MIRROR_NO_PACKAGE = {Path("benchmarks"), Path("docs"), Path("gpu"), Path("helpers"), Path("recipes")}
MOST_MODULES = 22


def test_each_folder_of_tests_names_a_package():
    folders = {module.parent.relative_to(TESTS) for module in TESTS.rglob("test_*.py")} - MIRROR_NO_PACKAGE
    assert [folder for folder in folders if not (PACKAGE / folder / "__init__.py").is_file()] == []


def test_no_folder_holds_too_many_modules():
    sizes = Counter(module.parent for root in (PACKAGE, TESTS) for module in root.rglob("*.py"))
    assert {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}
