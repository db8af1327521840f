import pytest

from tests.cli.terminal.screen import left_on_screen, needs_a_terminal, on_a_terminal
from tests.helpers.lab import TOOL
from vendorbox.cli.terminal.tables import as_table

ROWS = [
    {"Box": "first-order-model", "Result": "passed", "Proved": "trained modules.generator:Generator (45M parameters)"},
    {"Box": "光流", "Result": "skipped", "Proved": "[bold]imported only"},
]


@pytest.mark.parametrize("columns", [40, 54, 55, 60, 80, 200])
def test_table_fits_and_breaks_no_word(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    shown = as_table(ROWS)
    assert max(map(len, shown.splitlines())) <= columns
    assert set(shown.split()) == {word for row in ROWS for word in " ".join([*row, *row.values()]).split()}
    is_a_table = shown.splitlines()[0].split() == ["Box", "Result", "Proved"]
    assert is_a_table == (columns >= 55)


@needs_a_terminal
@pytest.mark.parametrize("columns", [50, 80])
def test_width_is_that_of_the_terminal(columns):
    lines = left_on_screen(on_a_terminal([*TOOL, "recipes"], columns=columns))
    assert columns - 10 < max(map(len, lines)) <= columns


def test_status_keeps_its_detail_for_v(lab, flow):
    plain = lab("status").stdout
    assert plain.splitlines()[0].split() == ["Box", "Pin", "State", "Smoke"]
    assert flow.url not in plain
    assert ["Source", flow.url] in [line.split() for line in lab("status", "-v").stdout.splitlines()]
