"""`vendorbox doctor`: this machine and an environment, against each other and the lock."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from vendorbox.cli import options, output
from vendorbox.cli.terminal import help_pages
from vendorbox.support.text import format_count, format_size

if TYPE_CHECKING:
    from vendorbox.workflows.doctor import Examination


@help_pages.command(examples=["vendorbox doctor", "vendorbox doctor --json > cluster.json"])
@options.env
@options.target
@options.as_json
def doctor(env: Path | None, target: str | None, as_json: bool) -> int:
    """Check that the GPUs, the driver and torch fit together.

    It also compares the environment with the lock, and exits with 1 if it finds a problem. It needs no project.
    """
    from vendorbox.workflows.doctor import doctor

    found = doctor(env, target)
    described = _describe(found)
    if as_json:
        output.show_json(described)
    else:
        _show(described)
    return bool(found.problems)


def _describe(found: "Examination") -> dict[str, Any]:
    from vendorbox.hardware.descriptions import describe_machine

    examined = found.examined
    environment = examined and {
        "python": examined.python,
        "version": examined.python_version,
        "packages": {
            **{name: build.label for name, build in examined.builds.items()},
            **{name: version for name, version in examined.installed.versions.items() if name == "numpy"},
        },
        "differences": found.differences,
        "kernel_ran_on": found.kernel_ran_on,
    }
    return {
        **describe_machine(found.machine),
        "nvcc": found.nvcc and found.nvcc._asdict(),
        "shared_memory": found.shared_memory,
        "target": found.target,
        "environment": environment,
        "problems": [problem._asdict() for problem in found.problems],
    }


def _show(found: dict[str, Any]) -> None:
    systems = [f"{name} {found[key]}" for name, key in (("glibc", "glibc"), ("macOS", "macos")) if found[key]]
    cuda = f", for CUDA up to {found['driver_cuda']}" if found["driver_cuda"] else ""
    rows = [
        ("Machine", ", ".join([found["platform"], *systems])),
        ("Driver", f"{found['driver']}{cuda}" if found["driver"] else found["driver_trouble"] or "none"),
        *(("GPU", _gpu(gpu)) for gpu in found["gpus"]),
        ("nvcc", found["nvcc"] and "{version}, {path}".format(**found["nvcc"])),
        ("/dev/shm", found["shared_memory"] and format_size(found["shared_memory"])),
        ("Target", found["target"]),
        *_environment(found["environment"], bool(found["gpus"])),
    ]
    for label, text in rows:
        if text:
            output.say(f"{label:12}{text}")
    for problem in found["problems"]:
        output.say("\n{cause}: {message}\n  fix: {hint}".format(**problem))
    output.say(
        f"\n{format_count(len(found['problems']), 'problem', 'problems')}" if found["problems"] else "\nNo problems"
    )


def _gpu(gpu: dict[str, Any]) -> str:
    parts = [
        gpu["name"],
        f"capability {gpu['capability'] or 'unknown'}",
        gpu["memory"] and format_size(gpu["memory"]),
        gpu["mig"] and format_count(len(gpu["mig"]), "MIG device", "MIG devices"),
        "hidden by CUDA_VISIBLE_DEVICES" if gpu["visible_index"] is None else f"cuda:{gpu['visible_index']}",
    ]
    return ", ".join(filter(None, parts))


def _environment(found: dict[str, Any] | None, has_gpus: bool) -> list[tuple[str, str]]:
    if found is None:
        return [("Python", "not examined; give --env PYTHON, or run this in a synced project")]
    ran = [("Kernel", f"ran on {device}") for device in found["kernel_ran_on"]]
    return [
        ("Python", "{version}, {python}".format(**found)),
        *found["packages"].items(),
        *(("Lock", difference) for difference in found["differences"]),
        *(ran or [("Kernel", "none ran" if has_gpus else "")]),
    ]
