import tomllib

import pytest
from packaging.requirements import Requirement

from vendorbox.project.manifest.editing import ManifestText

TEXT = """\
# The lab.
[project]
requires = [
    "scipy",  # for the filters
]

[boxes.a]
path = "a"  # ours

[[boxes.a.smoke]]
script = "a.py"

# About b.
[boxes.b]
path = "b"
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_adding_and_removing_gives_the_same_bytes(newline):
    text = ManifestText(TEXT.replace("\n", newline))
    text.add_box("c.d", {"git": 'https://example.org/"c"', "roots": ["lib"]})
    text.add_requirement(Requirement("tqdm"))
    assert tomllib.loads(str(text))["boxes"]["c.d"] == {"git": 'https://example.org/"c"', "roots": ["lib"]}
    text.remove_box("c.d")
    text.remove_requirement("TQDM")
    assert str(text) == TEXT.replace("\n", newline)


def test_removing_a_box_keeps_the_comment_of_the_next():
    text = ManifestText(TEXT)
    text.remove_box("a")
    assert str(text) == TEXT[: TEXT.index("[boxes.a]")] + TEXT[TEXT.index("# About b.") :]


def test_comments_of_other_boxes_stay_wherever_they_stand():
    others = ['# About b.\n[boxes.b]\npath = "b"\n', '# About c.\n[boxes.c]\npath = "c"\n']
    own = ['[boxes.a]\npath = "a"\n', '[[boxes.a.smoke]]\nmodel = "m:Net"\nargs = [\n  ["boxes"]\n]\n']
    text = ManifestText(own[0] + others[0] + own[1] + others[1])
    text.remove_box("a")
    assert str(text) == "".join(others)


def test_a_new_key_stays_with_its_table():
    text = ManifestText('[project]\ntorch = ">=2"\n\n# About a.\n[boxes.a]\npath = "a"\n')
    text.set_project_key("python", "3.11")
    assert str(text) == '[project]\ntorch = ">=2"\npython = "3.11"\n\n# About a.\n[boxes.a]\npath = "a"\n'


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_new_check_goes_below_its_box_and_its_remarks(newline):
    before = (
        '[boxes."a.b"]\npath = "a"\n#: Old.\n#: Likely: Net\n\n# About c.\n[boxes.c]\npath = "c"\n#: Likely: Other\n'
    )
    text = ManifestText(before.replace("\n", newline))
    text.remove_remark("a.b", "Likely")
    text.add_check("a.b", ['model = "m:Net"  # why'])
    after = before.replace("#: Likely: Net\n", '\n[[boxes."a.b".smoke]]\nmodel = "m:Net"  # why\n')
    assert str(text) == after.replace("\n", newline)
    text.remove_box("a.b")
    assert str(text).strip() == before[before.index("# About c.") :].replace("\n", newline).strip()


def test_a_requirement_replaces_its_namesake():
    text = ManifestText(TEXT)
    text.add_requirement(Requirement("SciPy>=1.10"))
    assert str(text) == TEXT.replace('"scipy"', '"SciPy>=1.10"')


@pytest.mark.parametrize(
    "start",
    [
        'boxes = { a = { path = "a" } }',
        'boxes.a.path = "a"',
        '[boxes]\na = { path = "a" }',
        '[boxes.a]\npath = "a"\n[project]\n[[boxes.a.smoke]]\nscript = "s"',
    ],
)
def test_every_toml_spelling_can_be_edited(start):
    text = ManifestText(start)
    text.add_box("b", {"path": "b"})
    text.set_project_key("torch-index", "pypi")
    text.set_box_keys("a", {"rev": "v1"})
    assert tomllib.loads(str(text))["boxes"]["a"]["rev"] == "v1"
    text.add_check("a", ["# Why.", 'model = "m:Net"', "kwargs.n = 1"])
    assert tomllib.loads(str(text))["boxes"]["a"]["smoke"][-1] == {"model": "m:Net", "kwargs": {"n": 1}}
    text.remove_box("a")
    assert tomllib.loads(str(text)) == {"boxes": {"b": {"path": "b"}}, "project": {"torch-index": "pypi"}}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("# mine", ["b.py"]),
        ('build = "a.py"  # mine', ["a.py", "b.py"]),
        ('build = "b.py"  # mine', "b.py"),
        ('build = [\n    "a.py",  # mine\n]', ["a.py", "b.py"]),
        ("build = { at-import = true }  # mine", [{"at-import": True}, "b.py"]),
        ('[[boxes.a.build]]\nsetup = "a.py"  # mine', [{"setup": "a.py"}, {"setup": "b.py"}]),
        ('[boxes.a.build]\nsetup = "a.py"  # mine', [{"setup": "a.py"}, {"setup": "b.py"}]),
        (
            'build = [{ setup = "b.py", needed = ["x"], skip = ["m", "y"] }]  # mine',
            [{"setup": "b.py", "needed": ["x", "m"], "skip": ["y"]}],
        ),
    ],
)
def test_an_entry_joins_a_build_of_any_form(given, expected):
    text = ManifestText(f'[boxes.a]\npath = "a"\n{given}\n')
    text.add_build("a", "b.py", "m")
    assert tomllib.loads(str(text))["boxes"]["a"]["build"] == expected
    assert "# mine" in str(text)


@pytest.mark.parametrize("written", ['[\n    "x",  # why\n    # mine\n]', '["x"]  # mine'])
def test_an_emptied_list_keeps_the_users_comments(written):
    text = ManifestText(f'[boxes.a]\npath = "a"\nrequires = {written}\n')
    text.drop_from_list("a", "requires", "x".__eq__)
    assert tomllib.loads(str(text))["boxes"]["a"]["requires"] == []
    assert ("# mine" in str(text), "# why" in str(text)) == (True, False)
