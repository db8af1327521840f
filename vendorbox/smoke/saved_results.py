"""The results of each box's last run, kept in the state folder."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime.stored_json import read_json
from vendorbox.smoke.proof import strongest
from vendorbox.smoke.results import Result
from vendorbox.support.files import write_record


def _report_path(project: Project, box: str) -> Path:
    return project.state_entry(StateEntry.REPORTS) / f"{box}.json"


def save_results(project: Project, box: str, pin: str, results: Iterable[Result]) -> None:
    """Keeps a box's results, with the pin that they hold for."""
    write_record(_report_path(project, box), {"pin": pin, "results": [asdict(result) for result in results]})


def forget_results(project: Project, box: str) -> None:
    """Deletes a box's saved results."""
    _report_path(project, box).unlink(missing_ok=True)


def last_outcome(project: Project, box: str, pin: str) -> dict[str, Any] | None:
    """The status and device of a box's last run, and the most that it proved. None if there was none at this pin."""
    report = read_json(str(_report_path(project, box)))
    if report is None or report["pin"] != pin:
        return None
    statuses = {result["status"] for result in report["results"]}
    devices = {result["device"] for result in report["results"]}
    status = next(each for each in ("failed", "passed", "skipped") if each in statuses)
    proved = strongest(result.get("proved", "") for result in report["results"] if result["status"] == status)
    return {"status": status, "device": min(devices - {"cpu"}, default="cpu"), "proved": proved}
