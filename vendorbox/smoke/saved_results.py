"""The results of each box's last run, kept in the state folder."""

from collections.abc import Callable, Iterable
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


def save_results(project: Project, box: str, pin: str, basis: dict[str, Any], results: Iterable[Result]) -> None:
    """Keeps a box's results, with the pin that they hold for and all else that they rest on."""
    record = {"pin": pin, "basis": basis, "results": [asdict(result) for result in results]}
    write_record(_report_path(project, box), record)


def forget_results(project: Project, box: str) -> None:
    """Deletes a box's saved results."""
    _report_path(project, box).unlink(missing_ok=True)


def last_outcome(
    project: Project, box: str, pin: str, change_since: Callable[[str, dict[str, Any]], str | None]
) -> dict[str, Any] | None:
    """The status and device of a box's last run, the most that it proved, and why it no longer holds, if it does not.

    None if there was no run at this pin.
    """
    report = read_json(str(_report_path(project, box)))
    if report is None or report["pin"] != pin:
        return None
    statuses = {result["status"] for result in report["results"]}
    devices = {result["device"] for result in report["results"]}
    status = next(each for each in ("failed", "passed", "skipped") if each in statuses)
    proved = strongest(result.get("proved", "") for result in report["results"] if result["status"] == status)
    outdated = change_since(box, report["basis"]) if "basis" in report else "vendorbox has been upgraded"
    return {"status": status, "device": min(devices - {"cpu"}, default="cpu"), "proved": proved, "outdated": outdated}
