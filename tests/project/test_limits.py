import hashlib
import tarfile

from vendorbox.project import limits
from vendorbox.project.manifest.document import parse_manifest


def test_a_manifest_that_is_too_large_or_too_deep(lab):
    lab.write({"vendorbox.toml": "#" * (limits.MANIFEST_MIB << 20) + "\n"})
    assert "larger than 2 MiB" in lab.refuses("status", status=2)
    lab.write({"vendorbox.toml": "x = " + "[" * 5000 + "]" * 5000})
    assert "vendorbox.toml" in lab.refuses("status", status=2)


def test_as_many_boxes_as_are_allowed_can_all_need_each_other(lab):
    def boxes(count):
        needs = ([f"b{each}" for each in range(max(0, number - 2), number)] for number in range(count))
        return "".join(f'[boxes.b{number}]\npath = "."\nneeds = {each[::-1]}\n' for number, each in enumerate(needs))

    assert len(parse_manifest(boxes(limits.BOXES), lab.root).boxes) == limits.BOXES
    lab.write({"vendorbox.toml": boxes(limits.BOXES + 1)})
    assert "more than 500 boxes" in lab.refuses("sync", status=2)


def test_an_archive_is_refused_by_the_size_that_it_states(plain):
    member = tarfile.TarInfo("flow/huge.bin")
    member.size = (limits.UNPACKED_GIB << 30) + 1
    (plain.root / "flow.tar").write_bytes(data := member.tobuf() + bytes(2048))
    plain.append(f'[boxes.flow]\narchive = "flow.tar"\nsha256 = "{hashlib.sha256(data).hexdigest()}"')
    assert "more than the limit of 20 GiB" in plain.refuses("sync")
