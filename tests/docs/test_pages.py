"""What holds for every page of the manual."""

import re
import shlex

import click
import pytest

from tests.cli.definitions import parse
from tests.docs import write_commands
from tests.docs.pages import DOCS, GUIDES, PAGES, blocks_of, exchanges_in, name_of
from tests.docs.reader import follow, is_printed
from tests.helpers.lab import REPOSITORY

each_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def prose_of(page):
    return re.sub(r"^```.*?^```$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def links_in(page):
    """Each link into the repository, as a path and an anchor."""
    without_code = re.sub(r"`[^`]*`", "code", prose_of(page))
    addresses = [each.partition("#") for each in re.findall(r"\]\(([^):\s]+)\)", without_code)]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in addresses]


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links_in(page)
        if not path.exists() or (anchor and anchor not in anchors_of(path))
    ]
    assert broken == []


def test_index_lists_every_page():
    listed = {path for path, _ in links_in(DOCS / "README.md")} | {DOCS / "README.md"}
    assert [name_of(page) for page in DOCS.rglob("*.md") if page not in listed] == []


def test_pages_that_the_code_names_exist():
    files = [REPOSITORY / "Makefile", *(REPOSITORY / "vendorbox").rglob("*.py")]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", file.read_text("utf-8"))}
    assert named
    assert [name for name in named if not (REPOSITORY / name).exists()] == []


def commands_on(page):
    """The words of each vendorbox command, in blocks and in the prose, up to a pipe or a redirection."""
    shell = [block for block in blocks_of(page) if block.language in ("sh", "console")]
    typed = [command.replace("\\\n", " ") for block in shell for command, _ in exchanges_in(block)]
    lines = [line for text in typed for line in re.findall(r"(?:^|&& |\| )vendorbox (.*)", text, re.MULTILINE)]
    lines += [" ".join(each.split()) for each in re.findall(r"`vendorbox\s([^`]+)`", prose_of(page))]
    return [shlex.split(re.split(r" (?:\d?>|\\?\||&&|<)", line)[0], comments=True) for line in lines]


@each_page
def test_commands_and_options_exist(page):
    faults = []
    for words in commands_on(page):
        try:
            if words[0] != "COMMAND":
                parse(words)
        except click.BadOptionUsage:
            pass  # the prose names an option without its value
        except click.UsageError as error:
            faults.append(f"{shlex.join(words)}: {error}")
    assert faults == []


@pytest.mark.parametrize("words", [["sinc"], ["sync", "--lokced"], ["status", "flow"], ["target", "show"]])
def test_a_wrong_command_is_noticed(words):
    with pytest.raises(click.UsageError):
        parse(words)


def test_reference_of_commands_is_up_to_date():
    assert write_commands.PAGE.read_text("utf-8") == write_commands.page(), "run `make docs`"


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_each_guide_is_followed_by_a_test(page):
    tests = "".join(file.read_text("utf-8") for file in (REPOSITORY / "tests/docs").glob("test_*.py"))
    assert re.search(rf'follow\(\s*"{name_of(page)}"', tests)
    known = ("", "write", "append", "under", "run", "fails", "not run")
    assert [block.directive for block in blocks_of(page) if block.directive not in known] == []
    assert all(block.argument for block in blocks_of(page) if block.directive == "not run")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nfalse\necho on\n```", "stops at"),
        ("```console\n$ echo passed\nfailed\n```", "shows"),
        ("<!-- fails -->\n```sh\ntrue\n```", "should have failed"),
    ],
)
def test_an_untrue_page_is_noticed(tmp_path, text, complaint):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        follow(tmp_path / "page.md", tmp_path)


def test_only_numbers_and_hashes_may_differ():
    assert is_printed("Added flow at 1a2b3c4 in 2.5 s…", "Added  flow at 99f00d1 in 13 s, and more")
    assert not is_printed("Added flow", "Added flow at 99f00d1")
