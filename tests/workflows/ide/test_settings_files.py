import copy
import random
import re

import pytest

from vendorbox.errors import ManifestError
from vendorbox.workflows.ide.settings_files import JsonSettings, TomlSettings

JSON_TEXTS = [
    '{"a": [], "b": ["x"]}',
    '// one\n{\n\t"a": ["x", /* two */ "//y",], // three\n\t"b": [\n\t\t// four\n\t],\n}\n',
    '{\r\n  "a": [\r\n    "x" // one, ]\r\n    , {"b": "\\"]"} /* two */\r\n  ], "b": [1.5e3,null] // three\r\n}',
]
TOML_TEXTS = [
    '[tool.pyright] # one\na = [\n  "x", # kept with its entry\n]\nb = []\n\n# two\n[tool.ruff]\nc = 1\n',
    '[tool]\npyright.a = ["x"] # one\npyright.b = ["y"]\n',
]


@pytest.mark.parametrize("text", JSON_TEXTS + TOML_TEXTS)
def test_any_changes_give_the_right_values_and_keep_the_comments(tmp_path, text):
    path = tmp_path / "settings"
    path.write_bytes(text.encode())
    for seed in range(20):
        settings = JsonSettings(path) if text in JSON_TEXTS else TomlSettings(path, "pyright")
        assert (str(settings), settings.is_changed) == (text, False)
        expected, dice = copy.deepcopy(settings.values()), random.Random(seed)
        for step in range(8):
            key, value = dice.choice("ab"), dice.choice(["é", {"root": "r"}])
            if dice.random() < 0.2:
                expected[f"k{step}"] = []
                settings.add([f"k{step}"], [])
            elif expected[key] and dice.random() < 0.5:
                del expected[key][(index := dice.randrange(len(expected[key])))]
                settings.drop([key, index])
            else:
                expected[key].insert(index := dice.randint(0, len(expected[key])), value)
                settings.add([key, index], value)
            assert settings.values() == expected
        assert re.findall("one|two|three|four", str(settings)) == re.findall("one|two|three|four", text)
        assert ("\r\n" in str(settings)) == ("\r\n" in text)


def test_layout_follows_the_file(tmp_path):
    (tmp_path / "s").write_text('{\n  "a": ["x"],\n  "b": 1 // why\n}\n')
    settings = JsonSettings(tmp_path / "s")
    settings.add(["a", 1], "y")
    settings.add(["c"], [])
    settings.add(["c", 0], "z")
    assert str(settings) == '{\n  "a": ["x", "y"],\n  "b": 1, // why\n  "c": [\n    "z"\n  ]\n}\n'


@pytest.mark.parametrize("text", ['{"a": 1', "[]", '{"a": [,]}', '{"a": 1} /* open', "{'a': 1}"])
def test_broken_json_is_refused(tmp_path, text):
    (tmp_path / "s").write_text(text)
    with pytest.raises(ManifestError, match="cannot be read"):
        JsonSettings(tmp_path / "s")
