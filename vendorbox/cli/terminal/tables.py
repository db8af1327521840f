"""Lays rows out to fit the terminal."""

import shutil
import sys
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

_STYLES = {
    **dict.fromkeys(("passed", "ok"), "green"),
    **dict.fromkeys(("failed", "missing", "moved"), "red"),
    **dict.fromkeys(("skipped", "edited"), "yellow"),
}
_GAP = 2
_NARROWEST_PROSE = 20  # a column that wraps sooner is hard to read
_ENDLESS = 10_000  # for a pipe, where a row stays on one line for grep

Row = dict[str, str]  # by heading


def as_table(rows: Sequence[Row]) -> str:
    """The rows under their headings, wrapped between words. If even that is too wide, they are given as records."""
    columns = {heading: [heading, *(row[heading] for row in rows)] for heading in rows[0]}
    widths = {heading: max(map(cell_len, cells)) for heading, cells in columns.items()}
    least = {
        heading: max(min(widths[heading], _NARROWEST_PROSE), *map(cell_len, " ".join(cells).split()))
        for heading, cells in columns.items()
    }
    room = _width() - _GAP * (len(columns) - 1)
    if sum(least.values()) > room:
        return as_records(rows)
    while sum(widths.values()) > room:
        widest = max((heading for heading in widths if widths[heading] > least[heading]), key=widths.__getitem__)
        widths[widest] -= 1
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading, width in widths.items():
        table.add_column(heading, width=width, overflow="fold")
    for row in rows:
        table.add_row(*map(_styled, row.values()))
    return _rendered(table)


def as_records(rows: Sequence[Row]) -> str:
    """Each row as a paragraph, with a line for each cell that is not empty."""
    records = []
    for row in rows:
        record = Table.grid(padding=(0, _GAP))
        record.add_column(style="bold", no_wrap=True, min_width=max(map(len, row)))
        record.add_column(overflow="fold")
        for heading, cell in row.items():
            if cell:
                record.add_row(heading, _styled(cell))
        records.append(_rendered(record))
    return "\n\n".join(records)


def _width() -> int:
    """That of COLUMNS, or else of the terminal."""
    return shutil.get_terminal_size((80 if sys.stdout.isatty() else _ENDLESS, 24)).columns


def _styled(cell: str) -> Text:
    return Text(cell, style=_STYLES.get(cell, ""))


def _rendered(table: Table) -> str:
    console = Console(width=_width(), height=24)  # without a height, rich takes a dumb terminal to be 80 wide
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
