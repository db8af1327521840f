import tomllib

import pytest

from vendorbox.errors import ManifestError
from vendorbox.project.manifest.document import parse_manifest
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.manifest.file_editing import set_files

OLD = {"url": "old", "sha256": "0"}
NEW = {"url": 'a "b"', "sha256": "1", "only": ["*.json"], "folder": True}
KEYS = 'url = "old", sha256 = "0"'
NEXT = '\n# About c.\n[boxes.c]\npath = "c"'
FORMS = [
    f'[boxes.b]\nfiles.old = {{ {KEYS} }}\npath = "b"  # mine\n[[boxes.b.smoke]]\nimport = []\n{NEXT}',
    f'[boxes.b]\npath = "b"  # mine\nfiles = {{ old = {{ {KEYS} }} }}\n{NEXT}',
    f'[boxes.b]\npath = "b"  # mine\n[boxes.b.files]\nold = {{ {KEYS} }}\n{NEXT}',
    f'[boxes.b]\npath = "b"  # mine\n[boxes.b.files.old]\nurl = "old"\nsha256 = "0"\n{NEXT}',
    f'[boxes.b]\nfiles.old.url = "old"\npath = "b"  # mine\nfiles.old.sha256 = "0"\n{NEXT}',
    f'[boxes]\nb = {{ path = "b", files.old = {{ {KEYS} }} }}  # mine\n{NEXT}',
]


@pytest.mark.parametrize("form", FORMS)
def test_entries_come_and_go_in_each_form_and_comments_stay(form):
    text = ManifestText(form.replace("\n", "\r\n"))
    expected = tomllib.loads(form)
    for box, name, entry in (
        ("b", "v1.0", NEW),
        ("b", "old", NEW),
        ("c", "first", OLD),
        (None, "own", OLD),
        (None, "second", NEW),
        ("b", "old", None),
        (None, "own", None),
    ):
        set_files(text, box, {name: entry})
        files = (expected["boxes"][box] if box else expected).setdefault("files", {})
        files.update({name: entry}) if entry else files.pop(name)
        assert tomllib.loads(str(text)) == expected
    assert "# mine\r\n" in str(text)
    assert "# About c.\r\n[boxes.c]" in str(text)
    assert "\n" not in str(text).replace("\r\n", "")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ('url = "a"', "files.w.to is missing"),
        ('url = "a", to = "../b"', "leaves the project"),
        ('url = "hf://gpt2", to = "b"', "is not an address on the Hugging Face Hub"),
        ('url = "a", to = "b", only = ["*"]', "applies only to a folder"),
        ('url = "a", to = "b", folder = true, unpack = true', "does not go with"),
    ],
)
def test_a_wrong_entry_is_named(tmp_path, keys, said):
    with pytest.raises(ManifestError, match=said):
        parse_manifest(f'[files]\nw = {{ {keys}, sha256 = "{"0" * 64}" }}', tmp_path)
