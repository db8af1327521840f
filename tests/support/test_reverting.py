import pytest

from vendorbox.support.reverting import without_change

ONE = '[boxes.a]\npath = "a"  # mine\n'
TWO = ONE + '\n[boxes.b]\npath = "b"\n'
CURED = ONE + 'cures = ["imp"]\n'


@pytest.mark.parametrize(
    ("before", "after", "edited", "expected"),
    [
        (ONE, TWO, TWO + "# later\n", ONE + "# later\n"),
        (ONE, TWO, TWO.replace('"a"', '"z"'), ONE.replace('"a"', '"z"')),
        (ONE, TWO, TWO + '[boxes.c]\npath = "c"', ONE + '[boxes.c]\npath = "c"\n'),
        (ONE, TWO, (TWO + "# later\n").replace("\n", "\r\n"), (ONE + "# later\n").replace("\n", "\r\n")),
        (ONE, TWO, ONE + "# from an editor that had it open\n", ONE + "# from an editor that had it open\n"),
        (TWO, ONE, "# later\n" + ONE, "# later\n" + TWO),
        (TWO, ONE, "# later\n" + TWO, "# later\n" + TWO),
        ("", ONE, TWO, '\n[boxes.b]\npath = "b"\n'),
        (ONE, CURED, CURED + 'roots = ["src"]\n', ONE + 'roots = ["src"]\n'),
        (ONE, CURED, CURED.replace('"imp"', '"imp", "torch-six"'), None),
        (ONE, TWO, TWO + 'roots = ["src"]\n', None),
        (ONE, TWO, TWO + '[[boxes.b.smoke]]\nscript = "x.py"\n', None),
        (ONE, TWO, TWO + "half a line =", None),
    ],
)
def test_only_the_commands_own_lines_go(before, after, edited, expected):
    assert without_change(before.encode(), after.encode(), edited.encode()) == (expected and expected.encode())
