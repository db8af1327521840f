import pytest

from tests.helpers.files import write_tree
from vendorbox.survey.evidence.configs import as_callable, described, read_config
from vendorbox.survey.repo_files import RepoFiles


def read(tmp_path, files, overrides=None):
    write_tree(tmp_path, files)
    return read_config(RepoFiles(tmp_path.resolve()), next(iter(files)), overrides)


@pytest.mark.parametrize(
    "files",
    [
        {"c/a.yaml": "BASE: [b.yaml]\nnet: {depth: 2}", "c/b.yaml": "net: {depth: 9, rate: 1e-3}"},
        {"c/x/a.yml": "inherit_from: c/b.json\nnet: {depth: 2}", "c/b.json": '{"net": {"rate": 0.001}}'},
        {"c/a.yaml": "defaults: [_self_, {net: small}]\nnet: {depth: 2}", "c/net/small.yaml": "rate: 0.001"},
        {"a.yaml": "defaults: [{size: s}]", "size/s.yaml": "# @package _global_\nnet: {depth: 2, rate: 0.001}"},
        {"a.py": "_base_ = ['b.py']\nnet = dict(depth=1 + 1)", "b.py": "r = 1e-3\nnet = {'rate': r}\nx = run()"},
        {"a.yaml": "defaults: [_self_, {x@net: s}]\nnet: {depth: 9, rate: 0.001}", "x/s.yaml": "depth: 2"},
        {"a.toml": "[net]\ndepth = 2\nrate = 1e-3"},
        {"a.yaml": "n: 2\nnet: !Net {depth: '${n}', rate: '${..r}'}\nr: 1.0e-3"},
        {"a.yaml": "\ufeffnet:\r\n  depth: 2\r\n  rate: 1e-3\r\n"},
    ],
)
def test_each_family_of_configs_gives_the_same_values(tmp_path, files):
    assert read(tmp_path, files)["net"] == {"depth": 2, "rate": 0.001}


def test_an_override_reaches_what_refers_to_it(tmp_path):
    config = read(tmp_path, {"a.yaml": "n: 1\nnet: {name: 'w${n}', loop: '${net.loop}'}"}, {"n": 3, "net.more": 4})
    assert config["net"] == {"name": "w3", "loop": "${net.loop}", "more": 4}


@pytest.mark.parametrize(
    ("text", "words"),
    [("base: a.yaml", "inherits from itself"), ("[1]", "not a table"), ("a: [", "expected"), ("a: &a [*a]", "not a")],
)
def test_a_config_that_cannot_be_used_says_why(tmp_path, text, words):
    with pytest.raises(ValueError, match=words):
        read(tmp_path, {"a.yaml": text})


def test_a_python_config_is_not_run_and_no_base_leaves_the_repo(tmp_path):
    (tmp_path / "outside.yaml").write_text("secret: 1")
    files = {"a.py": f"_base_ = '../outside.yaml'\nx = open({str(tmp_path / 'ran')!r}, 'w')"}
    assert read(tmp_path / "repo", files) == {"_base_": "../outside.yaml"}
    assert not (tmp_path / "ran").exists()


def test_targets_become_calls():
    table = {"_target_": "a.b.Net", "_partial_": True, "size": (1, None), "names": {1: "x"}}
    assert described(table, instantiate=True) == {
        "_call_": "functools:partial",
        "args": [{"_object_": "a.b:Net"}],
        "kwargs": {"size": {"_tuple_": [1, {"_none_": True}]}, "names": {"_pairs_": [[1, "x"]]}},
    }
    assert as_callable("a.b.Net.small") == "a.b:Net.small"
