"""Runs one check in a process of its own, and turns its journal into a result."""

import json
import signal
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from vendorbox import process
from vendorbox.project.checks import Check
from vendorbox.runtime import launch
from vendorbox.smoke.results import Result, Step
from vendorbox.smoke.scratch import copy_box, scratch_home

_START = "from vendorbox.runtime.checks.worker import main; main()"
_STEPS = {
    "model": ("import", "build", "forward", "backward", "finite", "optimise"),
    "script": ("import", "script"),
    "import": ("import",),
}
_OUTPUT_KEPT = 20_000  # characters, from the end


@dataclass(frozen=True)
class Job:
    box: str
    folder: Path
    check: Check
    gpu: bool


def run_check(job: Job, python: Path, root: Path) -> Result:
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="vendorbox-smoke-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        copy, journal, description = (scratch / "box" / job.folder.name, scratch / "journal", scratch / "job.json")
        copy_box(job.folder, copy)
        journal.touch()
        fields = {"box": job.box, "gpu": job.gpu, "check": {"kind": job.check.kind, **asdict(job.check)}}
        places = {"copy": copy, "scratch": scratch, "journal": journal}
        description.write_text(json.dumps(fields | places, default=str), "utf-8")
        variables = {
            **launch.variables(str(python), with_shim=True),
            **scratch_home(scratch / "home"),
            "VENDORBOX_PROJECT": str(root),
            "PYTHONHASHSEED": "0",
            "PYTHONUNBUFFERED": "1",
            "MPLBACKEND": "Agg",
        }
        finished = process.run(
            [python, "-c", _START, description],
            cwd=copy,
            env=variables,
            timeout=job.check.timeout,
            activity=f"checking {job.box}",
            own_group=True,
        )
        lines = journal.read_text("utf-8").splitlines(keepends=True)
    result = _judge(job, [json.loads(line) for line in lines if line.endswith("\n")], finished)

    def with_real_paths(text: str) -> str:
        return text.replace(str(copy), str(job.folder))

    return replace(
        result,
        seconds=round(time.monotonic() - started, 2),
        message=with_real_paths(result.message),
        traceback=with_real_paths(result.traceback),
        output=with_real_paths(finished.stdout + finished.stderr)[-_OUTPUT_KEPT:],
    )


def _judge(job: Job, events: list[dict[str, Any]], finished: process.Finished) -> Result:
    latest = {event["step"]: event for event in events if "step" in event}
    failure = next((event for event in latest.values() if event["status"] == "failed"), None)
    if failure is None and not any("done" in event for event in events):
        step = next(reversed(latest), "setup")
        failure = latest[step] = {"step": step, "status": "failed", **_sudden_end(job, step, finished)}

    names = [*_STEPS[job.check.kind], *(["gpu"] if job.gpu and job.check.kind != "import" else [])]
    if failure and failure["step"] == "setup":
        names.insert(0, "setup")
    device = next((event["device"] for event in events if "device" in event), None)
    return Result(
        job.box,
        job.check.name,
        "failed" if failure else "passed",
        cause=failure["cause"] if failure else None,
        message=failure["message"] if failure else "",
        # An import check runs no kernel, so its pass says nothing about the GPU.
        device=device or ("cuda" if job.gpu and failure else "cpu"),
        steps=tuple(Step(name, latest[name]["status"] if name in latest else "skipped") for name in names),
        warnings=tuple(dict.fromkeys(event["warning"] for event in events if "warning" in event)),
        traceback=_format_frames(failure.get("traceback", [])) if failure else "",
    )


def _sudden_end(job: Job, step: str, finished: process.Finished) -> dict[str, str]:
    if finished.timed_out:
        return {"cause": "timeout", "message": f"no result within {job.check.timeout:g} s, in step `{step}`"}
    if finished.status < 0:
        names = {each.value: each.name for each in signal.Signals}
        how = f"was killed by {names.get(-finished.status, f'signal {-finished.status}')}"
    else:
        how = f"exited with status {finished.status}"
    return {"cause": "crash", "message": f"the process {how} in step `{step}`"}


def _format_frames(frames: list[list[Any]]) -> str:
    return "\n".join(f'File "{file}", line {line}, in {name}\n  {text}' for file, line, name, text in frames)
