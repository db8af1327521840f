from pathlib import Path

import pytest

from vendorbox.errors import VendorboxError
from vendorbox.project.lock import format_lock, parse_lock

TEXT = Path(__file__).with_name("lock-v1.toml").read_text()


def test_format_holds_several_targets_and_kinds_of_set():
    lock = parse_lock(TEXT)
    assert [each.key for each in lock.sets] == [("cluster", "isolated", "flow"), ("laptop", "main", "")]
    assert format_lock(lock) == TEXT


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("version = 1", "version = 2", "upgrade vendorbox"),
        ('path = "ours"', 'path = "ours"\nnovel = 1', "upgrade vendorbox"),
        ("a" * 40, "--upload-pack=x", "commit is not valid"),
        ('path = "ops"', 'path = "../ops"', "leaves the box"),
        ("[boxes.ours]", '[boxes."../ours"]', "not a valid name"),
        ('name = "torch"', 'name = "--index-url=x"', "name is not valid"),
        ("[boxes.ours]", "<<<<<<< HEAD", "git checkout"),
    ],
)
def test_lock_that_cannot_be_trusted(old, new, said):
    with pytest.raises(VendorboxError) as caught:
        parse_lock(TEXT.replace(old, new))
    assert said in str(caught.value)
