"""Results as one HTML page, with no script and nothing to fetch."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jinja2

from vendorbox.smoke.results import Result, count_by_status
from vendorbox.support.text import format_size, printable

_PLOT_WIDTH = 260
_PLOT_HEIGHT = 70


def html_report(results: Sequence[Result], project: str) -> bytes:
    """The page of a run's results: a grid of boxes and machines, and the details of each check."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(size=format_size, points=_points, place=_place)
    grid: dict[str, dict[str, list[tuple[int, Result]]]] = defaultdict(lambda: defaultdict(list))
    for number, result in enumerate(results):
        grid[result.box][_place(result)].append((number, result))
    cards = {
        place: {each.card for each in results if each.card and _place(each) == place} for place in map(_place, results)
    }
    fields = {
        "project": project,
        "summary": count_by_status(results),
        "results": results,
        "grid": grid,
        "places": cards,
    }
    return environment.get_template("page.html").render(fields, width=_PLOT_WIDTH, height=_PLOT_HEIGHT).encode()


def _place(result: Result) -> str:
    return " / ".join(filter(None, [result.target, result.partition])) or "this machine"


def _points(per_step: Sequence[int]) -> str:
    """The points of a memory plot.

    It spans the lowest value to the highest, so that a small leak shows beside large weights.
    """
    low = min(per_step)
    span = max(per_step) - min(per_step)
    heights = [(value - low) / span if span else 0.5 for value in per_step]
    across = _PLOT_WIDTH / max(1, len(per_step) - 1)
    return " ".join(f"{step * across:.1f},{(1 - height) * _PLOT_HEIGHT:.1f}" for step, height in enumerate(heights))
