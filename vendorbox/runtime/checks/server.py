"""Imports torch once, and forks a supervisor for each check. It runs no tensor operation, after which children hang."""

from __future__ import annotations

import gc
import importlib
import json
import os
import signal
import sys
import traceback
from typing import IO, Iterable

from vendorbox.runtime.checks import (
    supervisor,
    worker,  # noqa: F401  (loaded here, so that no check has to)
)


def serve(*modules: str) -> None:
    """Takes a job's folder on each line of input, and answers with the supervisor's pid. It ends with its input."""
    requests = open(os.dup(0))  # noqa: SIM115
    answers = open(os.dup(1), "w", buffering=1)  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if _preload(modules):
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the supervisors leave no zombies
        print("ready", file=answers)
        for line in requests:
            print(_fork_supervisor(json.loads(line), [requests, answers]), file=answers)
    os._exit(0)


def work_through(batch_file: str, *_: str) -> None:
    """Runs the checks that a file lists, a few at once. It is for a Slurm job, where there is no tool to talk to."""
    with open(batch_file, encoding="utf-8") as file:
        batch = json.load(file)
    if not _preload(batch["preload"]):
        with open(batch_file, "w", encoding="utf-8") as file:
            json.dump({**batch, "preload": []}, file)
        code = f"from {__name__} import work_through; work_through({batch_file!r})"
        os.execv(sys.executable, [sys.executable, "-c", code])
    running = 0
    for folder in batch["folders"]:
        if running == batch["at_once"]:
            os.wait()
            running -= 1
        _fork_supervisor(folder, [])
        running += 1
    for _each in range(running):
        os.wait()
    os._exit(0)


def _preload(modules: Iterable[str]) -> bool:
    """Imports the modules that the checks share. False if this process is then no longer fit to be forked."""
    sys.path[:] = [entry for entry in sys.path if entry]
    before = dict(os.environ)
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # asking CUDA itself would spoil it for every child
    try:
        for name in modules:
            try:
                importlib.import_module(name)
            except ModuleNotFoundError as error:
                if error.name != name:
                    raise
                break  # there is no torch, or it is too old to have this part
    except Exception:
        return False  # each check will meet the error itself
    finally:
        if "PYTORCH_NVML_BASED_CUDA_CHECK" not in before:
            del os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"]
    gc.freeze()  # a child's collections, and its search for tensors, then pass over only what is new
    return not _has_touched_cuda()


def _has_touched_cuda() -> bool:
    """Whether this process has started CUDA, which only a forked child can tell."""
    is_spoilt = getattr(sys.modules.get("torch.cuda"), "_is_in_bad_fork", None)
    if is_spoilt is None:
        return False
    child = os.fork()
    if not child:
        os._exit(is_spoilt())
    return os.waitpid(child, 0)[1] != 0


def _fork_supervisor(folder: str, unwanted: list[IO[str]]) -> int:
    parent = os.getpid()
    child = os.fork()
    if child:
        return child
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for file in unwanted:
            file.close()
        supervisor.supervise(folder, parent)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
