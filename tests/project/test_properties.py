"""Seeded random inputs, for what must hold of every manifest, lock and dependency file."""

import codecs
import random
import tomllib

import pytest
import tomlkit

from vendorbox.errors import ManifestError
from vendorbox.project.lock import File, Lock, Package, PackageSet, Pin, Request, Submodule, format_lock, parse_lock
from vendorbox.project.manifest.document import parse_manifest
from vendorbox.project.manifest.editing import ManifestText, inline
from vendorbox.project.manifest.origins import ArchiveOrigin, FolderOrigin, GitOrigin
from vendorbox.project.manifest.targets import Target
from vendorbox.support.files import decode
from vendorbox.survey.declared.discovery import read_declared
from vendorbox.survey.repo_files import list_repo_files

LETTERS = "abcXY019 _-.#=[]{}'\"\\éü日本🙂\x7f\u2028"
ENCODINGS = [
    lambda text: text.encode(),
    lambda text: codecs.BOM_UTF8 + text.encode(),
    lambda text: text.encode("utf-16"),
]
PACKAGES = ["numpy", "scipy", "tqdm", "pyyaml", "h5py", "einops", "scikit-learn"]
ROUNDS = 60


@pytest.fixture(params=range(3))
def rng(request):
    return random.Random(request.param)


def words(rng):
    return "x" + "".join(rng.choices(LETTERS, k=rng.randrange(12)))


def digest(rng, length=64):
    return "".join(rng.choices("0123456789abcdef", k=length))


def box_keys(rng):
    source = rng.choice([{"path": words(rng)}, {"git": "https://example.org/a.git", "rev": "v1"}, {"pypi": "a==1"}])
    optional = {
        "requires": rng.sample(PACKAGES, 2),
        "licence": words(rng),
        "cures": ["imp"],
        "patches": ["a.patch"],
        "build": [{"setup": "setup.py", "env": {"X": words(rng)}}],
        "files": {words(rng): {"url": "https://example.org/w", "sha256": digest(rng)}},
        "smoke": [{"model": "m:Net", "inputs": [{"shape": [1]}]}],
        "isolation": "process",
    }
    return source | dict(rng.sample(sorted(optional.items()), rng.randrange(5)))


def a_manifest(rng):
    def comment():
        return rng.choice(["", "\n", f"# {words(rng).replace(chr(0x7F), '')}\n"])

    names = rng.sample(["a", "b.c", "d-e", "F_g", "1"], rng.randrange(1, 4))
    tables = [comment() + tomlkit.dumps({"boxes": {name: box_keys(rng)}}).strip() + "\n" for name in names]
    return "".join(tables).replace("\n", rng.choice(["\n", "\r\n"]))


def test_a_manifest_reads_alike_however_it_is_saved_and_an_edit_touches_nothing_else(rng, tmp_path):
    for _ in range(ROUNDS):
        text, keys = a_manifest(rng), box_keys(rng)
        before = parse_manifest(text.replace("\r\n", "\n"), tmp_path).boxes
        edited = ManifestText(decode(rng.choice(ENCODINGS)(text)))
        edited.add_box("new", keys)
        after = parse_manifest(str(edited), tmp_path).boxes
        assert after == {**before, "new": after["new"]}
        assert after["new"].written == keys
        edited.add_to_list("new", "stubs", {"cv2": words(rng)})
        assert parse_manifest(str(edited), tmp_path).boxes["new"].stubs == ("cv2",)
        edited.remove_box("new")
        assert str(edited) == text


def test_a_wrong_value_anywhere_is_an_error_with_a_hint(rng, tmp_path):
    wrong, refused = [1, 1.5, True, "", "..", "\0", [], [1], [[]], [{}], {}, {"x": 1}, ["a", {}]], []
    for _ in range(5 * ROUNDS):
        document = place = tomllib.loads(a_manifest(rng))
        while True:
            key = rng.choice(list(place) if isinstance(place, dict) else range(len(place)))
            if not isinstance(place[key], dict | list) or rng.random() < 0.15:
                break
            place = place[key]
        place[key] = rng.choice(wrong)
        try:
            parse_manifest(tomlkit.dumps(as_inline(document)), tmp_path)
        except ManifestError as error:
            refused.append(error)
    assert len(refused) > ROUNDS
    assert all(error.hint and error.message.startswith("vendorbox.toml") for error in refused)


def as_inline(document):
    return {key: inline(value) for key, value in document.items()}


def a_lock(rng):
    def files(names):
        return tuple(File(name, digest(rng)) for name in names)

    sha256, nested = digest(rng), (Submodule("third/" + digest(rng, 3), words(rng), digest(rng, 40)),)
    pins = [
        Pin(
            GitOrigin("https://example.org/a.git", rng.choice([None, "v1"])),
            digest(rng, 40),
            nested[: rng.randrange(2)],
        ),
        Pin(ArchiveOrigin(words(rng), sha256), file=File("a.zip", sha256), patches=files([words(rng), words(rng)])),
        Pin(FolderOrigin(words(rng)), cures=("imp",), files=files([words(rng)])),
    ]
    packages = tuple(Package(name, f"{rng.randrange(9)}.0+cu1", files=files([f"{name}.whl"])) for name in PACKAGES[:3])
    request = Request(Target("t", "linux-x86_64", "2.28", gpus=(words(rng),)), "3.11", "pypi", (words(rng),))
    sets = [
        PackageSet(request, packages, "2.0", "isolated", "a", "2020-01-01"),
        PackageSet(request, packages[1:], None),
    ]
    return Lock(dict(zip(rng.sample(["a", "b.c", "d-e", "1"], 3), pins, strict=True)), tuple(sets[: rng.randrange(3)]))


def test_a_lock_comes_back_as_it_was_written(rng):
    for _ in range(ROUNDS):
        lock = a_lock(rng)
        text = format_lock(lock)
        read = parse_lock(decode(rng.choice(ENCODINGS)(text.replace("\n", rng.choice(["\n", "\r\n"])))))
        assert (read, format_lock(read)) == (lock, text)


FORMS = {
    "requirements.txt": lambda lines: "".join(f"{line}  # why\n\n" for line in lines),
    "environment.yml": lambda lines: "dependencies:\n  - pip:\n" + "".join(f"    - {line}\n" for line in lines),
    "setup.cfg": lambda lines: "[options]\ninstall_requires =\n" + "".join(f"  {line}\n" for line in lines),
    "pyproject.toml": lambda lines: tomlkit.dumps({"project": {"name": "x", "dependencies": lines}}),
    "Dockerfile": lambda lines: "RUN pip install \\\n" + " \\\n".join(f'  "{line}"' for line in lines),
}


def test_every_dependency_file_gives_the_same_packages_and_survives_damage(rng, tmp_path):
    for _ in range(ROUNDS):
        names, file = rng.sample(PACKAGES, rng.randrange(1, 5)), tmp_path / rng.choice(list(FORMS))
        lines = [
            rng.choice([str.lower, str.title])(name) + rng.choice(["", "==1.2", ">=0.3", " >= 1"]) for name in names
        ]
        data = rng.choice(ENCODINGS)(FORMS[file.name](lines).replace("\n", rng.choice(["\n", "\r\n"])))
        file.write_bytes(data)
        assert sorted(read_declared(list_repo_files(tmp_path)).packages) == sorted(names)
        cut = rng.randrange(len(data))
        file.write_bytes(data[:cut] + rng.randbytes(rng.randrange(4)) + data[cut + rng.randrange(9) :])
        assert len(read_declared(list_repo_files(tmp_path)).packages) <= len(names) + 2
        file.unlink()
