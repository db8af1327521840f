import pytest

from vendorbox.errors import ManifestError
from vendorbox.project.manifest.document import parse_manifest


def parse(data, tmp_path):
    return parse_manifest(f'[boxes.a]\npath = "a"\nroots = ["lib/src"]\ndata = {data}', tmp_path).boxes["a"].data


def test_paths_are_made_plain(tmp_path):
    assert parse('{ "./sets/kitti/" = "~/kitti" }', tmp_path) == {"sets/kitti": "~/kitti"}


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ('"/scratch"', "must be a table"),
        ('{ sets.kitti = "x" }', "must be the path of the data"),
        ('{ sets = "" }', "must be the path of the data"),
        ('{ "/scratch/kitti" = "sets" }', "must be a path inside the box"),
        ('{ "../sets" = "x" }', "must be a path inside the box"),
        ('{ "." = "x" }', "must be a path inside the box"),
        ('{ sets = "x", "sets/a" = "y" }', "overlaps sets"),
        ('{ lib = "x" }', "overlaps lib/src"),
    ],
)
def test_bad_entries(tmp_path, data, said):
    with pytest.raises(ManifestError, match=said):
        parse(data, tmp_path)
