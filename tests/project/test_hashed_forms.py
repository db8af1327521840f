"""These strings are hashed into what users have stored, so none may change."""

from vendorbox.environment.wheelhouse import shelf_name
from vendorbox.project.hashed_forms import hashed_form
from vendorbox.project.lock import File, Package, Submodule
from vendorbox.project.manifest.builds import Build, ListedExtension, SetupScript

SIX = Package("six", "1.0", files=(File("six-1.0-py3-none-any.whl", "ab"),))


def test_a_package_keeps_its_folder_in_a_bundle():
    assert shelf_name(SIX) == "aadcd5f1b5199d71799935f117a99717"


def test_packages_keep_their_text():
    assert hashed_form((SIX,)) == (
        "(Package(name='six', version='1.0', index='pypi', url=None, "
        "files=(File(name='six-1.0-py3-none-any.whl', sha256='ab'),)),)"
    )


def test_needed_counts_only_where_it_is_set():
    plain, partial = (Build((SetupScript("setup.py", (), {}, (), each),), (), False) for each in (None, ()))
    assert hashed_form(plain) != hashed_form(partial)
    assert plain.as_json()["setups"] == ({"setup": "setup.py", "args": (), "env": {}, "skip": ()},)


def test_what_decides_an_overlay_keeps_its_text():
    build = Build(
        (SetupScript("setup.py", ("-x",), {"A": "é"}, ()),),
        (ListedExtension("m", ("a.c",), (), (), (), (), ()),),
        False,
    )
    assert hashed_form((Submodule("a", "u", "c"), build, [("to", "ab")])) == (
        "(Submodule(path='a', url='u', commit='c'), "
        "Build(setups=(Setup(setup='setup.py', args=('-x',), env={'A': 'é'}, skip=()),), "
        "listed=(Listed(module='m', sources=('a.c',), include=(), flags=(), libraries=(), cuda_sources=(), "
        "cuda_flags=()),), at_import=False), [('to', 'ab')])"
    )
