"""Results as one HTML page, with no script and nothing to fetch."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jinja2

from vendorbox.smoke.results import Result, Status, count_by_status
from vendorbox.support.text import format_size, printable

_PLOT_WIDTH = 260
_PLOT_HEIGHT = 70


def html_report(results: Sequence[Result], project: str) -> bytes:
    """The page of a run's results: the verdict, then the failures, the skips and the passes."""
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
    groups = {
        status: [(number, result) for number, result in enumerate(results) if result.status == status]
        for status in ("failed", "skipped", "passed")
    }
    standing, verdict = _verdict(len(groups["failed"]), len(groups["skipped"]), len(results))
    fields = {
        "standing": standing,
        "verdict": verdict,
        "project": project,
        "summary": count_by_status(results),
        "groups": groups,
        "grid": grid,
        "places": cards,
    }
    return environment.get_template("page.html").render(fields, width=_PLOT_WIDTH, height=_PLOT_HEIGHT).encode()


def _verdict(failed: int, skipped: int, total: int) -> tuple[Status, str]:
    """The page's first line, and its colour. It is green only if every check ran."""
    checks = "1 check" if total == 1 else f"{total} checks"
    if failed:
        return "failed", f"{failed} of {checks} failed"
    if skipped == total:
        return "skipped", "Nothing was proved: " + ("every check was skipped" if total else "there are no checks")
    if skipped:
        return "skipped", f"{total - skipped} of {checks} passed, {skipped} skipped"
    return "passed", f"{checks} passed" if total == 1 else f"All {checks} passed"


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
